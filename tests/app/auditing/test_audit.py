"""Bob's `income` drives the outcome, so every attack must find it. His `coin` is independent of all else
and may never change, so attacks on answers and on synthetic rows must not."""

import contextlib
import io

import numpy as np
import pytest

import scfe
from scfe.auditing import run
from scfe.auditing.attacker.attacked_people_and_columns import People, balanced_rows, secrets_of
from scfe.auditing.attacker.observed_features import view_in_twin
from scfe.auditing.attacks.inference_from_answers import LEVELS, AnswerAttacks, goals
from scfe.auditing.attacks.inference_from_notices import attack_notices, deciding_goal
from scfe.auditing.attacks.inference_from_synthetic_rows import measure_copying
from scfe.auditing.attacks.inference_from_training import attack_training
from scfe.auditing.attacks.membership_inference import measure_membership
from scfe.auditing.compare_with_clear_twin import agrees
from scfe.auditing.recording.in_process_nodes import scratch_copy
from scfe.auditing.reporting.findings import findings
from scfe.auditing.reporting.tables import show_audit
from scfe.auditing.result_types import Audit, TwinCheck
from scfe.auditing.run import run_audit
from scfe_core.config.sections.study_and_policy import Search
from scfe_core.errors import StateError
from scfe_joint.families.common.serialisation import from_arrays
from scfe_joint.families.wide.bob_features import BobBottom
from scfe_joint.goal.shares.decision_check import DecisionCheck
from scfe_joint.search.reveal_to_peer import View
from scfe_mpc.dealer import correlated_randomness
from scfe_mpc.fixed_point import ONE
from scfe_mpc.pseudorandom_stream import Stream
from tests.app.integration.test_linkage import unprepared as linked_rehearsal
from tests.support.inversion import invert
from tests.support.rehearsals import copied, edit_config, in_threads, people, prepared, quick_rehearsal

pytestmark = pytest.mark.slow
COIN = "<b>coin</b>"
NOTHING = 0.2
"""A gain that chance does not reach, whatever the parties' secrets are."""
STUDY = {"model": "wide", "max_changes": 2, "donors": 4, "synthesizer": "chain", "synthesizer_epochs": 40}


def with_a_coin(folder, classes, study):
    frame = people(400, classes=classes).drop(columns=["joined"])
    frame[COIN] = np.random.default_rng(1).choice(["heads", "tails"], len(frame))
    rehearsal = quick_rehearsal(
        folder,
        frame,
        bob=["income", "visits", COIN],
        study=STUDY | study,
        alice={"columns": {"age": {"change": "any"}}},  # or hardly a synthetic row could win
        bob_settings={"columns": {COIN: {"change": "never"}}},
    )
    return prepared(rehearsal)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture(scope="module")
def rehearsal(tmp_path_factory):
    return with_a_coin(tmp_path_factory.mktemp("classes"), ["low", "middle", "high"], {})


@pytest.fixture(scope="module")
def audited(rehearsal):
    before, output = contents(rehearsal.folder), io.StringIO()
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(output):
        patch.setattr(run, "ASKED_PEOPLE", 120)
        patch.setattr(run, "NOTICED_PEOPLE", 10)
        patch.setattr(run, "ATTACKS", ["proxy_outcome"])  # test_chosen_inputs.py runs them all
        run_audit(rehearsal.folder, as_json=True, report=None)
    return before, Audit.model_validate_json(output.getvalue())


@pytest.fixture(scope="module")
def audit(audited):
    return audited[1]


@pytest.fixture(scope="module")
def regression(tmp_path_factory):
    return with_a_coin(tmp_path_factory.mktemp("numbers"), None, {"model": "deep", "protection": "plain"})


def having(figures, **fields):
    found = [f for f in figures if all(getattr(f, name) == value for name, value in fields.items())]
    assert found, fields
    return found


