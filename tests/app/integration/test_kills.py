"""Each party is killed at each step of a command. The others serve on, and a second try mends all."""

import itertools
import os
import shutil
from contextlib import ExitStack

import pytest

import scfe
from scfe_alice.client import Alice
from scfe_core.errors import PeerError
from scfe_joint.model.storage.registry import current_model_id
from tests.support.killing import is_killed, serving
from tests.support.records import records_in
from tests.support.rehearsals import (
    TINY_STUDY,
    copied,
    edit_config,
    in_threads,
    people,
    prepared,
    quick_rehearsal,
    without_helper,
)
from tests.support.workers import shared_workers

pytestmark = pytest.mark.slow
PERSON, GOAL = "the-person", "+4%.."


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    frame = people(160)[["id", "rooms", "income", "score"]].replace({"id": {"0003": PERSON}})
    folder = tmp_path_factory.mktemp("kills")
    rehearsal = prepared(quick_rehearsal(folder, frame, bob=["income"], study=TINY_STUDY))
    with in_threads(rehearsal) as alice:
        alice.explain(PERSON, GOAL, k=1)
    scfe.person_code(rehearsal.config("bob"), PERSON)
    return rehearsal


def spare_model(rehearsal):
    """A copy of the current one at both parties, so that each try begins alike."""
    live, name = current_model_id(records_in(rehearsal.folder / "alice-state")), os.urandom(6).hex()
    for role in ("alice", "bob"):
        models = rehearsal.folder / f"{role}-state/models"
        shutil.copytree(models / live, models / name)
    return name


def holders(rehearsal, model):
    return list(rehearsal.folder.glob(f"*-state/models/{model}"))


def live_notice(rehearsal, model, observer=None):
    out = rehearsal.folder / model
    with Alice(rehearsal.config("alice"), progress=False, observer=observer) as alice:
        alice.notice(PERSON, GOAL, k=1, live=True, model=model, out=out)
    if observer:
        return None
    code = scfe.person_code(rehearsal.config("bob"), PERSON)
    (options,) = {repr(scfe.open_notice(file, code).counterfactuals) for file in out.glob("*.notice")}
    return options


def decision(rehearsal, model, observer=None):
    """The first one enters the goal, which both parties store."""
    with Alice(rehearsal.config("alice"), progress=False, observer=observer) as alice:
        return [own.goal_met for own in alice.predict([f"00{at}" for at in range(10, 30)], model=model)]


def validate(rehearsal, model, observer=None):
    with Alice(rehearsal.config("alice"), progress=False, observer=observer) as alice:
        return alice.validate(model=model).joint


def remove(rehearsal, model, observer=None):
    with Alice(rehearsal.config("alice"), progress=False, observer=observer) as alice:
        if (rehearsal.folder / "alice-state/models" / model).exists():
            alice.remove(model)
    return holders(rehearsal, model)


def dies_in(job, rehearsal, model, victim, step):
    if victim == "alice":
        return is_killed(step, job, rehearsal, model)
    with serving(rehearsal, victim, step):
        try:
            job(rehearsal, model)
        except PeerError as lost:
            assert lost.peer == victim
            return True
    return False


@pytest.mark.parametrize(
    ("job", "victim", "has_helper"),
    [
        *itertools.product([live_notice, decision, validate, remove], ["alice", "bob", "helper"], [True]),
        *itertools.product([decision], ["alice", "bob"], [False]),
    ],
)
def test_a_job_between_the_nodes(trained, tmp_path, job, victim, has_helper):
    rehearsal = copied(trained, tmp_path / "copy")
    if not has_helper:
        without_helper(rehearsal)
    if job is decision:
        edit_config(rehearsal, "alice", decision={"goal": "175..", "met": "Yes", "unmet": "No"})
        edit_config(rehearsal, "bob", policy={"release": "decision"})

    def whole(model):
        with ExitStack() as stack:
            if victim != "alice":
                stack.enter_context(serving(rehearsal, victim))
            return job(rehearsal, model)

    with shared_workers(), ExitStack() as others:
        for role in {"bob", "helper" if has_helper else "bob"} - {victim}:
            others.enter_context(serving(rehearsal, role))
        expected = whole(spare_model(rehearsal))
        for step in itertools.count():
            if not dies_in(job, rehearsal, model := spare_model(rehearsal), victim, step):
                break
            assert whole(model) == expected, step
    print(f"killed {step} times")
    assert step > 0


def erase(rehearsal, role, observer=None):
    scfe.erase(rehearsal.config(role), PERSON)


@pytest.mark.parametrize("role", ["alice", "bob"])
def test_erase(trained, tmp_path, role):
    for step in itertools.count():
        rehearsal = copied(trained, tmp_path / str(step))
        if not is_killed(step, erase, rehearsal, role):
            break
        erase(rehearsal, role)
        files = filter(lambda file: file.is_file(), (rehearsal.folder / f"{role}-state").rglob("*"))
        assert [file for file in files if PERSON.encode() in file.read_bytes()] == [], step
        assert not scfe.access(rehearsal.config(role), PERSON).has_code
        assert len(rehearsal.predict(people(2))) == 2
    assert step > 3


def replace_code(rehearsal, observer=None):
    scfe.person_code(rehearsal.config("bob"), PERSON, replace=True)


def test_a_code_is_the_old_one_until_it_is_replaced_whole(trained, tmp_path):
    rehearsal = copied(trained, tmp_path / "copy")
    old = scfe.person_code(rehearsal.config("bob"), PERSON)
    for step in itertools.count():
        if not is_killed(step, replace_code, rehearsal):
            break
        assert scfe.person_code(rehearsal.config("bob"), PERSON) == old
    assert step > 0 and scfe.person_code(rehearsal.config("bob"), PERSON) != old


def promote(rehearsal, model, observer=None):
    with Alice(rehearsal.config("alice")) as alice:
        return alice.promote(model).model


def test_promote(trained, tmp_path):
    for step in itertools.count():
        rehearsal = copied(trained, tmp_path / str(step))
        old, new = rehearsal._twin().alice.id, spare_model(rehearsal)
        if not is_killed(step, promote, rehearsal, new):
            break
        assert rehearsal._twin().alice.id == old
        assert [promote(rehearsal, new), promote(rehearsal, None)] == [new, old]
    assert step > 0
