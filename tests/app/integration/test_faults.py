"""Real programs that are killed, frozen, interrupted or started late."""

import contextlib
import json
import os
import resource
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest

from scfe_alice.client import Alice
from scfe_core.errors import PeerError
from scfe_core.processes.launch import running
from scfe_core.state.folder import StateFolder
from scfe_joint.model.storage.registry import stored_models
from scfe_joint.model.storage.training_step_types import STEPS
from tests.support.rehearsals import command, copied, edit_config, json_lines, people

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def rehearsal(tiny_rehearsal, tmp_path_factory):
    return copied(tiny_rehearsal, tmp_path_factory.mktemp("faults") / "copy")


@pytest.fixture
def nodes(rehearsal):
    with running(rehearsal._nodes()) as processes:
        yield processes


def start_alice(rehearsal, verb, *arguments, **options):
    line = [sys.executable, "-m", "scfe_alice", verb, rehearsal.config("alice"), *arguments]
    alice = subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)
    limit = threading.Timer(180, alice.kill)  # reading a line of her output has no limit of its own
    limit.daemon = True
    limit.start()
    return alice


def survivors(processes):
    def is_running(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 20
    while (left := list(filter(is_running, processes))) and time.monotonic() < deadline:
        time.sleep(0.05)
    return left


def wait_until_bob_has_saved(rehearsal, steps):
    """He may be a moment behind Alice."""
    state = StateFolder(rehearsal.folder / "bob-state", "bob")
    for _ in range(400):
        if stored_models(state)[-1].finished_steps >= steps:
            return
        time.sleep(0.05)


def test_a_peer_killed_at_each_step_is_named_and_prepare_resumes(rehearsal):
    edit_config(rehearsal, "alice", study={"seed": 3})
    with rehearsal.running(progress=False) as alice:
        before = alice.predict("0001")
    begun, nodes = [], {}
    with contextlib.ExitStack() as stack:
        for place, fatal in enumerate(STEPS):
            begun.clear()
            victim = ("bob", "helper")[place % 2]
            nodes |= stack.enter_context(running(rehearsal._nodes()))  # starts only those that are down

            @contextlib.contextmanager
            def kill_in(step, fatal=fatal, process=nodes[victim]):
                begun.append(step)
                if step == fatal:
                    wait_until_bob_has_saved(rehearsal, STEPS.index(step))
                    process.kill()
                    process.wait(timeout=30)
                yield lambda _: None

            with (
                Alice(rehearsal.config("alice"), progress=kill_in) as alice,
                pytest.raises(PeerError) as lost,
            ):
                alice.prepare()
            assert lost.value.peer == victim
            # The step of the last kill may have ended before anyone noticed. No earlier one is redone.
            assert STEPS.index(begun[0]) in (place - 1, place)
        with rehearsal.running(progress=False) as alice:
            assert alice.predict("0001") == before
            resumed = alice.prepare()
            assert list(resumed.steps) == ["score"]
            assert alice.predict("0001")[0].prediction == rehearsal.predict(people(200)[1:2])[0]
            assert resumed.score == alice.prepare(fresh=True).score


@pytest.mark.parametrize("victim", ["bob", "helper"])
def test_a_peer_killed_in_an_explanation_makes_alice_exit_with_3(rehearsal, nodes, victim):
    alice = start_alice(rehearsal, "explain", *["--id", "0001"] * 200, "--goal", "+1%..", "--json")
    assert alice.stdout.readline()
    workers = psutil.Process(nodes[victim].pid).children()
    nodes[victim].kill()
    _, errors = alice.communicate(timeout=60)
    assert alice.returncode == 3
    assert errors.startswith(f"error: {victim} ")
    assert workers and not survivors(workers)


def test_a_silent_peer_is_noticed(rehearsal, nodes):
    with Alice(rehearsal.config("alice")) as alice:
        alice.config = alice.config.model_copy(update={"timeout": 8})
        try:
            with pytest.raises(PeerError, match="bob has been silent"):
                alice.explain(["0001"] * 2, "+1%..", each=lambda _: nodes["bob"].send_signal(signal.SIGSTOP))
        finally:
            nodes["bob"].send_signal(signal.SIGCONT)
    assert (
        command("alice", "explain", rehearsal.config("alice"), "--id", "0001", "--goal", "1..").returncode
        == 0
    )


def test_alice_ended_midway_leaves_no_process_and_the_servers_serve_on(rehearsal, nodes):
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    asked, answers = [*["--id", "0001"] * 200, "--goal", "+1%..", "--json"], []
    for sent in (signal.SIGKILL, signal.SIGINT, signal.SIGTERM):
        alice = start_alice(rehearsal, "explain", *asked, preexec_fn=restore)
        answers.append(json.loads(alice.stdout.readline()))
        workers = psutil.Process(alice.pid).children()
        alice.send_signal(sent)
        assert "Traceback" not in alice.communicate(timeout=60)[1]
        assert workers and not survivors(workers)
    answers += json_lines(command("alice", "explain", rehearsal.config("alice"), *asked[-5:]))
    assert all(own["counterfactuals"] == answers[0]["counterfactuals"] for own in answers)


def test_alice_killed_in_prepare_resumes_after_the_finished_steps(rehearsal, nodes):
    edit_config(rehearsal, "alice", study={"seed": 99})
    alice = start_alice(rehearsal, "prepare")
    next(line for line in alice.stderr if line.startswith("Training the model: done"))
    wait_until_bob_has_saved(rehearsal, 2)
    alice.kill()
    alice.communicate(timeout=60)
    with Alice(rehearsal.config("alice"), progress=False) as again:
        assert not {"align", "train"} & set(again.prepare().steps)


def test_servers_end_cleanly_on_sigterm_with_their_workers(nodes):
    for process in nodes.values():
        family = psutil.Process(process.pid).children()
        process.terminate()
        assert process.wait(timeout=30) == 0
        assert not survivors(family)


def test_alice_may_start_first(rehearsal):
    alice = start_alice(rehearsal, "predict", "--id", "0001")
    assert "waiting for bob" in alice.stderr.readline()
    bob, helper = rehearsal._nodes()
    with running([bob]), running([helper]):
        assert "0001" in alice.communicate(timeout=60)[0]


def test_an_absent_helper_is_named(tiny_rehearsal, tmp_path):
    rehearsal = copied(tiny_rehearsal, tmp_path / "copy")
    edit_config(rehearsal, "alice", timeout=3)
    with (
        running(rehearsal._nodes()[:1]),
        Alice(rehearsal.config("alice")) as alice,
        pytest.raises(PeerError, match="helper is not reachable"),
    ):
        alice.predict("0001")


def test_a_disk_that_takes_no_more_is_a_clear_error_and_the_model_stays(rehearsal, nodes):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    alice = start_alice(rehearsal, "prepare", "--fresh", preexec_fn=limit_file_size, env=environment)
    errors = alice.communicate(timeout=60)[1]
    assert alice.returncode == 2
    assert "free space" in errors
    assert command("alice", "predict", rehearsal.config("alice"), "--id", "0001").returncode == 0
