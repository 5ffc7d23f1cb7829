import csv
import stat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scfe_core.config.loading import load_config, read_yaml
from scfe_core.config.node_configs import AliceConfig, BobConfig
from scfe_core.config.sections.study_and_policy import Policy, Study
from scfe_core.errors import InputError, StateError
from scfe_core.setup import create_party
from scfe_core.setup.init.config_writer import Commented, config_text
from scfe_core.tables.loading import load_table
from scfe_core.tables.parsing.protected_columns import is_protected
from scfe_core.wire.keys_and_certificates import read_card
from scfe_joint.data.own_table import fit_own_schema, read_own_table
from tests.support.rehearsals import people
from tests.support.structure import CASES

ADDRESS = "bob.example.org:7001"


def init_bob(run, tmp_path, *options, data="table.csv"):
    folder = tmp_path / "new" / "node"
    run("bob", "init", folder, "--data", tmp_path / data, "--id", "id", "--address", ADDRESS, *options)
    return load_config(folder / "bob.yaml", BobConfig)


@pytest.fixture
def table(tmp_path):
    people(60).to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


def test_new_labels_are_proposed_where_many_are_rare(run, tmp_path):
    jobs, plans = ["clerk"] * 54 + [f"job {n}" for n in range(6)], ["a", "b"] * 29 + ["c", "d"]
    people(60).assign(job=jobs, plan=plans).to_csv(tmp_path / "table.csv", index=False)
    columns = init_bob(run, tmp_path).columns
    assert [name for name, rule in columns.items() if rule.allow_new_labels] == ["job"]


def test_a_column_that_gives_the_outcome_away_is_ignored(run, tmp_path):
    run("alice", "init", tmp_path, "--data", CASES / "leak.csv", "--id", "id", "--target", "y")
    assert load_config(tmp_path / "alice.yaml", AliceConfig).columns["recovered"].type == "ignore"
    assert "it gives the outcome away" in (tmp_path / "alice.yaml").read_text()


def test_config_lists_every_column_and_reads_the_table_as_inferred(run, tmp_path):
    frame = people(60).assign(Sex=["f", "m"] * 30, email=[f"p{n}@example.org" for n in range(60)], site="x")
    frame.to_csv(tmp_path / "table.csv", index=False)
    output = run(
        "alice", "init", tmp_path, "--data", tmp_path / "table.csv", "--id", "id", "--target", "score"
    )

    config = load_config(tmp_path / "alice.yaml", AliceConfig)
    assert {name: rule.type for name, rule in config.columns.items()} == {
        "age": "integer",
        "rooms": "integer",
        "plan": "category",
        "joined": "date",
        "income": "number",
        "region": "category",
        "visits": "integer",
        "score": "number",
        "Sex": "ignore",
        "email": "ignore",
        "site": "ignore",
    }
    assert not any("change" in rule.model_fields_set for rule in config.columns.values())
    assert "give each `change: increase`" in " ".join(output.split())
    assert read_own_table(config).table.digest() == load_table(config.data, {}).table.digest()
    assert config.study == Study()
    assert read_yaml(tmp_path / "alice.yaml")["data"]["path"] == "table.csv"
    assert stat.S_IMODE(config.key.stat().st_mode) == 0o600
    assert read_card(config.certificate, "alice").fingerprint in output
    assert "scfe-alice trust" in output


def test_the_options_give_all_that_a_first_notice_needs(run, tmp_path, table):
    letter = ["--letter-name", "Smith & Co: Loans", "--letter-contact", "#5, desk@example.org"]
    his = init_bob(run, tmp_path, *letter)
    options = ["--data", table, "--id", "id", "--target", "score"]
    output = run("alice", "init", tmp_path, *options, *letter, "--decision", "175..", "--unmet", "No")
    hers = load_config(tmp_path / "alice.yaml", AliceConfig)
    assert {(own.letter.name, own.letter.contact) for own in (hers, his)} == {(letter[1], letter[3])}
    assert hers.decision.model_dump() == {"goal": "175..", "met": "Approved", "unmet": "No"}
    assert "Fill in" not in output
    output = " ".join(run("alice", "init", tmp_path / "bare", *options).split())
    assert "Fill in `letter`" in output and "Fill in `decision`" in output


