"""Runs requests in a limited number of threads, behind a queue of limited length."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from anyio import CancelScope, CapacityLimiter, to_thread
from starlette.requests import Request

from scfe_core.config.sections.service import Service
from scfe_core.errors import ScfeError
from scfe_core.http.errors import HttpError
from scfe_core.http.request_checks import CLIENT_LEFT

T = TypeVar("T")


class RequestPool:
    def __init__(self, settings: Service) -> None:
        self._settings, self._threads = settings, CapacityLimiter(settings.workers)
        self.pending = 0

    async def run(self, request: Request, people: int, work: Callable[[Callable[[], bool]], T]) -> T:
        """A request whose client leaves while it waits is never run.

        Args:
            request: Its body must have been read.
            people: How many IDs it names.
            work: Is given a function that says whether the client is still there.
        """
        if people > self._settings.max_batch:
            raise HttpError(413, "too_large", f"a batch may have {self._settings.max_batch:,} IDs")
        if self.pending >= self._settings.workers + self._settings.max_queue:
            raise HttpError(429, "busy", "the queue is full", "try again shortly")
        self.pending += 1
        leaving = asyncio.ensure_future(request.receive())  # after the body, only a disconnection can come
        try:
            with CancelScope() as waiting:
                leaving.add_done_callback(lambda _: waiting.cancel())
                return await to_thread.run_sync(work, lambda: not leaving.done(), limiter=self._threads)
        except ScfeError:
            if not leaving.done():  # otherwise the work has stopped because the client left
                raise
        finally:
            self.pending -= 1
            leaving.cancel()
        raise HttpError(*CLIENT_LEFT)
