"""Names and labels as Python holds them, names with signs in them, and the demo's file options."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from scfe.cli.main import app
from scfe.rehearsal import Rehearsal
from scfe_alice.cli.main import app as alice_app
from scfe_alice.cli.query_runner import parse_constraints
from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import AliceConfig, BobConfig
from scfe_core.errors import InputError
from scfe_joint.data.own_table import read_own_table
from tests.support.rehearsals import QUICK_STUDY, in_threads

CASES = Path(__file__).parents[2] / "cases"
HOURS, AUTOPAY, RENEWED = 0, 5, 6


@pytest.fixture(scope="module")
def alice(tmp_path_factory):
    """The columns of this frame are named 0 to 6."""
    frame = pd.read_csv(CASES / "true-false.csv").set_axis(range(7), axis=1)
    rehearsal = Rehearsal.from_frame(
        tmp_path_factory.mktemp("labels"),
        frame,
        target=RENEWED,
        bob=frame.columns[3:5],
        alice_settings={
            "study": QUICK_STUDY,
            "columns": {np.int64(AUTOPAY): {"allowed": np.array([True, False])}},
        },
    )
    with in_threads(rehearsal) as alice:
        alice.prepare()
        assert list(rehearsal.predict(frame[:3])) == [own.prediction for own in alice.predict([0, 1, 2])]
        yield alice


def test_a_class_may_be_a_boolean(alice):
    assert alice.explain("1", False, k=1)[0].goal_class.lower() == "false"
    assert alice.attribute("1", of_class=np.True_)[0].of_class.lower() == "true"
    with pytest.raises(InputError, match="`2` is not a class"):
        alice.explain("1", 2.0)


def test_constraints_may_hold_booleans_and_name_columns_by_number(alice):
    def options(constraints):
        goal = alice.predict("1")[0].prediction.lower() == "false"
        return alice.explain("1", goal, k=5, constraints=constraints)[0].counterfactuals

    found = options({AUTOPAY: {"allowed": [True]}, HOURS: {"change": "never"}})
    assert found and found == options({"5": {"allowed": ["true"]}, "0": {"change": "never"}})
    assert not any("0" in option.changes for option in found)


def test_a_pair_parts_where_the_name_ends():
    pairs = ["debt>=90d=5", "income=<=50K", "plan=basic=1"]
    options = {"min": ["debt>=90d=1"], "max": ["debt>=90d=70"], "allowed": pairs}
    rules = parse_constraints(options, ["Debt>=90d", "income", "plan=basic"])
    assert rules == {
        "debt>=90d": {"min": "1", "max": "70", "allowed": ["5"]},
        "income": {"allowed": ["<=50K"]},
        "plan=basic": {"allowed": ["1"]},
    }


def test_the_command_limits_columns_whose_names_hold_an_equals_sign(tmp_path, capsys):
    frame = pd.read_csv(CASES / "odd-names.csv")
    frame["plan=a"] = np.resize(["<=1", ">1"], len(frame))
    settings = {"study": QUICK_STUDY}
    rehearsal = Rehearsal.from_frame(tmp_path, frame, target="net (€)", bob="2024", alice_settings=settings)
    limits = ["--min", "debt>=90d=69", "--max", "debt>=90d=70", "--allowed", "plan=a=<=1"]
    with in_threads(rehearsal) as alice:
        alice.prepare()
        asked = ["explain", str(rehearsal.config("alice")), "--id", "0", "--goal", "+1%..", "--json"]
        alice_app([*asked, *limits, "--never", "hrs.per week", "--never", "usage, GB"], standalone_mode=False)
    options = json.loads(capsys.readouterr().out)["counterfactuals"]
    debts = [own["changes"]["debt>=90d"]["to"] for own in options if "debt>=90d" in own["changes"]]
    assert debts and all(69 <= debt <= 70 for debt in debts)


@pytest.fixture
def demo_tables(tmp_path, monkeypatch):
    """Runs `scfe demo` up to the start of the nodes, and gives both tables as they would read them."""

    def stop(self, **_):
        raise InterruptedError

    def run(*arguments):
        with pytest.raises(InterruptedError):
            app(["demo", "--dir", str(tmp_path), *map(str, arguments)], standalone_mode=False)
        return tables(tmp_path)

    monkeypatch.setattr(Rehearsal, "running", stop)
    return run


def tables(folder):
    configs = [load_config(folder / f"{kind.role}.yaml", kind) for kind in (AliceConfig, BobConfig)]
    return [read_own_table(config).table for config in configs]


ODD = ["--csv", CASES / "odd-names.csv", "--target", "net (€)"]
SPACES = ["--csv", CASES / "spaces.data", "--target", "risk", "--bob", "amount"]


@pytest.mark.parametrize(
    ("typed", "names"), [("usage, GB", ["usage, GB"]), ('"usage, GB",2024', ["usage, GB", "2024"])]
)
def test_a_name_with_a_comma_is_found(demo_tables, typed, names):
    assert list(demo_tables(*ODD, "--bob", typed)[1].names) == names


def test_among_other_names_the_hint_says_how_to_quote_it(demo_tables):
    with pytest.raises(InputError, match="in double quotes"):
        demo_tables(*ODD, "--bob", "usage, GB,2024")


def test_the_demo_takes_the_file_options_of_init(demo_tables):
    options = ["--separator", " ", "--names", "status,months,amount,risk"]
    hers, his = demo_tables(*SPACES, *options, "--type", "months=number")
    assert [(field.name, field.kind) for field in hers.fields] == [
        ("status", "category"),
        ("months", "number"),
    ]
    assert (hers.values[0, 1], his.values[his.row_of["0"], 0]) == (11, 1236)
    with pytest.raises(InputError, match="never overwritten"):
        demo_tables(*SPACES, *options, "--type", "months=ignore")


@pytest.mark.parametrize(("options", "lacking"), [([], "--separator"), (["--separator", "space"], "--names")])
def test_without_them_the_demo_names_the_options_and_no_cell(demo_tables, options, lacking):
    with pytest.raises(InputError, match=lacking) as caught:
        demo_tables(*SPACES, *options)
    assert "K1" not in str(caught.value) and "1236" not in str(caught.value).replace(str(CASES), "")


def test_rehearse_takes_file_options_for_both_tables(tmp_path):
    frame = pd.read_csv(CASES / "odd-names.csv").rename_axis("id")
    for role, columns in (("alice", ["debt>=90d", "net (€)"]), ("bob", ["usage, GB"])):
        frame[columns].to_csv(tmp_path / f"{role}.txt", sep="!", decimal=",", encoding="cp1252")
    files = ["--alice", tmp_path / "alice.txt", "--bob", tmp_path / "bob.txt", "--id", "id"]
    options = ["--target", "net (€)", "--separator", "!", "--decimal", ",", "--encoding", "cp1252"]
    app(list(map(str, ["rehearse", tmp_path, *files, *options])), standalone_mode=False)
    assert [table.values[0, 0] for table in tables(tmp_path)] == [57.9, 23.5]
