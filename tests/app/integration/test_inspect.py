"""The sealed model report and the synthetic table, between real nodes, on a table whose effects are known."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import scfe
from scfe_bob.consent.notice_access_codes import hand_out_report_code
from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import BobConfig
from scfe_core.errors import InputError, PeerRefusedError
from scripts.benchmarks.model_report import EFFECTS, loans
from tests.support.records import ledger_in
from tests.support.rehearsals import (
    command,
    copied,
    edit_config,
    in_threads,
    json_lines,
    prepared,
    quick_rehearsal,
    under_default_policy,
)

pytestmark = pytest.mark.slow
FRAME = loans()
DECISION = {"goal": "bad:..0.4", "met": "Approved", "unmet": "Declined"}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    hers = {
        "data": {"favourable": "good"},
        "columns": {"old": {"type": "ignore"}, "income": {"change": "increase"}},
        "decision": DECISION,
    }
    his = {"columns": {"arrears": {"change": "decrease"}, "his": {"effect": "raises"}}}
    folder, study = tmp_path_factory.mktemp("inspect"), {"model": "wide"}
    return prepared(
        quick_rehearsal(
            folder, FRAME, bob=["arrears", "usage", "his"], study=study, alice=hers, bob_settings=his
        )
    )


@pytest.fixture
def rehearsal(original, tmp_path):
    return copied(original, tmp_path / "rehearsal")


@pytest.fixture(scope="module")
def inspected(original, tmp_path_factory):
    """Under the default policy, with a wrong `effect` that Bob has added to his config."""
    rehearsal, purposes = copied(original, tmp_path_factory.mktemp("sealed") / "rehearsal"), set()
    edit_config(under_default_policy(rehearsal), "alice", decision=DECISION)
    edit_config(rehearsal, "bob", columns={"usage": {"effect": "raises"}})

    def note(_, frame):
        purposes.update(re.findall(r'"purpose": ?"([^"]*)"', bytes(frame.header).decode(errors="ignore")))

    with in_threads(rehearsal, {"alice": note, "bob": note}) as alice:
        issued = alice.inspect(rehearsal.folder / "model.report", by="job", against="old")
    code = hand_out_report_code(load_config(rehearsal.config("bob"), BobConfig), issued.request)
    return rehearsal, issued, code, scfe.open_report(issued.file, code), purposes


def test_nothing_is_opened_and_it_costs_a_validation(inspected):
    rehearsal, issued, code, _, purposes = inspected
    assert issued.code is None and purposes == {"masked", "sealed part"}
    assert not any(
        code.encode() in own.read_bytes() for own in rehearsal.folder.glob("alice-state/*.sqlite*")
    )
    assert [own.action for own in ledger_in(rehearsal.folder / "bob-state").entries()][-2:] == [
        "inspect",
        "code",
    ]
    edit_config(rehearsal, "bob", policy={"max_validations": 2})  # the scores of `prepare` took the first
    with in_threads(rehearsal) as alice, pytest.raises(PeerRefusedError, match="max_validations"):
        alice.inspect(issued.file)
    with pytest.raises(InputError, match="is unknown"):
        scfe.issue_consent(rehearsal.config("bob"), f"model report {issued.request}")
    with pytest.raises(InputError, match="does not open"):
        scfe.open_report(issued.file, scfe.person_code(rehearsal.config("bob"), "p1"))


def test_an_opt_out_shows_only_in_the_sealed_report(rehearsal):
    def inspect():
        """The report, and the header and size of every message that Alice got from Bob."""
        frames = []

        def note(sender, frame):
            if sender == "bob":
                frames.append((bytes(frame.header), len(frame.body)))

        with in_threads(rehearsal, {"alice": note}) as alice:
            issued = alice.inspect(rehearsal.folder / "model.report")
        code = hand_out_report_code(load_config(bob, BobConfig), issued.request)
        return scfe.open_report(issued.file, code), [
            (own.replace(issued.request.encode(), b""), size) for own, size in frames
        ]

    rows, bob = rehearsal._twin().alice.rows, rehearsal.config("bob")
    edit_config(rehearsal, "bob", policy={"allow_inspection": False})
    before, seen_before = inspect()
    *opted_out, erased = (rows.table.ids[row] for row in rows.held_out[:200])
    (rehearsal.folder / "out.txt").write_text("\n".join(opted_out))
    scfe.erase(bob, erased)
    edit_config(rehearsal, "bob", policy={"opt_out": "out.txt"})
    after, seen_after = inspect()
    assert seen_after == seen_before
    assert (before.withheld, after.withheld) == (0, 200) and after.joint < before.joint - 0.005
    edit_config(rehearsal, "bob", policy={"allow_inspection": True})
    with pytest.raises(PeerRefusedError, match="have changed"):
        inspect()


def test_the_curves_are_the_true_effects_and_noise_ranks_last(inspected):
    report = inspected[3]
    assert set(list(report.importance)[-2:]) == {"hers", "his"}
    assert sum(report.importance.values()) == pytest.approx(1)
    for name, effect in EFFECTS.items():
        values, effects, people = zip(
            *((own.value, own.effect, own.people) for own in report.curves[name]), strict=True
        )
        true = effect(np.array(values))
        assert (
            effects == pytest.approx(true - np.average(true, weights=people), abs=0.35) and min(people) >= 30
        )
    assert "rare" not in {own.value for own in report.curves["job"]}
    assert not {own.value for own in report.curves["income"]} & set(FRAME["income"])


def test_wrong_ways_are_flagged_and_right_ones_are_not(inspected):
    flags = [(own.column, own.text.split(":")[0]) for own in inspected[3].flags]
    assert flags == [
        ("arrears", "Its curve contradicts `change"),
        ("usage", "The training rows contradict `effect"),
        ("usage", "Its curve contradicts `effect"),
    ]


def test_the_samples_are_whole_letters_and_the_reasons_are_counted(inspected):
    report = inspected[3]
    declined = [own for own in report.samples if own.decision == "Declined"]
    assert len(report.samples) == 20 and len(declined) >= 10
    assert all(own.reasons and len(own.facts) == 6 for own in declined)
    assert any("income" in option.changes for own in declined for option in own.counterfactuals)
    assert (
        min(map(report.reason_counts.get, EFFECTS)) > report.reason_people / 5 > report.reason_counts["hers"]
    )


def test_it_has_the_figures_of_validate_and_the_gain_over_the_old_score(inspected, rehearsal):
    with in_threads(rehearsal) as alice:
        done = alice.validate(by="job", against="old")
    varying = {"request", "seconds", "traffic"}
    assert done.model_dump(exclude=varying).items() <= inspected[3].model_dump().items()
    rows = rehearsal._twin().alice.rows
    frame = FRAME.set_index("id").loc[[rows.table.ids[row] for row in rows.held_out]]
    assert done.benchmark == pytest.approx(roc_auc_score(frame["score"] == "bad", frame["old"]))
    assert 0 < done.benchmark_gain_interval[0] < done.joint - done.benchmark < done.benchmark_gain_interval[1]
    assert done.groups[-1].members == ("rare", "temporary") or done.groups[-1].members == ("<b>fixed", "rare")


def test_the_commands_give_the_code_and_the_card(inspected, tmp_path):
    rehearsal, issued, code, *_ = inspected
    assert (
        json_lines(command("bob", "code", rehearsal.config("bob"), "--request", issued.request, "--json"))[0][
            "code"
        ]
        == code
    )
    assert command("bob", "code", rehearsal.config("bob"), "--request", "0" * 12).returncode
    (opened,) = json_lines(
        command("scfe", "open", issued.file, "--code", code, "--json", "--report", tmp_path / "card.html")
    )
    assert opened.keys() >= {"importance", "curves", "reason_counts", "samples", "benchmark"}
    page = (tmp_path / "card.html").read_text()
    assert (
        page.count("<pre") == 20 and "&lt;b&gt;fixed" in page and "<b>" not in page and "<details" not in page
    )


def test_the_synthetic_table_needs_bobs_leave_and_is_the_twins(rehearsal, tmp_path):
    with in_threads(rehearsal):
        assert not command(
            "alice", "synthetic", rehearsal.config("alice"), "--out", tmp_path / "rows.csv"
        ).returncode
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "rows.csv"), rehearsal.synthetic())
    under_default_policy(rehearsal)
    with in_threads(rehearsal) as alice, pytest.raises(PeerRefusedError, match="allow_synthetic"):
        alice.synthetic(tmp_path / "refused.csv")
    assert not (tmp_path / "refused.csv").exists()


def test_bob_cannot_tell_that_alice_has_erased_someone(rehearsal):
    def inspect():
        frames = []

        def note(sender, frame):
            if sender == "alice":
                frames.append((bytes(frame.header), len(frame.body)))

        with in_threads(rehearsal, {"bob": note}) as alice:
            issued = alice.inspect(rehearsal.folder / "model.report")
        return scfe.open_report(issued.file, issued.code), frames

    rows = rehearsal._twin().alice.rows
    before, seen_before = inspect()
    scfe.erase(rehearsal.config("alice"), rows.table.ids[rows.held_out[0]])
    after, seen_after = inspect()
    assert seen_after == seen_before and (after.people, after.withheld) == (before.people - 1, 0)
