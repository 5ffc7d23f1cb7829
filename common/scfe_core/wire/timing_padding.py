"""Deadlines that keep a peer from reading a value off the time that a local step takes."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def fixed_time(seconds: float) -> Iterator[None]:
    """The block ends after `seconds`, however soon its work is done, or else at the next multiple of them."""
    started = time.perf_counter()
    try:
        yield
    finally:
        spent = time.perf_counter() - started
        time.sleep(max(0.0, seconds * math.ceil(spent / seconds) - spent))
