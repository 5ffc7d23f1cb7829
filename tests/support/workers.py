"""Passes idle MPyC workers on from test to test, since starting three takes longer than most rankings."""

import atexit
from contextlib import contextmanager
from unittest.mock import patch

from scfe_mpc.ranking import mpyc_relay

_spare = []


def _keep(workers):
    while workers._idle:
        _spare.append(workers._idle.pop())


def _take(start=mpyc_relay._Worker):
    try:
        return _spare.pop()
    except IndexError:  # the three nodes ask at the same time
        return start()


@atexit.register
def _stop_all():
    for worker in _spare:
        worker.stop()


@contextmanager
def shared_workers():
    with (
        patch.object(mpyc_relay.Workers, "warm", lambda workers: workers),  # many tests never rank
        patch.object(mpyc_relay.Workers, "close", _keep),
        patch.object(mpyc_relay, "_Worker", _take),
    ):
        yield
