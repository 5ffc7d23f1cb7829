"""Whoever is read from a database as a whole is also found in it alone."""

import sqlite3

import pytest

from scfe_core.config.sections.data_and_columns import DataSource
from scfe_core.errors import InputError, OutageError
from scfe_core.sql_connections import make_engine
from scfe_core.tables.loading import read_people
from scfe_core.tables.readers.file_or_database import read_source
from scfe_core.tables.readers.sql import id_lookup, table_reader
from tests.support.postgres import PASSWORD, postgres


def in_sqlite(path, ids, declared="", **settings):
    with sqlite3.connect(path) as database:
        database.execute(f"create table people (id {declared}, score)")
        database.executemany("insert into people values (?, ?)", zip(ids, range(len(ids)), strict=True))
    database.close()
    return DataSource(url=f"sqlite:///{path}", table="people", id="id", **settings)


@pytest.fixture(scope="module")
def in_postgres(tmp_path_factory):
    (password := tmp_path_factory.mktemp("postgres") / "password").write_text(PASSWORD)
    with postgres() as url:
        engine = make_engine(url, PASSWORD, key="url")

        def run(script, **settings):
            with engine.begin() as database:
                database.exec_driver_sql(f"drop table if exists people; {script}")
            return DataSource(**{"url": url, "password_file": password, "table": "people"} | settings)

        run("create extension citext; create type branch as enum ('North', 'south')", id="id")
        run.engine = engine
        yield run
        engine.dispose()


def assert_each_is_found(source, expected):
    grid, ids = read_people(source)
    assert (sorted(ids), grid.warnings) == (sorted(expected), ())
    for person in ids:
        assert read_people(source, [person, "nobody", "x/y", "west/1"])[1] == (person,)
    assert read_people(source, ["nobody"])[1] == ()


@pytest.mark.parametrize(
    ("declared", "stored", "settings", "expected"),
    [
        ("text", ["p0 ", "p1", " p  2", "\uff503"], {}, ["p0", "p1", "p 2", "p3"]),
        ("text", ["1000.0", "1001"], {}, ["1000", "1001"]),
        ("real", [1000.0, 1001.5], {}, ["1000", "1001.5"]),
        ("", [7, "A1", "8"], {}, ["7", "A1", "8"]),
        ("text", ["ÉMILE", "Ann", "Öz "], {"id_case": "lower"}, ["émile", "ann", "öz"]),
    ],
)
def test_sqlite_spellings(tmp_path, declared, stored, settings, expected):
    assert_each_is_found(in_sqlite(tmp_path / "a.db", stored, declared, **settings), expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("columns", "rows", "settings", "expected"),
    [
        ("id text", "('p0 '), ('1000.0')", {}, ["p0", "1000"]),
        ("id char(6)", "('p0'), ('p1')", {}, ["p0", "p1"]),
        ("id numeric(8, 2)", "(1000), (7.5)", {}, ["1000", "7.5"]),
        ("id uuid", f"('{'a' * 32}')", {}, ["aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa"]),
        ("id citext", "('Ann'), ('bo')", {}, ["Ann", "bo"]),
        ("id citext", "('Ann'), ('ÉMILE')", {"id_case": "lower"}, ["ann", "émile"]),
        ("id text", "('Ann'), ('ÉMILE')", {"id_case": "lower"}, ["ann", "émile"]),
        ("a branch, b int", "('North', 1), ('south', 1)", {"id": ("a", "b")}, ["North/1", "south/1"]),
        ("a branch, b int", "('North', 1)", {"id": ("a", "b"), "id_case": "lower"}, ["north/1"]),
        ("a int, b timestamp", "(1, '2020-01-31 10:30')", {"id": ("a", "b")}, ["1/2020-01-31"]),
        ("a int, b timestamptz", "(1, '2020-01-31 23:30-02')", {"id": ("a", "b")}, ["1/2020-02-01"]),
    ],
)
def test_postgres_types(in_postgres, columns, rows, settings, expected):
    script = f"create table people ({columns}, score int); insert into people values {rows}"
    assert_each_is_found(in_postgres(script, **{"id": "id"} | settings), expected)


