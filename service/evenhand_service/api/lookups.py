"""Requests that arrive together and ask the database the same thing share one query."""

import asyncio
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from starlette.concurrency import run_in_threadpool

T = TypeVar("T")

Question = tuple[Callable[..., Any], tuple[Hashable, ...]]

_under_way: dict[Question, asyncio.Task[Any]] = {}
_not_begun: dict[Question, asyncio.Task[Any]] = {}


async def shared(look_up: Callable[..., T], *arguments: Hashable) -> T:
    """Nothing is cached: a request only joins a query that has not begun, so it sees a revoked
    key or a new version exactly as if it had asked alone."""
    question = (look_up, arguments)
    if question not in _not_begun:
        _not_begun[question] = asyncio.create_task(_ask(question))
    return cast(T, await asyncio.shield(_not_begun[question]))


async def _ask(question: Question) -> Any:
    if earlier := _under_way.get(question):
        await asyncio.wait([earlier])
    _under_way[question] = _not_begun.pop(question)
    try:
        return await run_in_threadpool(question[0], *question[1])
    finally:
        del _under_way[question]