@pytest.mark.parametrize("goal", ["approved", "+10%.."])
def test_check_names_a_decision_that_cannot_be_made_before_any_training(parties, goal):
    parties.edit("alice", decision={"goal": goal, "met": "Approved", "unmet": "Declined"})
    status, found = parties.check("alice", "--offline")
    assert status == 2 and [own.split(":")[0] for own in found["problem"]] == ["decision"]


def test_init_and_prepare_refuse_a_decision_that_does_not_fit_the_outcome(run, parties, tmp_path, table):
    options = ["--data", table, "--id", "id", "--target", "score", "--decision", "approved:0.7.."]
    with pytest.raises(InputError, match=r"`decision\.goal`"):
        run("alice", "init", tmp_path / "typo", *options)
    assert not (tmp_path / "typo").exists()
    parties.edit("alice", decision={"goal": "approved", "met": "Approved", "unmet": "Declined"})
    with pytest.raises(InputError, match=r"`decision\.goal`"):
        run("alice", "prepare", parties.config("alice"))


def test_init_says_what_it_found(run, tmp_path):
    output = run(
        "bob", "init", tmp_path, "--data", CASES / "loans.csv", "--id", "id", "--address", "host:7001"
    )
    assert "Found relations: " in output and "Found numbers that name categories in" in output


def test_card_holds_the_address_and_config_the_default_policy(run, tmp_path, table):
    config = init_bob(run, tmp_path, "--listen", "[::]:7101")
    assert (read_card(config.certificate).address, config.listen) == (ADDRESS, "[::]:7101")
    assert config.policy == Policy()


def test_hostile_column_names_load_as_they_are(run, tmp_path):
    names = [
        "<<",
        "null",
        "no",
        "007",
        "a: b",
        "# x",
        "{y}",
        'it\'s "q"',
        "back\\slash",
        "*star",
        "- dash",
        "%",
    ]
    names += [
        "two\nlines",
        "bell\x07\x7f\x9b",
        "\u202eflip",
        "\uffff",
        "\U0001f600" * 200,
        "a=b",
        "reveal: values",
    ]
    with (tmp_path / "table.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["id", *names], *([f"p{n}", *[n % 7] * len(names)] for n in range(40))])
    config = init_bob(run, tmp_path, "--type", "a=b=category")

    loaded = read_own_table(config)
    assert loaded.table.names == [name.replace("\n", " ") for name in names]
    assert len(config.columns) == len(names)
    assert config.columns["a=b"].type == "category"


@settings(derandomize=True, max_examples=100, deadline=None)
@given(text=st.text(st.characters(), max_size=20))
def test_any_text_survives_quoting(tmp_path_factory, text):
    file = tmp_path_factory.getbasetemp() / "quoted.yaml"
    file.write_text(config_text({text: Commented(text, text, (text,)), "_": {text: {text: [text]}}}), "utf-8")
    assert read_yaml(file) == {text: text, "_": {text: {text: [text]}}}


def test_options_read_an_awkward_file(run, tmp_path):
    rows = [
        f"p{n}\t1.{n:03d}\t{'-9' if n == 3 else n % 9}\t{n % 12 + 1:02d}/02/2020\tcaf\xe9{n % 2}"
        for n in range(40)
    ]
    (tmp_path / "table.csv").write_text("\n".join(rows), "cp1252")
    config = init_bob(
        run,
        tmp_path,
        *("--separator", "tab", "--decimal", ",", "--encoding", "cp1252", "--missing", "-9"),
        *(
            "--names",
            'id,"pay, net",visits,since,shop',
            "--date-format",
            "%d/%m/%Y",
            "--type",
            "pay, net=number",
        ),
    )
    row = read_own_table(config).table.to_frame().loc["p3"]
    assert (row["pay, net"], row["since"], row["shop"]) == (1003, "2020-02-04", "caf\xe91")
    assert row.isna()["visits"]


def test_options_choose_a_sheet_and_its_header(run, tmp_path):
    people(40).to_excel(tmp_path / "book.xlsx", sheet_name="2024 Q1", startrow=2, index=False)
    config = init_bob(run, tmp_path, "--sheet", "2024 Q1", "--header-line", "3", data="book.xlsx")
    assert (config.data.sheet, config.data.header_line) == ("2024 Q1", 3)
    assert len(read_own_table(config).table.ids) == 40


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--id", "idd"], "did you mean `id`"),
        (["--data", "absent.csv"], "cannot read"),
        (["--data", "~$absent.xlsx"], "cannot read"),
        (["--address", "bob.example.org"], "HOST:PORT"),
        (["--address", "https://bob.example.org:7001"], "not a host"),
        (["--address", "b\xfccher.example:7001"], "ASCII"),
        (["--address", "0.0.0.0:7001"], "--listen"),
        (["--listen", "7001"], "--listen"),
        (["--header-line", "0", "--encoding", "utf-9"], "(?s)--encoding.*--header-line"),
        (["--separator", ";"], "--separator"),
        (["--names", ""], "--names"),
        (["--type", "plan=number"], "--type COL=ignore"),
        (["--type", "plan"], "COL=TYPE"),
        (["--matched-ids", "absent.txt"], "cannot read"),
    ],
)
def test_bad_input_leaves_nothing(run, tmp_path, table, options, message):
    with pytest.raises(InputError, match=message):
        init_bob(run, tmp_path, *options)
    assert list(tmp_path.iterdir()) == [table]


