"""A scorecard's notices, from the real nodes to what the person's device finds."""

import numpy as np
import pandas as pd
import pytest

import scfe
from scfe_alice.query import alice_steps
from scfe_core.errors import OutageError
from scfe_joint.jobs.query import secure_computation
from scfe_joint.notice.format.access_code import read_code
from scfe_joint.notice.format.encrypted_envelope import read_file
from tests.support.rehearsals import (
    BOBS_COLUMNS,
    TINY_STUDY,
    copied,
    edit_config,
    in_threads,
    people,
    prepared,
    queries_spent,
    quick_rehearsal,
    under_default_policy,
    without_helper,
)
from tests.support.transcripts import Transcript

FRAME = people(300).assign(per_room=lambda own: (own["age"] / own["rooms"]).round(4)).drop(columns="joined")
COLUMNS = ["age", "rooms", "plan", *BOBS_COLUMNS]
STUDY = TINY_STUDY | {"model": "scorecard"}


@pytest.fixture(scope="module")
def scorecard(tmp_path_factory):
    return prepared(
        quick_rehearsal(tmp_path_factory.mktemp("scorecard"), FRAME.drop(columns="per_room"), study=STUDY)
    )


@pytest.fixture
def rehearsal(scorecard, tmp_path):
    return under_default_policy(copied(scorecard, tmp_path / "rehearsal"))


def noticed(rehearsal, alice, ids, goal=None):
    given = {own: scfe.issue_consent(rehearsal.config("bob"), own) for own in ids}
    consents = {person: own.consent for person, own in given.items()}
    issued = alice.notice(ids, goal, out=rehearsal.folder / "out", consents=consents)
    return [scfe.open_notice(own.file, given[own.id].code) for own in issued]


def shortfalls(rehearsal, person):
    """By column: how much higher the prediction would be with the training rows' values in it, on average."""
    twin, row = rehearsal._twin(), FRAME[FRAME["id"] == person]
    training = FRAME.set_index("id").loc[[twin.alice.rows.table.ids[at] for at in twin.alice.rows.training]]
    rows = pd.concat(
        [
            row.loc[row.index.repeat(len(training))].assign(**{own: training[own].to_numpy()})
            for own in COLUMNS
        ]
    )
    means = rehearsal.predict(rows).reshape(len(COLUMNS), -1).mean(axis=1)
    return pd.Series(means - rehearsal.predict(row), COLUMNS).sort_values(ascending=False)


@pytest.mark.parametrize("helper", [True, False], ids=["helper", "pair"])
def test_options_and_reasons_are_exactly_the_models(rehearsal, monkeypatch, helper):
    monkeypatch.setattr(secure_computation, "MAX_NOTICES_PER_PASS", 8)
    with in_threads(rehearsal if helper else without_helper(rehearsal)) as alice:
        notices = noticed(rehearsal, alice, list(FRAME["id"][:12]))
    assert [own.prediction for own in notices] == rehearsal.predict(FRAME[:12]).tolist()
    declined = [own for own in notices if own.decision == "Declined"]
    assert 3 <= len(declined) < 12 and all(own.counterfactuals for own in declined)
    for notice in declined:
        row, lost = FRAME[FRAME["id"] == notice.id], shortfalls(rehearsal, notice.id)
        changed = [row.assign(**{k: v.to for k, v in own.changes.items()}) for own in notice.counterfactuals]
        predicted = [own.prediction for own in notice.counterfactuals]
        assert rehearsal.predict(pd.concat(changed)) == pytest.approx(predicted, abs=0.01)
        assert [own.column for own in notice.reasons] == list(lost[lost > lost.iloc[0] / 10].index[:4])
    changes = {name for own in declined for option in own.counterfactuals for name in option.changes}
    assert "age" not in changes and changes & {"rooms", "plan"} and changes & set(BOBS_COLUMNS)


