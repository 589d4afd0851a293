"""Apply a stored plan to a batch, storing nothing. A pipeline may do this for every row."""

import time
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from anyio import CapacityLimiter, to_thread
from starlette.concurrency import run_in_threadpool

from evenhand.files.options import ReadOptions
from evenhand.plans.apply import Tally, apply_to_body
from evenhand.plans.plan import OnUnknown, Plan, Seed
from evenhand.store import keys, plans
from evenhand.store.storage import Storage
from evenhand_service.batches import apply_to_file
from evenhand_service.service import Service

SMALL_BYTES = 4_096
QUICK_SECONDS = 0.01

# Further batches wait for their turn without a thread.
_READING_THREADS = CapacityLimiter(16)


class TransformQuery(ReadOptions):
    on_unknown: OnUnknown = "fail"
    """`keep` passes rows through whose group or category the plan has not seen."""
    seed: Seed | None = None
    """By default a fresh one. A plan with an `id_column` always uses its own."""


@dataclass
class OpenPlan:
    id: str
    plan: Plan
    _was_quick: bool = False

    async def transform(
        self, body: bytes, content_type: str | None, query: TransformQuery
    ) -> tuple[bytes, str, Tally]:
        """A plain batch, in this process: on the event loop if the last was quick.

        Threads halve the rate. A plan's first batch, which may compile kernels, always gets one.
        """
        if self._was_quick and len(body) <= SMALL_BYTES:
            return self._apply(body, content_type, query)
        return await run_in_threadpool(self._apply, body, content_type, query)

    def _apply(
        self, body: bytes, content_type: str | None, query: TransformQuery
    ) -> tuple[bytes, str, Tally]:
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
        options = ReadOptions.model_construct(**query.model_dump(exclude={"seed", "on_unknown"}))
        work = partial(apply_to_file, self.id, path, content_type, options)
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
