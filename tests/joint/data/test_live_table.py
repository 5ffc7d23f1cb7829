"""A row is read at serving as it was at training, or that one person gets no answer."""

import os
import shutil
import sqlite3
import threading
import time
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from scfe_core.config.sections.data_and_columns import ColumnRule, DataSource, Discover
from scfe_core.errors import InputError, OutageError
from scfe_core.structure.detection.categorical_codes import codes_as_categories
from scfe_core.structure.schema_fitting import fit_structure
from scfe_core.tables.loading import load_table
from scfe_core.tables.table import Table
from scfe_joint.data.live_table import LiveTable
from scfe_joint.model.storage.table_change_detection import stamp_of
from tests.support.structure import CASES
from tests.support.tables import write_columns

GERMAN = {"decimal": ",", "missing": ["-999"], "date_format": "%d.%m.%Y", "target": "y"}


class Party:
    """What a live table needs of a party and its model, without the training."""

    def __init__(self, path=None, *, rules=None, relations=(), is_released=False, shared=None, **settings):
        self.path, self._writes = path, 0
        if path:
            self.write(path.read_bytes())
        source = DataSource(path=path, **{"id": "id", **settings})
        rules = {name: ColumnRule(**rule) for name, rule in (rules or {}).items()}
        table = codes_as_categories(load_table(source, rules).table, rules, (), may_find=True)[0]
        table = table.take(range(shared or len(table.ids)))
        schema = fit_structure(table, rules, relations, Discover())[0]
        table = schema.adopt(table)
        if is_released:
            fields = tuple(field.model_copy(update={"notation": None}) for field in table.fields)
            table = Table(table.ids, fields, table.values)
        rows, stamp = SimpleNamespace(table=table), stamp_of(source)
        self.model = SimpleNamespace(id="m", revision=0, people=table, rows=rows, schema=schema, stamp=stamp)
        self.stored, self.live = table, LiveTable(SimpleNamespace(data=source, columns=rules))

    def write(self, content):
        """Dated in the past, so that nobody waits for the writer."""
        self.path.write_bytes(content if isinstance(content, bytes) else content.encode())
        self._writes += 1
        os.utime(self.path, (self._writes, self._writes))

    def edit(self, old, new):
        assert old in self.path.read_text()
        self.write(self.path.read_text().replace(old, new))

    def read(self, people, given=None):
        return self.live.read(self.model, people, given)

    def row(self, person, **values):
        """The person's cells, or why they cannot be read."""
        table, unreadable = self.read([person], {person: values} if values else None)
        return unreadable.get(person) or table.cells_of(0)

    def stored_row(self, person):
        return self.stored.cells_of(self.stored.row_of[person])


def case(name, folder):
    return shutil.copy(CASES / name, folder / name)


def database(folder, **columns):
    with sqlite3.connect(folder / "people.db") as connection:
        ids = [f"p{row}" for row in range(len(next(iter(columns.values()))))]
        pd.DataFrame({"id": ids, **columns}).to_sql("people", connection, index=False)
    return connection, {"url": f"sqlite:///{folder}/people.db", "table": "people"}


@pytest.fixture
def serving(tmp_path):
    return Party(case("serving-alice.csv", tmp_path), **GERMAN)


@pytest.mark.parametrize("is_released", [False, True])
@pytest.mark.parametrize("settings", [GERMAN, {"missing": ["-999"], "target": "y"}])
def test_everyones_own_cells_given_as_values_are_their_stored_row(tmp_path, settings, is_released):
    party = Party(case("serving-alice.csv", tmp_path), is_released=is_released, **settings)
    given = pd.read_csv(party.path, sep=";", dtype=str, index_col="id").drop(columns="y").to_dict("index")
    for rows in (party.read(list(given), given), party.read(list(given))):
        assert not rows.unreadable
        np.testing.assert_equal(rows.table.values, party.stored.values)
    assert party.row("p275", debt="1.740")["debt"] == 1740
    assert party.row("p275", since="03.04.2019")["since"] == "2019-04-03"


