"""Keeps long work from holding up short requests: each kind has threads of its own."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")

_QUICK_THREADS = 2  # More would mostly wait for the GIL.
_LONGEST_WAIT = 0.05  # Seconds that a slice of long work gives way for.


class Lanes:
    """Runs work off the event loop, so that probes are answered. Only the loop's thread uses it."""

    def __init__(self) -> None:
        self._quick = ThreadPoolExecutor(_QUICK_THREADS, "scoring")
        self._slow = ThreadPoolExecutor(1, "long-scoring")
        self._slow_turn = asyncio.Lock()
        self._quick_jobs = 0
        self._is_quick_idle = asyncio.Event()
        self._is_quick_idle.set()

    async def quickly(self, work: Callable[[], Result]) -> Result:
        self._quick_jobs += 1
        self._is_quick_idle.clear()
        try:
            return await asyncio.get_running_loop().run_in_executor(self._quick, work)
        finally:
            self._quick_jobs -= 1
            if not self._quick_jobs:
                self._is_quick_idle.set()

    async def slowly(
        self, work: Callable[[], Result], check: Callable[[], Awaitable[None]]
    ) -> Result:
        """Waits for its turn. `check` may then raise, if the work is no longer wanted."""
        async with self._slow_turn:
            # The threads share the GIL, and a short request needs it hundreds of times.
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._is_quick_idle.wait(), _LONGEST_WAIT)
            await check()
            return await asyncio.get_running_loop().run_in_executor(self._slow, work)
