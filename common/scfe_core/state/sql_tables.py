"""The tables of a node's records database.

Erasure deletes a person's rows from every table that has a `person` column, which holds
`Records.pseudonym` of their ID and needs an index. The upkeep deletes rows whose `expires` has passed.
"""

import datetime

import sqlalchemy as sql
from sqlalchemy import Column, Index, Table


def timestamp(days_ago: float = 0) -> str:
    """The form of every time in the records. Its order as text is its order in time."""
    moment = datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=days_ago)
    return moment.isoformat(timespec="microseconds")


class Text(sql.TypeDecorator[str]):
    """Text that sorts by code point, and that both databases accept, whatever a peer has sent."""

    impl = sql.Text().with_variant(sql.Text(collation="C"), "postgresql")
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sql.Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd").encode(errors="replace").decode()


Number = sql.BigInteger().with_variant(sql.Integer, "sqlite")
Json = sql.JSON(none_as_null=True)
metadata = sql.MetaData()

node = Table(
    "node",  # it has one row
    metadata,
    Column("owner", Text, nullable=False),  # derived from the secret in the state folder
    Column("revision", Number, nullable=False),  # the number of transactions that have written
    Column("current", Text),
    Column("previous", Text),
)
ledger = Table(
    "ledger",
    metadata,
    Column("number", Number, primary_key=True),
    Column("time", Text, nullable=False, index=True),
    *(Column(name, Text, nullable=False) for name in ("peer", "action", "outcome")),
    *(Column(name, Text) for name in ("model", "request", "id", "detail")),
    Column("told", Json),
    Column("id_key", Text),  # see `Ledger.key_of`
    Index("ledger_by_id", "id_key", "time"),
)
_is_told = ledger.c.told.is_not(None)
Index("ledger_to_expire", ledger.c.time, sqlite_where=_is_told, postgresql_where=_is_told)
spending = Table(
    "spending",  # the ledger's charges by the hour, so that a budget need not count them one by one
    metadata,
    Column("action", Text, primary_key=True),
    Column("hour", Text, primary_key=True),
    Column("charges", Number, nullable=False),
    sqlite_with_rowid=False,
)
erasures = Table(
    "erasures",
    metadata,
    Column("pseudonym", Text, primary_key=True),
    # Such a row is of the ID in lower case, and comes into force if `id_case: lower` is set later.
    Column("is_lowered", sql.Boolean, primary_key=True),
    Column("revision", Number, nullable=False, index=True),
)
codes = Table(
    "codes",
    metadata,
    Column("person", Text, primary_key=True),
    Column("code", Text, nullable=False),
)
consents = Table(
    "consents",  # Bob's, until they are used, withdrawn or expired
    metadata,
    Column("digest", Text, primary_key=True),
    Column("id", Text, nullable=False),
    Column("person", Text, nullable=False, index=True),
    Column("expires", Text, nullable=False, index=True),
)
answers = Table(
    "answers",  # a party's share of an answer, until Alice has recorded the whole
    metadata,
    Column("name", Text, primary_key=True),
    Column("key", Text, index=True),  # Alice's: by which a retry finds it
    Column("person", Text, index=True),
    Column("content", sql.LargeBinary, nullable=False),
    Column("expires", Text, nullable=False, index=True),
)
replies = Table(
    "replies",  # what Alice's service answered under an idempotency key, with a row for each ID
    metadata,
    Column("key", Text, primary_key=True),
    Column("place", sql.Integer, primary_key=True),
    Column("question", Text),  # unknown for a reply that was migrated
    Column("person", Text, nullable=False, index=True),
    Column("line", Json, nullable=False),
    Column("expires", Text, nullable=False, index=True),
)
open_answers = Table(
    "open_answers",  # Bob's part of the explanations that earlier releases stored, until `retention_days`
    metadata,
    Column("request", Text, primary_key=True),
    Column("person", Text, nullable=False, index=True),
    Column("time", Text, nullable=False, index=True),
    Column("answer", Json, nullable=False),
)


def having(column: str) -> list[Table]:
    return [table for table in metadata.sorted_tables if column in table.c]


_FIXED = ("number", "time", "peer", "action", "outcome", "model", "request", "detail")
_NEW, _OLD = (", ".join(f"{row}.{name}" for name in _FIXED) for row in ("new", "old"))
_IS_ALTERED = f"({_NEW}) {{0}} ({_OLD}) OR " + " OR ".join(
    f"new.{name} IS NOT NULL AND CAST(new.{name} AS TEXT) {{0}} CAST(old.{name} AS TEXT)"
    for name in ("id", "told", "id_key")
)
_ABORT = "BEGIN SELECT RAISE(ABORT, 'append-only'); END"
APPEND_ONLY = {
    "sqlite": (
        f"CREATE TRIGGER no_delete BEFORE DELETE ON ledger {_ABORT}",
        f"CREATE TRIGGER only_blanks BEFORE UPDATE ON ledger WHEN {_IS_ALTERED.format('IS NOT')} {_ABORT}",
    ),
    "postgresql": (
        "CREATE OR REPLACE FUNCTION append_only() RETURNS trigger LANGUAGE plpgsql "
        "AS $$ BEGIN RAISE 'append-only'; END $$",
        "CREATE TRIGGER no_delete BEFORE DELETE OR TRUNCATE ON ledger EXECUTE FUNCTION append_only()",
        "CREATE TRIGGER only_blanks BEFORE UPDATE ON ledger FOR EACH ROW "
        f"WHEN ({_IS_ALTERED.format('IS DISTINCT FROM')}) EXECUTE FUNCTION append_only()",
    ),
}
"""By database: triggers that allow no change to a ledger entry but to blank its ID or what was told."""