def test_it_adds_a_page_and_changes_nothing_else(rehearsal, audited):
    after = contents(rehearsal.folder)
    page = after.pop(rehearsal.folder / "audit.html").decode()
    assert after == audited[0]
    assert COIN not in page
    assert "&lt;b&gt;coin&lt;/b&gt;" in page


def test_the_terminal_shows_every_finding(audit, capsys):
    show_audit(audit)
    shown = capsys.readouterr().out
    assert "4 sparse, direction *" in shown
    assert "Alice trains on Bob's value, and scores" in shown
    assert all(finding in shown for finding in audit.findings)


def test_recovery_succeeds_on_a_plain_transcript(audit):
    for figure in having(audit.recovery, protection="plain", attacker="alice"):
        assert figure.is_leak
        assert figure.score.value > 0.95
        assert figure.control.value > 0.8  # fitted to 40 people, under secret initial weights
    (labels,) = having(audit.recovery, protection="plain", attacker="bob")
    assert labels.score.value > 0.8
    assert labels.control.value < 0.5  # no gradient is ever computed for a held-out person


def test_recovery_fails_on_a_sealed_transcript(audit):
    sealed = having(audit.recovery, protection="sealed")
    assert {figure.column for figure in sealed} == {"income", "visits", COIN, "score"}
    assert max(figure.gain.value for figure in sealed) < NOTHING / 2


class Zeros(Stream):
    def words(self, *shape):
        return np.zeros(shape, np.int64)


@pytest.mark.parametrize("model", ["tiny_rehearsal", "tiny_deep_rehearsal"])
def test_recovery_succeeds_on_a_sealed_transcript_without_masks(model, audit, monkeypatch, request):
    rehearsal = request.getfixturevalue(model)
    monkeypatch.setattr(correlated_randomness, "Stream", Zeros)
    twin = rehearsal._twin()
    figures = attack_training(twin, twin.people.row_of, secrets_of(twin)["bob"], "sealed")
    assert len(figures) == 4
    assert min(figure.score.value for figure in figures) > 0.8
    assert findings(audit.model_copy(update={"recovery": figures}))[0].startswith("Sealed training leaks")


def test_the_twin_gives_the_real_nodes_answers(audit):
    assert audit.checked.answers > 16
    assert audit.checked.differing == 0
    doubted = audit.model_copy(update={"checked": TwinCheck(answers=9, differing=1)})
    assert "do not trust" in findings(doubted)[0]


def test_an_answer_that_shows_more_than_its_level_is_noticed(regression):
    twin = regression._twin()
    person = twin.people.ids[0]
    goal = goals(twin.outcome, twin.outputs(twin.people.values[:1])[0])[0]
    found = twin.explain(person, goal, search=Search(candidates="pool"))
    with in_threads(regression) as alice:
        (real,) = alice.explain(person, goal, candidates="pool")
    view = View(tuple(option.changes for option in real.counterfactuals), real.summary)
    expected = {level: view_in_twin(twin, found, "alice", level) for level in LEVELS}
    predictions = twin.outcome.numbers(found.outputs)
    assert [level for level in LEVELS if agrees(twin, "alice", view, predictions, expected[level])] == [
        "direction"
    ]


def test_answers_expose_the_column_that_drives_the_outcome(audit):
    income = having(audit.answers, column="income")
    for figure in having(income, source="prediction") + having(income, source="attribution"):
        assert figure.gain.value > 0.1
    for candidates in ("sparse", "pool"):
        (figure,) = having(income, candidates=candidates, reveal="values", amount=4)
        assert figure.gain.value > 0.1
    assert having(audit.answers, attacker="bob", column="age", candidates="pool", reveal="values")[-1].is_leak
    assert any("From one prediction" in text and "`max_queries`" in text for text in audit.findings)


def test_more_revealed_and_more_questions_expose_more(audit):
    visits = having(audit.answers, column="visits", candidates="pool")
    scores = {(figure.reveal, figure.amount): figure.score.value for figure in visits}
    assert scores["values", 4] > scores["changed", 4] + 0.2
    one, four = (
        np.mean(
            [f.gain.value for f in having(audit.answers, attacker="bob", source="explanation", amount=count)]
        )
        for count in (1, 4)
    )
    assert four > one