def test_a_failed_write_leaves_nothing(run, tmp_path, table, monkeypatch):
    def full(*_):
        raise StateError("no space")

    monkeypatch.setattr(create_party, "write_atomically", full)
    with pytest.raises(StateError):
        init_bob(run, tmp_path)
    assert list(tmp_path.iterdir()) == [table]


@pytest.mark.parametrize("name", ["helper.key", "helper.card", "helper.yaml"])
def test_nothing_is_overwritten(run, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="never overwritten"):
        run("helper", "init", tmp_path, "--address", ADDRESS)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {name: "mine"}


def test_may_declares_a_column(run, tmp_path, table):
    columns = init_bob(run, tmp_path, "--may", "Income=increase", "--may", "plan=any").columns
    declared = {name: rule.change for name, rule in columns.items() if rule.is_declared}
    assert declared == {"income": "increase", "plan": "any"}


@pytest.mark.parametrize(
    ("name", "labels", "expected"),
    [
        *((name, (), True) for name in ("SEX", "applicantRace", "native-country", "is_male", "Geschlecht")),
        ("q7", ("Female", "Male"), True),
        *((name, (), False) for name in ("Essex", "trace", "age", "birthweight")),
        ("room", ("single", "double"), False),
    ],
)
def test_protected_columns_are_told_by_whole_words_or_by_labels(name, labels, expected):
    assert is_protected(name, labels) == expected


def test_what_the_rows_show_is_written_with_comments_and_gives_the_same_model(run, tmp_path):
    config = init_bob(run, tmp_path, data=CASES / "loans.csv")
    text = (tmp_path / "new" / "node" / "bob.yaml").read_text()
    assert "total_income = salary + bonus" in config.relations and "were found in the rows" in text
    assert (config.columns["rooms"].step, config.columns["months_since_late"].codes) == (0.5, ("-7",))
    assert config.columns["region_code"].type == "category" and "# its numbers look like codes" in text
    bare = config.model_copy(update={"columns": {}, "relations": ()})
    told, found = (fit_own_schema(own, read_own_table(own).table) for own in (config, bare))
    assert told == found
