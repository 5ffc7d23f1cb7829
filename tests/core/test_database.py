"""Engines: TLS, time-outs, and outages told from faults."""

import socket
import sqlite3

import pytest
import sqlalchemy as sql
from pydantic import ValidationError

from scfe_core.config.sections.data_and_columns import DataSource
from scfe_core.errors import InputError
from scfe_core.sql_connections import describe_failure, is_outage, make_engine
from tests.support.postgres import PASSWORD, postgres

ENDLESS = "with recursive n(i) as (select 1 union all select i + 1 from n) select count(*) from n"


def failure(engine, statement="select 1"):
    with pytest.raises(sql.exc.SQLAlchemyError) as error, engine.connect() as database:
        database.exec_driver_sql(statement)
    engine.dispose()
    return error.value


@pytest.fixture(scope="module")
def server():
    with postgres() as url:
        yield url


@pytest.mark.parametrize(
    ("rest", "mode"),
    [
        ("db.example.org/x", "verify-full"),
        ("/x?host=db.example.org", "verify-full"),
        ("localhost/x?hostaddr=192.0.2.1", "verify-full"),
        ("/x?service=bank", "verify-full"),
        ("db.example.org/x?sslmode=disable", "disable"),
        ("localhost/x", None),
        ("[::1]:5432/x", None),
        ("/x?host=/run/postgresql", None),
    ],
)
def test_a_remote_server_is_verified_unless_the_url_says_otherwise(rest, mode):
    assert make_engine(f"postgresql+psycopg://scfe@{rest}", key="url").url.query.get("sslmode") == mode


def test_another_remote_database_must_say_how_it_is_secured():
    with pytest.raises(InputError, match="TLS"):
        make_engine("mysql+pymysql://scfe@db.example.org/x", key="url")


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://scfe:hunter2@db/x",
        "postgresql://scfe@bank:hunter2@db/x",
        "postgresql://db/x?password=hunter2",
        "postgresql://db/x?sslpassword=hunter2",
        "postgresql://db/x?pass%77ord=hunter2",
        "mysql://db/x?passwd=hunter2",
        "mssql+pyodbc:///?odbc_connect=UID%3Dscfe%3BPWD%3Dhunter2",
    ],
)
def test_a_password_in_the_url_is_refused_and_not_repeated(url):
    with pytest.raises(ValidationError, match="password_env") as error:
        DataSource(url=url, table="people", id="id")
    assert "hunter2" not in str(error.value)


def test_sqlite_gives_up_on_a_lock_and_on_a_long_statement(tmp_path):
    engine = make_engine(f"sqlite:///{tmp_path / 'a.db'}", key="url", lock_seconds=0.05, run_seconds=0.05)
    assert not is_outage(failure(engine, "select * from absent"))
    assert is_outage(slow := failure(engine, ENDLESS))
    assert "time limit" in describe_failure(slow)
    writer = sqlite3.connect(tmp_path / "a.db")
    writer.executescript("create table t(a); begin exclusive")
    assert is_outage(failure(engine, "select * from t"))
    writer.close()


def test_a_silent_server_is_an_outage():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql+psycopg://scfe@127.0.0.1:{silent.getsockname()[1]}/x"
        assert make_engine(url, key="url").url.query["connect_timeout"] == "5"
        assert is_outage(failure(make_engine(url + "?connect_timeout=2", key="url")))


@pytest.mark.slow
def test_postgres_gives_up_on_a_lock_and_on_a_long_statement(server):
    engine = make_engine(server, PASSWORD, key="url", lock_seconds=0.1, run_seconds=0.5)
    assert is_outage(failure(engine, "select pg_sleep(60)"))
    with (other := make_engine(server, PASSWORD, key="url")).connect() as writer:
        writer.exec_driver_sql("create table t(a int)")
        writer.commit()
        writer.exec_driver_sql("lock table t")
        assert is_outage(locked := failure(engine, "select * from t"))
        assert "lock timeout" in describe_failure(locked)
    other.dispose()
    patient = make_engine(server + "?options=-c statement_timeout=7s", PASSWORD, key="url")
    readers = [patient.connect() for _ in range(20)]
    assert {own.exec_driver_sql("show statement_timeout").scalar() for own in readers} == {"7s"}
    for own in readers:
        own.close()
    patient.dispose()


@pytest.mark.slow
def test_a_wrong_setting_is_no_outage(server):
    for url, password in (
        (server, "wrong"),
        (server, None),
        (server.replace("scfe@", "nobody@"), PASSWORD),
        (server + "_absent", PASSWORD),
        (server + "?sslmode=verify-full", PASSWORD),
    ):
        assert not is_outage(failure(make_engine(url, password, key="url")))
    assert not is_outage(failure(make_engine(server, PASSWORD, key="url"), "select * from absent"))
