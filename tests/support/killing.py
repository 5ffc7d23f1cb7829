"""Runs a party in a process of its own, which gets SIGKILL as it comes to a chosen step.

A step is the first message of each kind from each peer, and each change to a file, and each commit.
"""

import itertools
import json
import multiprocessing
import os
import signal
import sys
import time
from contextlib import contextmanager

import sqlalchemy as sql

from scfe_bob.server import Bob
from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import BobConfig, HelperConfig
from scfe_core.processes.launch import is_listening
from scfe_helper.server import Helper
from scfe_mpc.ranking.mpyc_relay import Workers

_FORKS = multiprocessing.get_context("forkserver")  # a fork skips the seconds that imports take
_FORKS.set_forkserver_preload(
    [
        "pytest",
        "scfe.rehearsal",
        "scfe_alice.validation.validate",
        "scfe_joint.families.wide.family",
        __name__,
    ]
)
_ON_DISK = {"os.rename", "os.link", "os.remove", "shutil.rmtree"}
_SECONDS = 120


def _arm(fatal):
    """Returns the party's observer. With `fatal` None, it lives."""
    steps, seen = itertools.count(), set()

    def step():
        if next(steps) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    def observe(sender, frame):
        kind, _, fields = frame.header.decode().partition(" ")
        if (key := (sender, kind, json.loads(fields).get("purpose"))) not in seen:
            seen.add(key)
            step()

    def audit(event, arguments):
        if event == "os.remove" and (".lock-" in str(arguments[0]) or not os.path.lexists(arguments[0])):
            return
        if event in _ON_DISK:
            step()

    @sql.event.listens_for(sql.Engine, "before_cursor_execute")
    def execute(connection, cursor, statement, *_):
        if statement in ("COMMIT", "VACUUM"):
            step()

    sys.addaudithook(audit)
    return observe


def _serve(role, config, fatal):
    Workers.warm = lambda workers: workers  # most jobs never rank
    kind, schema = {"bob": (Bob, BobConfig), "helper": (Helper, HelperConfig)}[role]
    observers = []
    node = kind(load_config(config, schema), lambda *received: observers[0](*received))
    observers.append(_arm(fatal))
    node.serve()


def _run(work, arguments, fatal):
    work(*arguments, observer=_arm(fatal))


@contextmanager
def serving(rehearsal, role, fatal=None):
    config = rehearsal.config(role)
    address = load_config(config, BobConfig if role == "bob" else HelperConfig).listen
    process, deadline = _FORKS.Process(target=_serve, args=(role, config, fatal)), time.monotonic() + _SECONDS
    process.start()
    try:
        while not is_listening(address):
            assert process.is_alive() and time.monotonic() < deadline
            time.sleep(0.02)
        yield process
    finally:
        process.kill()
        process.join(_SECONDS)


def is_killed(fatal, work, *arguments):
    """Runs `work(*arguments, observer=...)`. False if it ended, and ended well, before that step."""
    process = _FORKS.Process(target=_run, args=(work, arguments, fatal), daemon=True)
    process.start()
    process.join(_SECONDS)
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0
