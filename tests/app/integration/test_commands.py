"""The real programs, used as the manual says."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from scfe import Rehearsal
from scfe.demo.datasets import Dataset
from scfe.demo.demo_rehearsal import Choices, demo_rehearsal
from scfe_core.errors import InputError
from tests.support.rehearsals import BOBS_COLUMNS, QUICK_STUDY, command, edit_config, json_lines, people


@pytest.fixture(scope="module")
def rehearsal(tmp_path_factory):
    """The files differ in order, separator and overlap. All programs have stopped since `prepare`."""
    folder, frame = tmp_path_factory.mktemp("a folder"), people(300)
    frame.drop(columns=BOBS_COLUMNS)[:-20].to_csv(folder / "a.csv", index=False)
    frame[["id", *BOBS_COLUMNS]][:9:-1].to_csv(folder / "b.csv", index=False, sep=";", decimal=",")
    tables = ["--alice", folder / "a.csv", "--bob", folder / "b.csv"]
    assert (
        command("scfe", "rehearse", folder / "r", *tables, "--id", "id", "--target", "score").returncode == 0
    )
    rehearsal = Rehearsal(folder / "r")
    edit_config(rehearsal, "alice", study=QUICK_STUDY)
    with rehearsal.running():
        (prepared,) = json_lines(command("alice", "prepare", rehearsal.config("alice"), "--json"))
    assert prepared["aligned"] == 270
    assert prepared["score"] > 0.7
    with rehearsal.running():
        yield rehearsal


def alice(rehearsal, verb, *arguments):
    return command("alice", verb, rehearsal.config("alice"), *arguments)


def test_predict_takes_ids_from_flags_and_from_a_file(rehearsal, tmp_path):
    (tmp_path / "ids.txt").write_text("0012\r\n\r\n 0013\r\n")
    lines = json_lines(
        alice(rehearsal, "predict", "--id", "0011", "--ids-file", tmp_path / "ids.txt", "--json")
    )
    assert [line["id"] for line in lines] == ["0011", "0012", "0013"]
    assert [line["prediction"] for line in lines] == rehearsal.predict(people(300)[11:14]).tolist()


def test_explain_prints_the_fixed_fields_and_bob_keeps_his_half(rehearsal):
    (line,) = json_lines(
        alice(
            rehearsal,
            "explain",
            "--id",
            "0013",  # mid-range, so that both parties can reach the goal
            "--goal",
            "+3%..+8%",
            "-k",
            "2",
            "--never",
            "rooms",
            "--json",
        )
    )
    assert line.keys() >= {"id", "model", "request", "prediction", "seconds", "reason", "counterfactuals"}
    assert (len(line["counterfactuals"]), line["reason"]) == (2, None)
    assert any(option["changes"].keys() & set(BOBS_COLUMNS) for option in line["counterfactuals"])
    for option in line["counterfactuals"]:
        assert 1.03 <= option["prediction"] / line["prediction"] <= 1.08
        assert "rooms" not in option["changes"]
        for name, change in option["changes"].items():
            told = {"changed"} if name in ("plan", "region") else {"direction"}
            assert change.keys() == (told if name in BOBS_COLUMNS else {"from", "to"})
    held = command("bob", "access", rehearsal.config("bob"), "--id", "0013", "--json")
    assert json_lines(held)[0]["answers"] == []


def test_text_output_names_the_model(rehearsal):
    (stored,) = json_lines(alice(rehearsal, "models", "--json"))
    for verb, *arguments in (("explain", "--goal", "-8%..-3%"), ("predict",), ("attribute",)):
        done = alice(rehearsal, verb, "--id", "0020", *arguments)
        assert done.returncode == 0
        assert stored["model"] in done.stdout


def test_two_requests_at_once_both_get_the_right_answer(rehearsal):
    def ask(person):
        return json_lines(alice(rehearsal, "explain", *["--id", person] * 3, "--goal", "+3%..", "--json"))

    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(ask, ["0030", "0031"], timeout=300))
    twin = rehearsal._twin()
    for line in answers[0] + answers[1]:
        expected = twin.outcome.predictions(twin.explain(line["id"], "+3%..").outputs)
        assert [option["prediction"] for option in line["counterfactuals"]] == expected != []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--id", "11", "--goal", "1.."], "leading zeros"),
        (["--id", "0001", "--goal", "1.."], "whom both parties hold"),
        (["--id", "0011", "--goal", "more"], "not a range"),
        (["--id", "0011", "--goal", "1..", "-k", "0"], "k: should be"),
        (["--id", "0011", "--goal", "1..", "--model", "../x"], "no complete model"),
        (["--id", "0011", "--goal", "1..", "--min", "rooms"], "COLUMN=VALUE"),
        (["--id", "0011", "--goal", "1..", "--report", "/no/such/folder.html"], "cannot write"),
        (["--goal", "1.."], "no person"),
    ],
)
def test_bad_input_exits_with_2_and_the_cause(rehearsal, arguments, cause):
    done = alice(rehearsal, "explain", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_the_demo_does_not_take_up_a_folder_with_another_outcome(tmp_path):
    dataset = Dataset(people(300), "score", BOBS_COLUMNS)
    first, again = (demo_rehearsal(dataset, tmp_path, Choices(id="id")) for _ in range(2))
    assert first.folder == again.folder
    with pytest.raises(InputError, match="never overwritten"):
        demo_rehearsal(dataset.predicting("rooms"), tmp_path, Choices(id="id"))


def test_the_demo_points_at_the_lines_of_the_file_that_it_was_given(tmp_path):
    frame = people(60)
    frame.loc[4, "id"] = frame.loc[2, "id"]
    frame.to_csv(tmp_path / "t.csv", index=False)
    options = ["--csv", tmp_path / "t.csv", "--target", "score", "--bob", "plan", "--id", "id"]
    done = command("scfe", "demo", *options, "--dir", tmp_path / "trial")
    assert done.returncode == 2
    assert "t.csv, lines 4, 6: duplicate ID" in done.stderr
    assert not (tmp_path / "trial").exists()


def test_a_rehearsal_is_never_overwritten(rehearsal):
    key = (rehearsal.folder / "bob.key").read_bytes()
    table = rehearsal.folder.parent / "a.csv"
    done = command(
        "scfe",
        "rehearse",
        rehearsal.folder,
        "--alice",
        table,
        "--bob",
        table,
        "--id",
        "id",
        "--target",
        "score",
    )
    assert done.returncode == 2
    assert (rehearsal.folder / "bob.key").read_bytes() == key


@pytest.mark.parametrize("program", ["scfe", "scfe_alice", "scfe_bob", "scfe_helper"])
def test_help_loads_no_heavy_library(program):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", program, "--help"],
        capture_output=True,
        text=True,
        timeout=120,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "typer" in imported
    assert not imported & {"torch", "pandas", "numpy", "sklearn", "mpyc"}


@pytest.mark.slow
def test_the_default_demo_ends_with_an_explanation_that_keeps_age_and_sex(tmp_path):
    done = command("scfe", "demo", "--dir", tmp_path, "--json")
    options = json.loads(done.stdout)["counterfactuals"]
    assert done.returncode == 0
    assert 2 <= len(options) <= 5
    assert not {"age", "sex"} & {name for option in options for name in option["changes"]}
    assert "change: never" in (tmp_path / "alice.yaml").read_text()


def test_the_housing_demo_offline_says_how_to_pass_a_file(monkeypatch):
    import pooch

    from scfe.demo.datasets import housing

    def offline(*_):
        raise ConnectionError

    monkeypatch.setattr(pooch, "retrieve", offline)
    with pytest.raises(InputError, match="--csv"):
        housing()
