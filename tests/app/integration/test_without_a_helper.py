"""Two nodes alone give what the clear twin gives, and what they give with a helper."""

import shutil
import time
from contextlib import contextmanager

import numpy as np
import pytest

import scfe
from scfe_alice.client import Alice
from scfe_core.errors import InputError, PeerError, PeerRefusedError
from scfe_core.processes.launch import running
from scfe_joint.model.storage.training_step_types import STEPS
from tests.support.records import ledger_in
from tests.support.rehearsals import (
    TINY_DEEP,
    TINY_STUDY,
    copied,
    edit_config,
    in_threads,
    people,
    prepared,
    quick_rehearsal,
    without_helper,
)

FRAME = people(120)[["id", "rooms", "plan", "income", "score"]]
PERSON, GOAL = "0003", "+6%.."


def small(folder, *, helper):
    return quick_rehearsal(folder, FRAME, bob=["income"], study=TINY_STUDY, helper=helper)


def advice(answer):
    return [(own.prediction, own.sure, sorted(own.changes)) for own in answer.counterfactuals]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The same table and secrets, prepared with a helper and then without. Few steps keep that quick."""
    folder, ticks = tmp_path_factory.mktemp("alone"), {}

    @contextmanager
    def note(step):
        yield ticks.setdefault(step, []).append

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("scfe_joint.families.common.shares.ensemble_training._STEPS", 1)
        patch.setattr("scfe_joint.families.common.shares.generator_regression._STEPS", 2)
        helped = prepared(small(folder / "helped", helper=True))
        alone = without_helper(copied(helped, folder / "alone"))
        with in_threads(alone), Alice(alone.config("alice"), progress=note) as alice:
            alice.prepare(fresh=True)
    return helped, alone, ticks


def test_prepare_gives_the_helpers_weights_and_scores_and_shows_progress(trained):
    helped, alone, ticks = trained
    twin, expected = alone._twin(), helped._twin()
    assert twin.alice.id != expected.alice.id
    assert np.array_equal(twin.predictor.shared_weights, expected.predictor.shared_weights)
    assert (twin.alice.trained, twin.alice.generated) == (expected.alice.trained, expected.alice.generated)
    assert np.array_equal(twin.alice.pool_outputs + twin.bob.pool_outputs, twin.outputs(twin.pool))
    assert list(ticks) == list(STEPS)
    assert len(set(ticks["train"])) > 10 and ticks["train"] == sorted(ticks["train"])


def test_every_answer_is_the_twins_and_the_helpers(trained, tmp_path):
    """The model was trained without a helper, and is then used with one."""
    helped, alone = (copied(own, tmp_path / name) for own, name in zip(trained, "ab", strict=False))
    twin = alone._twin()
    with in_threads(alone) as alice:
        assert alice.refresh().aligned == len(FRAME)
        (predicted,), (explained,) = alice.predict(PERSON), alice.explain(PERSON, GOAL, k=3)
        (attributed,), (issued,) = alice.attribute(PERSON), alice.notice(PERSON, GOAL, k=3, out=tmp_path)
    found = twin.explain(PERSON, GOAL, k=3)
    assert predicted.prediction == alone.predict(FRAME[3:4])[0]
    assert (
        [own.prediction for own in explained.counterfactuals] == twin.outcome.predictions(found.outputs) != []
    )
    notice = scfe.open_notice(issued.file, scfe.person_code(alone.config("bob"), PERSON))
    assert advice(notice) == advice(explained)
    for option, values in zip(notice.counterfactuals, found.values, strict=True):
        assert "income" not in option.changes or option.changes["income"].to == values[-1]

    for role in ("alice", "bob"):
        shutil.copy(helped.config(role), alone.config(role))
    with in_threads(alone) as alice:
        assert alice.explain(PERSON, GOAL, k=3)[0].counterfactuals == explained.counterfactuals
        assert alice.attribute(PERSON)[0].values == attributed.values
        (again,) = alice.notice(PERSON, GOAL, k=3, out=tmp_path)
    assert (
        scfe.open_notice(again.file, scfe.person_code(alone.config("bob"), PERSON)).reasons == notice.reasons
    )


def test_a_deep_model_that_is_trained_already_needs_no_helper(tiny_deep_rehearsal, tmp_path):
    rehearsal = without_helper(copied(tiny_deep_rehearsal, tmp_path / "copy"))
    with in_threads(rehearsal) as alice:
        assert alice.predict(PERSON)[0].prediction == rehearsal.predict(people(200)[3:4])[0]


def test_training_a_sealed_deep_model_is_refused_with_its_cost_before_anyone_is_dialled(tmp_path):
    rehearsal = quick_rehearsal(tmp_path, people(200), study=TINY_DEEP, helper=False)
    with Alice(rehearsal.config("alice")) as alice, pytest.raises(InputError, match=r"about [\d.]+ GB"):
        alice.prepare()


@pytest.mark.parametrize(("without", "other"), [("alice", "Bob"), ("bob", "Alice")])
def test_bob_refuses_a_job_if_only_one_config_names_a_helper(trained, tmp_path, without, other):
    rehearsal = without_helper(copied(trained[0], tmp_path / "copy"), [without])
    helper = [node for node in trained[0]._nodes() if node.name == "helper" and without == "bob"]
    with running(helper), in_threads(rehearsal) as alice, pytest.raises(PeerRefusedError) as refusal:
        alice.predict(PERSON)
    assert f"{other}'s config names a helper" in str(refusal.value)
    assert ledger_in(rehearsal.folder / "bob-state").entries()[-1].outcome == "refused"


@pytest.mark.slow
def test_a_killed_peer_is_noticed_and_prepare_resumes_and_no_long_step_looks_like_silence(tmp_path):
    rehearsal = small(tmp_path, helper=False)
    for role in ("alice", "bob"):
        edit_config(rehearsal, role, timeout=8)
    for fatal, kept in (("train", 0), ("score", 1)):
        begun = []
        with running(rehearsal._nodes()) as nodes:

            @contextmanager
            def kill_in(step, fatal=fatal, begun=begun, bob=nodes["bob"]):
                begun.append(step)
                if step == "synthesise":
                    time.sleep(9)
                yield lambda done: step == fatal and (done > 0.62 or step == "score") and bob.kill()

            with (
                Alice(rehearsal.config("alice"), progress=kill_in) as alice,
                pytest.raises(PeerError) as lost,
            ):
                alice.prepare()
        assert lost.value.peer == "bob"
        assert begun == list(STEPS[kept : STEPS.index(fatal) + 1])
    with rehearsal.running(progress=False) as alice:
        assert "train" not in alice.prepare().steps
        assert alice.predict(PERSON)[0].prediction == rehearsal.predict(FRAME[3:4])[0]
