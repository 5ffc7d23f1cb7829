"""`scfe-bob code`, `scfe open` and `scfe viewer`, and their twins in Python."""

import hashlib
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from typer.testing import CliRunner

import scfe
from scfe.cli.main import app as scfe_app
from scfe_bob.cli.main import app as bob_app
from scfe_bob.consent.notice_access_codes import Codes
from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import BobConfig
from scfe_joint.model.storage.registry import stored_models
from tests.support.notices import CODE, HOSTILE, LOAN
from tests.support.records import ledger_in, records_in

ROOT = Path(__file__).parents[3]


def run(app, *arguments, **options):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def config(tmp_path):
    table = tmp_path / "bob.csv"
    table.write_text("id,debt\n" + "".join(f"{person},{person * 7 % 31}\n" for person in range(100, 160)))
    run(bob_app, "init", tmp_path / "bob", "--data", table, "--id", "id", "--address", "127.0.0.1:7001")
    return tmp_path / "bob" / "bob.yaml"


def store(config):
    return Codes(load_config(config, BobConfig))


def code_of(config, person):
    return store(config).current([person])[person]


def state(config):
    return load_config(config, BobConfig).state


def test_the_code_is_the_same_before_and_after_a_notice_until_it_is_replaced(config, tmp_path):
    first = json.loads(run(bob_app, "code", config, "--id", "101", "--json"))
    assert first == {"id": "101", "code": code_of(config, "101")}
    (tmp_path / "a.notice").write_bytes(LOAN.file(code_of(config, "102")))
    lines = run(bob_app, "code", config, "--id", "101.0", "--id", "102").splitlines()
    assert lines[0] == f"{first['code']}  101"
    assert scfe.open_notice(tmp_path / "a.notice", lines[1].split()[0]).decision == "Declined"

    new = run(bob_app, "code", config, "--id", "101", "--id", "101", "--replace").split()
    assert new == [scfe.person_code(config, "101"), "101"]
    assert new[0] != first["code"]
    assert scfe.person_code(config, "102") == lines[1].split()[0]
    entries = ledger_in(state(config)).entries()
    assert [(own.action, own.id) for own in entries if own.detail == "replaced"] == [("code", "101")]


def test_an_unknown_id_changes_no_code(config):
    before = scfe.person_code(config, "101")
    with pytest.raises(scfe.InputError, match="ID number 2 of the 2 given is unknown"):
        run(bob_app, "code", config, "--id", "101", "--id", "0102", "--replace")
    assert code_of(config, "101") == before


def test_a_person_in_a_stored_model_gets_a_code_without_the_table(config, tmp_path):
    released = ROOT / "tests/release/state-1/sealed/bob-state"
    shutil.copytree(released, state(config), dirs_exist_ok=True)
    (tmp_path / "bob.csv").unlink()
    person = stored_models(records_in(state(config)).state)[0].people.ids[0]
    assert scfe.person_code(config, person) == code_of(config, person)


def test_racing_callers_get_one_code(config):
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda own: code_of(config, own), ["101"] * 16))) == 1


def test_an_erased_code_is_gone_for_good(config):
    old, kept = code_of(config, "101"), code_of(config, "102")
    assert [scfe.erase(config, "101").codes, scfe.erase(config, "101").codes] == [1, 0]
    assert (
        old.encode() not in (stored := (state(config) / "records.sqlite").read_bytes())
        and kept.encode() in stored
    )
    with pytest.raises(scfe.InputError, match="unknown"):
        scfe.person_code(config, "101")
    assert old != kept


def test_a_damaged_code_is_never_silently_renewed(config):
    old = scfe.person_code(config, "101")
    with ledger_in(state(config)).records.writing() as database:
        database.exec_driver_sql("UPDATE codes SET code = 'damaged'")
    with pytest.raises(scfe.StateError, match="is damaged"):
        scfe.person_code(config, "101")
    assert scfe.person_code(config, "101", replace=True) != old


def test_open_prints_the_fields_of_explain_and_the_reasons(tmp_path):
    (file := tmp_path / "a.notice").write_bytes(LOAN.file())
    printed = json.loads(run(scfe_app, "open", file, "--code", CODE, "--json"))
    assert scfe.Explanation.model_fields.keys() <= printed.keys()
    assert printed["reasons"][0]["column"] == "used"
    assert scfe.Notice.model_validate(printed) == scfe.open_notice(file, CODE)
    text = run(scfe_app, "open", file, input=CODE)
    assert "Decision: Declined." in text
    assert "Monthly income: 2400 EUR → 2900 EUR (held by Example Bank)" in text


def test_a_label_cannot_steer_the_terminal(tmp_path):
    (file := tmp_path / "a.notice").write_bytes(HOSTILE.file())
    text = run(scfe_app, "open", file, "--code", CODE)
    assert "\\x1b[31m" in text
    assert not {"\x1b", "\u202e"} & set(text)


def test_open_compares_amounts_and_gives_the_goals_chance_for_each_option(tmp_path):
    (file := tmp_path / "a.notice").write_bytes(LOAN.file())
    compared = {own.column: own.compared for own in scfe.open_notice(file, CODE).facts if own.compared}
    assert compared == {"amount": "higher", "income": "lower", "used": "higher", "late": "higher"}
    output = " ".join(run(scfe_app, "open", file, "--code", CODE).split())
    assert "Loan amount: 18000 EUR, higher than for most people" in output
    assert "First account opened: 2023-03-15 (held" in output
    assert 'Chance of "repaid"' in output and "repaid (82" not in output


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(scfe.InputError, match=r"cannot read .*gone"):
        scfe.open_notice(tmp_path / "gone", CODE)


def test_the_viewer_has_the_hash_that_the_docs_publish(tmp_path):
    printed = run(scfe_app, "viewer", tmp_path / "viewer.html").split()[0]
    assert printed == hashlib.sha256((tmp_path / "viewer.html").read_bytes()).hexdigest()
    assert printed in (ROOT / "docs/notices.md").read_text(), "the page has changed: publish its new hash"


def test_the_viewer_does_not_overwrite_a_notice(tmp_path):
    (file := tmp_path / "a.notice").write_bytes(b"kept")
    with pytest.raises(scfe.InputError, match=r"\.html"):
        scfe.write_viewer(file)
    assert file.read_bytes() == b"kept"