def test_answers_and_synthetic_rows_do_not_expose_an_unrelated_column(audit):
    """`pool` can expose it after all: only synthetic rows with the person's own coin can win."""
    figures = [f for f in having(audit.answers + audit.inference, column=COIN) if f.candidates != "pool"]
    assert {figure.source for figure in figures} == {
        "prediction",
        "decision",
        "attribution",
        "explanation",
        "svr",
        "trees",
    }
    assert max(figure.gain.value for figure in figures) < NOTHING


def test_revealed_synthetic_rows_expose_a_related_column(audit):
    for learner in ("svr", "trees"):
        figures = having(audit.inference, column="income", source=learner)
        assert [figure.amount for figure in figures] == [10, 100, 400]
        assert figures[-1].gain.value > NOTHING


def test_a_predicted_number_exposes_its_driver_and_an_attribution_exposes_the_outcome(regression):
    twin = regression._twin()
    asked = AnswerAttacks(twin, balanced_rows(twin.alice, 60), secrets_of(twin), "175..")
    figures = asked.releases() + asked.attributions(lambda _: None)
    assert having(figures, source="attribution", column="income")[0].score.value > 0.8
    assert having(figures, attacker="bob", column="score")[0].score.value > 0.8
    assert max(figure.gain.value for figure in having(figures, column=COIN)) < NOTHING


@pytest.mark.parametrize("copies", [True, False])
def test_copying_is_found_where_training_rows_are_copied(rehearsal, copies):
    twin = rehearsal._twin()
    released, kept = np.array_split(twin.alice.rows.training, 2)
    source = People.of(twin.alice, twin.bob, released)
    twin.alice.synthetic = np.column_stack([source.values["alice"], source.outcomes])
    twin.bob.synthetic = source.values["bob"]
    compared = np.concatenate([released if copies else kept, twin.alice.rows.held_out])
    for copying in measure_copying(twin, People.of(twin.alice, twin.bob, compared)):
        assert copying.is_leak == copies
        assert (copying.training_copies == 1) == copies
        assert abs(copying.control.value - 0.5) < 0.2


def test_a_prepared_models_synthetic_values_cannot_be_inverted(rehearsal):
    bob = rehearsal._twin().bob
    assert invert(bob.rows.table.values[bob.rows.training, 0], bob.synthetic[:, 0])[0] < 0.1


def test_notices_tell_nothing_beyond_what_is_released(audit):
    assert [own.release for own in audit.recordings] == ["prediction", "decision"]
    for own in audit.recordings:
        assert own.telling == {"alice": 0, "bob": 0}
        assert min(own.bytes.values()) > 100_000
    assert {(figure.attacker, figure.gain.value) for figure in audit.notices} == {("alice", 0), ("bob", 0)}
    assert any(finding.startswith("Notices gave Bob nothing") for finding in audit.findings)
    prediction, decision = (
        having(audit.answers, source=source, column="income")[0] for source in ("prediction", "decision")
    )
    assert prediction.gain.value > decision.gain.value


def opening_the_outputs(monkeypatch):
    def run(check, engine, outputs, *rest, real=DecisionCheck.run):
        engine.open(outputs, "a slip")
        return real(check, engine, outputs, *rest)

    monkeypatch.setattr(DecisionCheck, "run", run)