@pytest.mark.parametrize(("goal", "sign"), [("..-5%", -1), ("+5%..", 1), ("170..180", 0)])
def test_reasons_point_towards_the_goal_from_either_side(rehearsal, goal, sign):
    ordered = FRAME["id"].to_numpy()[np.argsort(rehearsal.predict(FRAME))]
    with in_threads(rehearsal) as alice:
        notices = noticed(rehearsal, alice, [ordered[40], ordered[-40]], goal)
    for notice, side in zip(notices, (1, -1), strict=True):
        assert notice.reasons[0].column == ((sign or side) * shortfalls(rehearsal, notice.id)).idxmax()


def test_a_derived_columns_points_go_to_its_inputs(tmp_path):
    frame = FRAME.assign(score=FRAME["score"] - 3 * FRAME["per_room"])
    alice = {"relations": ["per_room = age / rooms"]}
    rehearsal = under_default_policy(prepared(quick_rehearsal(tmp_path, frame, study=STUDY, alice=alice)))
    with in_threads(rehearsal) as alice:
        notices = noticed(rehearsal, alice, list(frame.nlargest(4, "per_room")["id"]), "130..")
    for notice in notices:
        assert {own.column for own in notice.reasons[:2]} == {"age", "rooms"}
        moved = [own.changes for own in notice.counterfactuals if "rooms" in own.changes]
        assert moved and all("per_room" in own for own in moved)


def test_with_nothing_declared_a_notice_gives_reasons_alone(rehearsal):
    for role, names in (("alice", COLUMNS[:3]), ("bob", BOBS_COLUMNS)):
        edit_config(rehearsal, role, columns={own: {"change": "never"} for own in names})
    with in_threads(rehearsal) as alice:
        (notice,) = noticed(rehearsal, alice, [FRAME.nsmallest(1, "score")["id"].item()])
    assert notice.reasons and not notice.counterfactuals


def test_sizes_depend_on_no_value_and_the_shares_show_only_rounded_sums(rehearsal):
    full, blank = (FRAME[FRAME["visits"].isna() == own]["id"].iloc[0] for own in (False, True))
    seen = []
    for person in (full, blank):
        run = Transcript()
        with in_threads(rehearsal, run.observers) as alice:
            noticed(rehearsal, alice, [person])
        seen.append(
            {link: [(own.kind, len(own.body)) for own in frames] for link, frames in run.frames.items()}
        )
        assert run.shapes("alice", "bob").keys() == {"statuses", "decisions", "sealed part"}
        assert run.shapes("bob", "alice").keys() == {"consents", "mask key"}
    files = sorted((rehearsal.folder / "out").iterdir(), key=lambda own: own.stat().st_mtime_ns)
    assert seen[0] == seen[1] and len({own.stat().st_size for own in files}) == 1
    sums = read_file(
        files[1].read_bytes(), read_code(scfe.person_code(rehearsal.config("bob"), blank)), ""
    ).sums
    assert not (sums["gains"] % 2**16).any() and not sums["is_offered"][-1].any()
    assert np.abs(sums["gains"][sums["is_offered"] == 0]).max() <= 2**16


def test_a_pass_that_is_cut_off_after_its_charge_loses_no_notice(rehearsal, monkeypatch):
    ids, real = list(FRAME["id"][:5]), alice_steps.QueryJob.combine
    consents = {own: scfe.issue_consent(rehearsal.config("bob"), own).consent for own in ids}
    monkeypatch.setattr(
        alice_steps.QueryJob, "combine", lambda *_: (_ for _ in ()).throw(OutageError("cut off"))
    )
    with in_threads(rehearsal) as alice:
        with pytest.raises(OutageError):
            alice.notice(ids, out=rehearsal.folder / "out", consents=consents)
        monkeypatch.setattr(alice_steps.QueryJob, "combine", real)
        issued = alice.notice(ids, out=rehearsal.folder / "out", consents=consents)
    notices = [
        scfe.open_notice(own.file, scfe.person_code(rehearsal.config("bob"), own.id)) for own in issued
    ]
    assert [own.prediction for own in notices] == rehearsal.predict(FRAME[:5]).tolist()
    assert queries_spent(rehearsal) == 5