@pytest.mark.parametrize(
    ("column", "value", "read"),
    [
        ("months", "-999", None),
        ("months", -999, None),
        ("months", None, None),
        ("since", "2019-04-03", "2019-04-03"),
        ("owner", True, "yes"),
        ("owner", False, "no"),
        ("owner", " YES", "yes"),
        ("job", "navy", "navy"),
        ("income", 1740, 1740),
        ("income", "1740,25", 1740.25),
        ("income", "1740.25", 1740.25),
        ("income", 1.741, 1.741),
    ],
)
def test_a_given_value_is_read_in_the_notation_of_training(serving, column, value, read):
    table, _ = serving.read(["p42"], {"p42": {column: value}})
    at = table.position(column)
    assert (table.values[0, at] if column == "income" else table.cells_of(0)[column]) == read


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("income", ""),
        ("income", "3670%"),
        ("income", "many"),
        ("income", True),
        ("income", float("inf")),
        ("debt", "1,740"),
        ("job", "temporary"),
        ("job", "NA"),
        ("owner", "NA"),
        ("since", "04/25/2019"),
        ("since", "03.04.19"),
    ],
)
def test_a_kind_of_value_that_training_never_saw_stops_that_person_alone(serving, caplog, column, value):
    table, unreadable = serving.read(["p1", "p95", "p2"], {"p95": {column: value}, "p2": {"debt": 5}})
    assert table.ids == ("p1", "p2")
    assert list(unreadable) == ["p95"]
    for text in (unreadable["p95"], caplog.text):
        assert f"`{column}`" in text
        assert "p95" not in text
        assert not value or str(value) not in text


def test_a_given_value_mends_a_cell_and_a_stranger_needs_every_column(serving):
    serving.edit("p95;1.200,00", "p95;tbc")
    assert "`income`" in serving.row("p95")
    assert serving.row("p95", income="1.200") == serving.stored_row("p95")
    assert "no value for `income`, `owner`" in serving.row("new", debt=1)
    with pytest.raises(InputError, match="`score`, which is no column"):
        serving.row("p1", score=1)
    serving.path.unlink()
    assert serving.row("new", **serving.stored_row("p1")) == serving.stored_row("p1")


def test_a_label_of_people_whom_the_peer_lacks_is_new(tmp_path):
    party = Party(write_columns(tmp_path, plan=["a", "b"] * 20 + ["rare"] + ["c"] * 9), shared=41)
    assert party.row("p40") == {"plan": "rare"}
    assert "not seen in training" in party.row("p45")


def test_a_fraction_is_not_taken_for_a_percentage(tmp_path):
    party = Party(write_columns(tmp_path, rate=[f"{n / 2}%" for n in range(40)]))
    assert [party.row("p9", rate=own)["rate"] for own in ("12.5%", 12.5, "0.5%", 0)] == [12.5, 12.5, 0.5, 0]
    assert "the unit" in party.row("p9", rate=0.125)


def test_numbers_that_name_categories_keep_their_notation(tmp_path):
    party = Party(write_columns(tmp_path, branch=["1,000", "2,500", "70"] * 20), decimal=".")
    assert party.stored.fields[0].kind == "category"
    assert [party.row(person)["branch"] for person in ("p0", "p1", "p2")] == ["1000", "2500", "70"]


@pytest.mark.parametrize("is_released", [False, True])
def test_one_row_of_a_database_is_read_as_the_whole_was(tmp_path, is_released):
    dates = [f"{day:02d}/04/2020" for day in range(1, 29)]
    connection, source = database(
        tmp_path, score=range(600, 684, 3), kg=[f"{n} kg" for n in range(50, 78)], since=dates
    )
    party = Party(
        is_released=is_released, rules={"score": {"type": "integer"}, "kg": {"type": "integer"}}, **source
    )
    assert [party.row(person) for person in party.stored.ids] == list(map(party.stored_row, party.stored.ids))
    with connection:
        connection.executescript(
            "UPDATE people SET score = NULL WHERE id = 'p1'; UPDATE people SET kg = '150 lb' WHERE id = 'p2';"
            "INSERT INTO people SELECT * FROM people WHERE id = 'p3';"
            "UPDATE people SET id = NULL WHERE id = 'p4';"
            "UPDATE people SET score = 1 WHERE id = 'p5'"
        )
    assert "`score`" in party.row("p1")
    assert "`kg`" in party.row("p2")
    assert "more than one row" in party.row("p3")
    assert party.read(["p0", "p1", "p2", "p3", "p4", "p5"]).table.ids == ("p0", "p5")
    assert party.live.ids(party.model) == set(party.stored.ids) - {"p4"}
    assert party.live.outdated(party.model, party.stored.ids) == {"p1", "p2", "p3", "p4", "p5"}


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        ("p95;1.200,00;210;no;staff;109;13.06.2019;default\np95;1.200,00;", "more than one row"),
        ("p95;#DIV/0!;", "`income`"),
        ("p95;1.200;00;", "too many cells"),
        (";1.200,00;", None),
        ("1,2E+15;1.200,00;", None),
    ],
)
def test_one_faulty_row_of_a_file_affects_nobody_else(serving, new, cause):
    serving.edit("p95;1.200,00;", new)
    table, unreadable = serving.read(serving.stored.ids)
    np.testing.assert_equal(table.values, serving.stored.without({"p95"}).values)
    assert cause in unreadable["p95"] if cause else not unreadable
    assert serving.live.outdated(serving.model, serving.stored.ids) == {"p95"}
    assert serving.live.objection(serving.model) is None