@pytest.mark.parametrize(
    "fault",
    [opening_the_outputs, lambda patch: patch.setattr(correlated_randomness, "Stream", Zeros)],
    ids=["open", "masks"],
)
def test_a_notice_that_leaks_is_found(tiny_rehearsal, audit, monkeypatch, fault):
    twin = tiny_rehearsal._twin()
    fault(monkeypatch)
    # The attacker needs about 40 known people to pick the outputs from thousands of unmasked numbers.
    (alice, bob), rows = twin.configs, balanced_rows(twin.alice, 40)
    asked = AnswerAttacks(twin, rows, secrets_of(twin), deciding_goal(twin, alice))
    quick = alice.model_copy(update={"study": alice.study.model_copy(update={"max_changes": 1})})
    with scratch_copy(quick, bob, twin.alice.id) as scratch:
        recording, figures = attack_notices(asked, scratch, twin.alice.id, "decision", 1, lambda _: None)
    assert min(recording.telling.values()) > 0
    assert having(figures, attacker="bob", column="score")[0].gain.value > NOTHING
    leaking = audit.model_copy(update={"recordings": [recording], "notices": figures})
    assert findings(leaking)[0].startswith("Notices leak under `release: decision`")


def test_membership_is_found_in_a_model_that_knows_its_people_by_heart(rehearsal, audit, monkeypatch):
    assert [own.trace for own in audit.membership] == ["error", "bends", "landmarks"]
    twin = rehearsal._twin()
    rows, honest = twin.alice.rows, twin.outputs
    known = {
        own.tobytes(): code
        for own, code in zip(twin.rows.values[rows.training], rows.outcomes[rows.training], strict=True)
    }

    def outputs(values):
        codes = np.array([known.get(own.tobytes(), -1) for own in values])[:, None]
        return np.where(codes < 0, honest(values), ONE * (codes == np.arange(3)))

    monkeypatch.setattr(twin, "outputs", outputs)
    smooth = from_arrays(BobBottom, twin.bob.parts, "bottom").smooth
    people = twin.bob.schema.encode(twin.bob.rows.table.values[rows.training])
    landmarks = people * smooth.metric * smooth.kernel.scale
    twin.bob.parts = twin.bob.parts | {"bottom.smooth.kernel.landmarks": landmarks}  # not the predictor's
    measured = measure_membership(twin)
    for honestly, by_heart in zip(audit.membership, measured, strict=True):
        assert by_heart.is_leak
        assert by_heart.auc.value > honestly.auc.value + 0.05
    assert any(
        "landmarks lie nearer" in text for text in findings(audit.model_copy(update={"membership": measured}))
    )


def test_erased_people_are_left_out(tiny_rehearsal, tmp_path):
    rehearsal = copied(tiny_rehearsal, tmp_path / "copy")
    for role in ("alice", "bob"):
        scfe.erase(rehearsal.config(role), people(200).id[:20].tolist())
    twin = rehearsal._twin()
    assert len(twin.alice.rows.training) + len(twin.bob.rows.held_out) == 180
    assert all(0.2 < own.auc.value < 0.9 for own in measure_membership(twin))


def test_a_linked_rehearsal_is_audited_without_those_who_opted_out(tmp_path, monkeypatch, capsys):
    rehearsal = prepared(linked_rehearsal(tmp_path))
    gone = rehearsal.links()[:100]
    (tmp_path / "opt-out.txt").write_text("\n".join(gone["bob"]))
    edit_config(rehearsal, "bob", policy={"opt_out": "opt-out.txt"})
    twin = rehearsal._twin()
    assert run._askable(twin) == set(twin.people.ids) - set(gone["alice"])
    for name, value in {"ASKED_PEOPLE": 40, "NOTICED_PEOPLE": 10, "ATTACKS": []}.items():
        monkeypatch.setattr(run, name, value)
    run_audit(rehearsal.folder, as_json=True, report=None)
    audit = Audit.model_validate_json(capsys.readouterr().out)
    assert audit.checked.answers > 16 and audit.checked.differing == 0
    assert having(audit.recovery, protection="plain", attacker="alice", column="score")[0].is_leak
    assert [own.telling for own in audit.recordings] == [{"alice": 0, "bob": 0}] * 2


def test_a_rehearsal_without_a_model_is_refused(tmp_path):
    with pytest.raises(StateError, match="holds no model yet"):
        run_audit(quick_rehearsal(tmp_path).folder, as_json=False, report=None)