def test_two_spellings_of_one_id_are_both_returned(tmp_path):
    source = in_sqlite(tmp_path / "a.db", ["p1", "p1 ", "p2", None], "text")
    assert sorted(read_source(source, ["p1"]).columns[0].to_pylist()) == ["p1", "p1 "]


def test_a_look_up_that_cannot_work_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(id_lookup, "MAX_ROWS", 2)
    source = in_sqlite(tmp_path / "a.db", ["p0 ", "p1", "p2"], "text")
    (warning,) = read_source(source).warnings
    assert "would not find 1 of the 3" in warning
    (warning,) = read_source(
        source.model_copy(update={"table": "x", "query": "select * from people"})
    ).warnings
    assert "no such table" in warning


def test_a_replaced_sqlite_file_is_read_anew_and_a_removed_one_is_not_made(tmp_path):
    source = in_sqlite(tmp_path / "a.db", ["old"])
    assert read_people(source, ["old", "new"])[1] == read_people(source)[1] == ("old",)
    in_sqlite(tmp_path / "b.db", ["new "])
    (tmp_path / "b.db").replace(tmp_path / "a.db")
    assert read_people(source, ["old", "new"])[1] == read_people(source)[1] == ("new",)
    (tmp_path / "a.db").unlink()
    with pytest.raises(InputError, match="no such file"):
        read_people(source, ["new"])
    assert not list(tmp_path.iterdir())


def test_a_long_read_of_sqlite_blocks_no_writer(tmp_path, monkeypatch):
    source = in_sqlite(tmp_path / "a.db", list(range(5)))
    writer = sqlite3.connect(tmp_path / "a.db", timeout=0, isolation_level=None)

    def writing(cell, decimal):
        writer.execute("update people set score = score + 1")
        return str(cell)

    monkeypatch.setattr(table_reader, "_ROWS_AT_ONCE", 2)
    monkeypatch.setattr(table_reader, "database_text", writing)
    assert read_source(source).columns[1].to_pylist() == list("01234")
    writer.close()


def test_a_missing_table_is_no_outage(tmp_path):
    with pytest.raises(InputError, match="no such table") as error:
        read_people(in_sqlite(tmp_path / "a.db", [1]).model_copy(update={"table": "absent"}))
    assert not isinstance(error.value, OutageError)


@pytest.mark.slow
def test_a_locked_table_is_an_outage(in_postgres):
    source = in_postgres("create table people (id int); insert into people values (1)", id="id")
    with in_postgres.engine.begin() as writer:
        writer.exec_driver_sql("lock table people")
        with pytest.raises(OutageError, match="lock timeout"):
            read_people(source, ["1"])
    assert read_people(source, ["1"])[1] == ("1",)


@pytest.mark.slow
def test_dates_follow_no_sessions_zone_and_infinity_is_missing(in_postgres):
    source = in_postgres(
        "create table people (id int, seen timestamptz, until date); "
        "insert into people values (1, '2020-01-31 23:30Z', 'infinity'), (2, '-infinity', '2021-02-03')",
        id="id",
    )
    grid = read_source(source.model_copy(update={"url": source.url + "?options=-c timezone=Asia/Tokyo"}))
    assert [own.to_pylist() for own in grid.columns[1:]] == [["2020-01-31", ""], ["", "2021-02-03"]]


@pytest.mark.slow
def test_citext_is_searched_through_its_index(in_postgres):
    source = in_postgres(
        "create table people (id citext primary key); "
        "insert into people select 'P' || n from generate_series(1, 5000) n; analyze people",
        id="id",
        id_case="lower",
    )
    with in_postgres.engine.connect() as database:
        rows = table_reader._rows(source)
        search = id_lookup.IdSearch(database, source, rows, table_reader._describe(database, source)[1])
        query = search._filled.where(search._among([("p7",)])).compile(
            database, compile_kwargs={"render_postcompile": True}
        )
        assert "Index Cond: ((id IS NOT NULL) AND (id = 'p7'" in str(
            database.exec_driver_sql(f"explain {query}", query.params).all()
        ).replace("\\'", "'")
