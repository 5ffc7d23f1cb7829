"""What each party receives in a live answer, a validation and a removal, against what it may learn."""

import shutil

import pytest

from scfe_helper.server import ANNOUNCEMENTS
from scfe_mpc.psi.cipher import POINT_BYTES
from scfe_mpc.psi.lookup import BUCKETS, TOKEN_BYTES
from tests.support.rehearsals import copied, in_threads
from tests.support.transcripts import PAIRS, Transcript, has_repeats, looks_uniform

ROWS = 200


@pytest.fixture
def rehearsal(tiny_rehearsal, tmp_path):
    return copied(tiny_rehearsal, tmp_path / "copy")


def recorded(rehearsal, job):
    """In every job, the helper hears shapes only, and whatever is not listed by its test looks uniform."""
    run = Transcript()
    with in_threads(rehearsal, run.observers) as alice:
        job(alice)
    for receiver, sender in PAIRS:
        assert run.kinds("helper", sender) <= {"Bye", *(kind.__name__ for kind in ANNOUNCEMENTS)}
        assert not any(frame.body for frame in run.frames["helper", sender])
        assert run.kinds(receiver, "helper") <= {"Bye", "StreamKey", "Corrections"}
        assert {frame.kind for frame in run.frames[receiver, sender] if frame.body} <= {"Block"}
        if masked := run.masked(receiver, sender):
            assert looks_uniform(masked) and not has_repeats(masked)
    return run


def test_a_private_look_up_names_to_bob_only_those_whom_he_holds(rehearsal):
    with (rehearsal.folder / "alice.csv").open("a") as table:
        table.write("only-hers,40,3,pro,2020-06-01,170\n")
    run = recorded(
        rehearsal, lambda alice: alice.predict(["0001", "only-hers"], live=True, unanswered=lambda _: None)
    )
    assert run.kinds("bob", "alice") == {
        "Predict",
        "NextPass",
        "Commit",
        "AskedIds",
        "Block",
        "Bye",
    }
    assert run.kinds("alice", "bob") == {"Granted", "Update", "Block", "Bye"}
    assert run.shapes("bob", "alice") == {
        "checksums": [(8 * BUCKETS,)],
        "Alice's blinded IDs": [(2, POINT_BYTES)],
        "ids": [(len("0001"),)],
    }
    assert run.shapes("alice", "bob") == {
        "buckets": [(BUCKETS,)],
        "tokens": [(ROWS * TOKEN_BYTES,)],
        "Bob's answers": [(2, POINT_BYTES)],
        "statuses": [(1,)],
        "predictions": [(1, 2)],  # the output, and the decision
    }
    assert not any(b"only-hers" in own.header + own.body for own in run.frames["bob", "alice"])


def test_a_validation_opens_sums_to_alice_and_nothing_to_bob(rehearsal):
    run = recorded(rehearsal, lambda alice: alice.validate())
    assert run.kinds("bob", "alice") == {"Validate", "Block", "Bye"}
    assert run.kinds("alice", "bob") == {"Granted", "Block", "Bye"}
    assert run.shapes("bob", "alice") == {}
    assert run.shapes("alice", "bob").keys() == {"validation"}


def test_jobs_that_are_dialled_ahead_have_keys_of_their_own(rehearsal):
    def ask_twice(alice):
        for _ in range(2):
            alice.keep_warm()
            alice._connector._spare.result(timeout=60)
            alice.predict("0001")
        alice._connector._spare.result(timeout=60)

    run = recorded(rehearsal, ask_twice)
    asked = {"Standby", "Predict", "NextPass", "Commit", "AskedIds", "Block", "Bye"}
    assert run.kinds("bob", "alice") - {"Finished"} == asked
    assert run.shapes("alice", "bob") == {"statuses": [(1,)] * 2, "predictions": [(1, 2)] * 2}
    keys = [own.body for side, _ in PAIRS for own in run.frames[side, "helper"] if own.kind == "StreamKey"]
    assert len(set(keys)) == len(keys) >= 2 * 2  # parties, jobs


def test_a_removal_tells_bob_the_models_name_alone(rehearsal):
    for half in list(rehearsal.folder.glob("*-state/models/*")):
        shutil.copytree(half, half.with_name("0" * 12))
    run = recorded(rehearsal, lambda alice: alice.remove("0" * 12))
    assert run.kinds("bob", "alice") == {"Remove", "Bye"}
    assert run.kinds("alice", "bob") == {"Saved", "Bye"}
    assert run.frames["bob", "alice"][0].fields == {"has_helper": True, "models": ["0" * 12]}
