import asyncio
import threading

import pytest

from evenhand.errors import Unauthorized
from evenhand_service.api.lookups import shared


def test_requests_share_a_query_but_never_one_that_began_before_them():
    begun, may_end, revoked, queries = threading.Event(), threading.Event(), set(), []

    def authenticate(key):
        queries.append(key)
        was_revoked = key in revoked
        begun.set()
        may_end.wait()
        if was_revoked:
            raise Unauthorized(key)
        return key.upper()

    async def requests():
        early = [asyncio.create_task(shared(authenticate, "a")) for _ in range(5)]
        await asyncio.to_thread(begun.wait)
        revoked.add("a")
        late = [asyncio.create_task(shared(authenticate, key)) for key in "aab"]
        await asyncio.sleep(0)
        early.pop().cancel()
        may_end.set()
        assert await asyncio.gather(*early, late.pop()) == ["A", "A", "A", "A", "B"]
        for request in late:
            with pytest.raises(Unauthorized):
                await request

    asyncio.run(requests())
    assert sorted(queries) == ["a", "a", "b"]