def test_a_file_in_another_locale_gives_no_wrong_row(tmp_path):
    days, amounts = pd.date_range("2020-01-01", periods=120), np.arange(120) ** 2 + 500
    path = write_columns(
        tmp_path, on=days.strftime("%d/%m/%Y"), sum=[f"{n:,}" for n in amounts], rate=amounts / 4
    )
    party = Party(path)
    original = path.read_text()
    for old, new in zip(days.strftime("%d/%m/%Y"), days.strftime("%m/%d/%Y!"), strict=True):
        original = original.replace(f'"{old}"', f'"{new}"')
    regrouped = pd.read_csv(path, dtype=str).assign(sum=[f"{n:,}".replace(",", ".") for n in amounts])
    for text in (original.replace("!", ""), regrouped.to_csv(index=False)):
        party.write(text)
        table, unreadable = party.read(party.stored.ids)
        assert unreadable
        np.testing.assert_equal(table.values, party.stored.without(unreadable).values)


def test_a_file_that_is_cut_off_is_not_read_as_it_stands(tmp_path):
    party = Party(case("serving-bob.csv", tmp_path))
    whole = party.path.read_text()
    party.write(whole[: whole.index("p101;") - 2])
    with pytest.raises(OutageError, match="half-written"):
        party.row("p100")
    party.write(whole[:-2])
    assert "cut off" in party.row("p299")
    assert party.row("p298") == party.stored_row("p298")
    party.write(whole[:-1])
    assert party.row("p299") == party.stored_row("p299")


def test_a_file_is_read_only_after_its_writer_has_finished(tmp_path):
    party = Party(case("serving-bob.csv", tmp_path))
    lines = party.path.read_text().splitlines(keepends=True)
    with party.path.open("w", buffering=1) as file:
        file.write("".join(lines[:50]))
        writer = threading.Thread(target=lambda: (time.sleep(0.05), file.write("".join(lines[50:]))))
        writer.start()
        assert party.row("p299") == party.stored_row("p299")
        writer.join()


def test_only_a_changed_row_is_out_of_date(serving):
    serving.edit(
        "p95;1.200,00;210;no;staff;109;13.06.2019;default", "p95;1200;210;NO;staff;109;2019-06-13;repaid"
    )
    serving.edit("p16;3.030,00", "p16;3.031,00")
    assert serving.live.outdated(serving.model, serving.stored.ids) == {"p16"}
    serving.edit("income", "salary")
    assert serving.live.outdated(serving.model, ["p1", "p16", "nobody"]) == {"p1", "p16"}
    serving.path.unlink()
    assert serving.live.outdated(serving.model, ["p1", "p16"]) == {"p16"}


def test_derived_columns_follow_the_given_values(tmp_path):
    party = Party(case("ratio.csv", tmp_path), target="y")
    stored = party.stored_row("p0")
    assert party.row("p0", debt=600) == stored | {"debt": 600, "dti": 20.0}
    assert party.row("p0", debt=600, dti=20) == party.row("p0", debt=600)
    assert party.row("p0", debt=330) == stored
    assert party.row("new", **{name: own for name, own in stored.items() if name != "dti"}) == stored
    assert "break a relation with `income`, `debt`" in party.row("p0", dti=20)
    assert "`dti`" in party.row("p0", income=0)


def test_chains_flags_and_pairs_follow_too(tmp_path):
    rng = np.random.default_rng(0)
    a, b, home, city = (rng.integers(0, high, 200) for high in (90, 70, 3, 4))
    home[0] = city[0] = 0
    flags = {name: 1 * (home == at) for at, name in enumerate(("rents", "owns", "lodges"))}
    places = {"city": [f"c{own}" for own in city], "land": [f"l{own // 2}" for own in city]}
    path = write_columns(tmp_path, a=a, b=b, total=a + b, half=(a + b) / 2, **flags, **places)
    relations = ["half = total / 2", "total = a + b", "rents + owns + lodges = 1", "city ~ land"]
    party = Party(path, relations=relations)
    stored = party.stored_row("p0")
    changes = {"a": 1, "b": 4, "total": 5, "half": 2.5, "owns": "1", "rents": "0", "city": "c3", "land": "l1"}
    assert party.row("p0", a=1, b=4, owns=True, city="c3") == stored | changes
    assert "`owns`, `lodges`" in party.row("p0", rents=0)
