"""Apply a stored plan to a batch, storing nothing. A pipeline may do this for every row."""

import asyncio
import time
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path

from anyio import CapacityLimiter, to_thread
from starlette.concurrency import run_in_threadpool

from evenhand.files.options import ReadOptions
from evenhand.plans.apply import Tally, apply_to_body
from evenhand.plans.plan import OnUnknown, Plan, Seed
from evenhand.plans.singles import Answer, Single, apply_to_singles, row_shape
from evenhand.store import keys, plans
from evenhand.store.storage import Storage
from evenhand_service.batches import apply_to_file
from evenhand_service.service import Service

SMALL_BYTES = 4_096
QUICK_SECONDS = 0.01
MAX_POOLED = 64

_READ_OPTIONS = frozenset(ReadOptions.model_fields)

# Further batches wait for their turn without a thread.
_READING_THREADS = CapacityLimiter(16)


class TransformQuery(ReadOptions):
    on_unknown: OnUnknown = "fail"
    """`keep` passes rows through whose group or category the plan has not seen."""
    seed: Seed | None = None
    """By default a fresh one. A plan with an `id_column` always uses its own."""
    monitor: str | None = None
    """Also sends the transformed rows to this monitor. If it refuses them, the request fails."""


@dataclass
class OpenPlan:
    id: str
    plan: Plan
    _was_quick: bool = False
    _pools: dict[Hashable, dict[asyncio.Future[Answer], Single]] = field(default_factory=dict)

    async def transform(
        self, body: bytes, content_type: str | None, query: TransformQuery
    ) -> Answer:
        """A plain batch, in this process: on the event loop if the last was quick.

        Threads halve the rate. A plan's first batch, which may compile kernels, always gets one.
        """
        if not self._was_quick or len(body) > SMALL_BYTES:
            return await run_in_threadpool(self._apply, body, content_type, query)
        if _READ_OPTIONS.isdisjoint(query.model_fields_set) and (
            shape := row_shape(self.plan, body)
        ):
            return await self._join_pool(shape, Single(body, query.seed), query.on_unknown)
        return self._apply(body, content_type, query)

    def _join_pool(
        self, shape: Hashable, single: Single, on_unknown: OnUnknown
    ) -> asyncio.Future[Answer]:
        """Rows that arrive in one turn of the event loop share a pass. None waits for more."""
        loop, key = asyncio.get_running_loop(), (shape, on_unknown)
        if key not in self._pools or len(self._pools[key]) == MAX_POOLED:
            self._pools[key] = {}
            loop.call_soon(self._apply_pool, self._pools[key], on_unknown)
        self._pools[key][answer := loop.create_future()] = single
        return answer

    def _apply_pool(
        self, pool: dict[asyncio.Future[Answer], Single], on_unknown: OnUnknown
    ) -> None:
        self._pools.clear()
        started = time.thread_time()
        outcomes = apply_to_singles(self.plan, [*pool.values()], on_unknown)
        self._was_quick = time.thread_time() - started < QUICK_SECONDS * len(pool)
        for answer, outcome in zip(pool, outcomes, strict=True):
            if answer.cancelled():
                continue
            if isinstance(outcome, BaseException):
                answer.set_exception(outcome)
            else:
                answer.set_result(outcome)

    def _apply(self, body: bytes, content_type: str | None, query: TransformQuery) -> Answer:
        started = time.thread_time()
        done = apply_to_body(
            self.plan, body, content_type, query, seed=query.seed, on_unknown=query.on_unknown
        )
        self._was_quick = time.thread_time() - started < QUICK_SECONDS
        return done

    async def transform_file(
        self, service: Service, path: Path, content_type: str | None, query: TransformQuery
    ) -> tuple[str, Tally]:
        """Any other batch, in a reader. The answer takes the batch's place at `path`."""
        work = partial(apply_to_file, self.id, path, content_type, query.for_reader())
        work = partial(work, seed=query.seed, on_unknown=query.on_unknown)
        run = partial(service.readers.run, size=path.stat().st_size)
        # Most often the reader has the plan already.
        done = await to_thread.run_sync(
            lambda: run(work) or run(partial(work, plan=self.plan)), limiter=_READING_THREADS
        )
        assert done is not None
        return done


def open_plan(service: Service, secret: str, reference: str) -> OpenPlan:
    """Checks the key too, so that a request makes one trip to the database."""
    with service.database.read() as session:
        workspace = keys.authenticate(session, secret).workspace
        plan_id = plans.resolve_plan(session, workspace, reference)
    return _loaded(service.storage, workspace, plan_id)


@lru_cache(maxsize=32)
def _loaded(storage: Storage, workspace: str, plan_id: str) -> OpenPlan:
    return OpenPlan(plan_id, plans.load_plan(storage, workspace, plan_id))


def forget_plans() -> None:
    _loaded.cache_clear()
