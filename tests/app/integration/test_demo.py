"""The demo's choices, and what it says about them."""

import json
import re
from pathlib import Path

import pytest

import scfe
from scfe.cli.main import app
from scfe.demo import datasets, run
from scfe.demo.demo_rehearsal import Choices, demo_rehearsal
from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import AliceConfig
from scfe_core.errors import InputError
from tests.support.rehearsals import command, json_lines

WEAK = [
    "--csv",
    Path(__file__).parents[2] / "cases/weak.csv",
    "--target",
    "defaulted",
    "--bob",
    "income,plan",
]


@pytest.mark.slow
def test_nobody_is_told_how_to_default_and_a_weak_model_is_called_so(tmp_path):
    done = command("scfe", "demo", *WEAK, "--report", tmp_path / "page.html")
    assert "Goal: no." in done.stdout and "is ready" not in done.stdout
    assert "assumed the goal no. For another, add --goal" in done.stderr
    assert "no better than a guess" in done.stderr and "A sure option" not in done.stdout


@pytest.mark.slow
def test_the_goal_and_the_person_are_the_users():
    done = command("scfe", "demo", *WEAK, "--goal", "yes:0.3..", "--person", "49", "--json")
    explanation = json.loads(done.stdout)
    assert (explanation["id"], explanation["goal"]) == ("49", "yes:0.3..")
    assert "assumed" not in done.stderr


@pytest.mark.slow
def test_it_spends_a_consent_on_a_notice_that_the_printed_code_opens(tmp_path):
    done = command("scfe", "demo", "--dir", tmp_path, "--json")
    person, steps = json.loads(done.stdout)["id"], " ".join(done.stderr.split())
    entries = json_lines(command("bob", "ledger", tmp_path / "bob.yaml", "--id", person, "--json"))
    given, spent = (
        next(own for own in entries if own["action"].endswith(end)) for end in ("consent", "notice")
    )
    assert (
        given["detail"].startswith(spent["detail"])
        and scfe.withdraw_consent(tmp_path / "bob.yaml", person) == 0
    )
    (file,) = (tmp_path / "notices").glob("*.notice")
    notice = scfe.open_notice(file, re.search(r"--code (\S+)", steps)[1])
    assert notice.reasons and notice.counterfactuals and f"only the decision: {notice.decision}." in steps


def test_the_model_is_the_users(monkeypatch, tmp_path):
    monkeypatch.delattr(run.Rehearsal, "running")
    with pytest.raises(AttributeError, match="running"):
        app(["demo", *map(str, WEAK), "--model", "deep", "--dir", str(tmp_path)], standalone_mode=False)
    assert load_config(tmp_path / "alice.yaml", AliceConfig).study.model == "deep"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--goal", "maybe"], "not a class"),
        (["--person", "400"], "names nobody"),
        (["--person", ""], "names nobody"),
    ],
)
def test_a_wrong_choice_is_refused_before_any_node_starts(monkeypatch, options, message):
    monkeypatch.delattr(run.Rehearsal, "running")
    with pytest.raises(InputError, match=message):
        app(["demo", *map(str, WEAK), *options], standalone_mode=False)


def test_a_folder_from_before_the_table_gained_a_column_is_used_again_but_not_for_another_model(tmp_path):
    known = datasets.diabetes()
    demo_rehearsal(
        known._replace(frame=known.frame.drop(columns="triglycerides"), rules={}), tmp_path, Choices()
    )
    with pytest.raises(InputError, match="holds a demo of the wide model"):
        run.run_demo(known, tmp_path, Choices(model="deep"))


def test_another_outcome_drops_the_effects_and_keeps_the_labels():
    rule = datasets.diabetes().predicting("blood_sugar").rules["hdl"]
    assert (rule.effect, rule.change, rule.label) == (None, "any", "HDL cholesterol")
