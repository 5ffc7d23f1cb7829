"""Tables in SQLite and in a real PostgreSQL, and IDs of several columns."""

import datetime
from decimal import Decimal

import pandas as pd
import pytest
import sqlalchemy as sql
from hypothesis import given, settings
from hypothesis import strategies as st

from scfe_core import limits
from scfe_core.config.sections.data_and_columns import ColumnRule, DataSource
from scfe_core.errors import InputError
from scfe_core.tables.loading import load_known, load_table, read_people
from tests.support.postgres import PASSWORD, postgres

FRAME = pd.DataFrame(
    {
        "Number": range(60),
        "branch": ["north", "o'brien/2", "south"] * 20,
        "income": [None, *(Decimal(1000 + 7 * at) / 1000 for at in range(59))],
        "joined": [datetime.date(2020, 1 + at % 12, 1 + at % 5) for at in range(60)],
        "plan": ["basic", "plus"] * 30,
    }
)


@pytest.fixture(scope="module", params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def database(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("database")
    (folder / "password").write_text(PASSWORD + "\n")

    def filled(url, **login):
        engine = sql.create_engine(sql.make_url(url).set(password=PASSWORD if login else None))
        FRAME.to_sql(
            "people", engine, index=False, dtype={"income": sql.Numeric(8, 3, asdecimal=bool(login))}
        )
        engine.dispose()
        return lambda **more: DataSource(**{"url": url, "id": "number", "table": "people"} | login | more)

    if request.param == "sqlite":
        yield filled(f"sqlite:///{folder / 'people.db'}")
    else:
        with postgres() as url:
            yield filled(url, password_file=folder / "password")


@pytest.mark.parametrize("id", ["number", ("branch", "number")])
def test_a_database_reads_as_its_csv_does(database, tmp_path, id):
    FRAME.to_csv(tmp_path / "people.csv", index=False)
    from_file = load_table(DataSource(path=tmp_path / "people.csv", id=id, decimal="."), {}).table
    assert load_table(database(id=id), {}).table.digest() == from_file.digest()
    assert ("branch" in from_file.names) == (id == "number")


def test_a_query_selects_a_part_and_a_look_up_searches_the_whole(database, monkeypatch):
    source = database(query="""select * from people where "Number" < 40 and plan <> ':x%' -- old ones;""")
    known = load_table(source, {}).table
    monkeypatch.setattr(limits, "MAX_ROWS", 50)
    with pytest.raises(InputError, match="more than the limit"):
        load_table(source.whole, {})
    found = load_known(source.whole, known.fields, people=["59", "1"])
    assert len(known.ids) == 40
    assert found.cells_of(found.row_of["1"]) == known.cells_of(known.row_of["1"])
    assert found.cells_of(found.row_of["59"])["income"] == 1.406


def test_an_id_is_only_ever_a_value(database):
    odd = ["1 or 1=1", "'; drop table people; --", "007", "9" * 30, str(2**40), "%", "7"]
    assert read_people(database(), odd)[1] == ("7",)
    keys = ["o'brien%2F2/4", "o'brien/2/4", "north/4", "north' or ''='/3", "south"]
    assert read_people(database(id=("branch", "number")), keys)[1] == ("o'brien%2F2/4",)


def test_faults_are_named_without_the_password(database, tmp_path):
    with pytest.raises(InputError, match="absent"):
        load_table(database(table="absent"), {})
    with pytest.raises(InputError, match="not set"):
        load_table(database(password_env="SCFE_NO_SUCH_VARIABLE", password_file=None), {})
    if database().password:
        (tmp_path / "wrong").write_text("a-wrong-one")
        with pytest.raises(InputError, match="authentication") as error:
            load_table(database(password_file=tmp_path / "wrong"), {})
        assert "a-wrong-one" not in str(error.value)


def test_a_number_in_a_text_is_read_alike_alone_and_among_others(tmp_path):
    url = f"sqlite:///{tmp_path / 'people.db'}"
    pd.DataFrame({"id": range(40), "debt": ["1.234", *(f"{at},5" for at in range(39))]}).to_sql(
        "t", url, index=False
    )
    rules = {"debt": ColumnRule(type="number")}
    with pytest.raises(InputError, match="not a number"):
        load_table(DataSource(url=url, table="t", id="id"), rules)
    source = DataSource(url=url, table="t", id="id", decimal=",")
    whole = load_table(source, rules).table
    assert whole.values[0] == load_known(source, whole.fields, people=["0"]).values[0] == 1234


def test_a_missing_sqlite_file_is_not_made(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        load_table(DataSource(url=f"sqlite:///{tmp_path / 'none.db'}", table="people", id="id"), {})
    assert not list(tmp_path.iterdir())


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(*[st.text("a/%25F", min_size=1, max_size=4)] * 2), unique=True))
def test_keys_of_several_columns_never_collide(pairs):
    source = DataSource(path="people.csv", id=("a", "b"))
    keys = list(map(source.key_of, pairs))
    assert [tuple(source.parts_of(key)) for key in keys] == pairs
    assert list(map(source.canonical_id, keys)) == keys
