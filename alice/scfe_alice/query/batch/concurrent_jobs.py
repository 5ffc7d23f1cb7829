"""Runs a batch of notices as several jobs at once, so that their waits on the link overlap.

A search on shares takes hundreds of rounds for each person, so one job alone spends most of its time waiting.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

FEWEST_TO_OVERLAP = 8
_JOBS_WITH_HELPER, _JOBS_WITHOUT = 12, 3
"""Bob takes 32 jobs at once, which is enough for two batches. Without a helper, a job computes for about as
long as it waits, and holds hundreds of megabytes."""
_POLL_SECONDS = 0.05


def overlap(
    places: Sequence[int],
    ask: Callable[[list[int], threading.Event], object],
    hand_out: Callable[[], None],
    *,
    has_helper: bool,
) -> None:
    """Parts the `places` among jobs that each call `ask`, and raises the first failure once all have ended.

    A failure, or Ctrl-C, sets the event, upon which each job ends after the answer that it is working on.
    `hand_out` is called in this thread alone, since it runs the caller's own code.
    """
    count, stopped = min(_JOBS_WITH_HELPER if has_helper else _JOBS_WITHOUT, len(places)), threading.Event()
    with ThreadPoolExecutor(count) as pool:
        jobs = [pool.submit(ask, list(places[at::count]), stopped) for at in range(count)]
        try:
            while (waited := wait(jobs, _POLL_SECONDS, FIRST_EXCEPTION)).not_done and not any(
                job.exception() for job in waited.done
            ):
                hand_out()
        finally:
            stopped.set()
    hand_out()
    for job in jobs:
        job.result()
