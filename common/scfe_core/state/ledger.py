"""The record of what a party released or refused. Budgets are counted from it.

An entry is on disk before anything is released, so a crash can overcount but never undercount. None is
ever removed, and only an ID or what was told can be blanked.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import sqlalchemy as sql
from pydantic import Field

from scfe_core.errors import StateError
from scfe_core.state.database.transactions import Database, in_batches
from scfe_core.state.sql_tables import ledger, spending
from scfe_core.state.sql_tables import timestamp as timestamp
from scfe_core.type_aliases import Record

Outcome = Literal["released", "refused", "charged", "repeated"]
"""`charged` spends the budget and releases no answer, and `repeated` releases one that was paid for."""

_PAID = ("released", "charged")
_HOUR = len("2025-01-31T09")
_PAGE = 2000


class Entry(Record):
    time: str = Field(default_factory=timestamp)
    peer: str
    """To whom: the role and the fingerprint of its card."""
    action: str
    outcome: Outcome = "released"
    model: str | None = None
    request: str | None = None
    id: str | None = None
    detail: str | None = None
    told: dict[str, Any] | None = None
    """Alice's: the prediction and the decision that she got, and the age of the rows."""


class Budget(Record):
    """At most `limit` released or charged entries with one of these actions in any `days` days."""

    actions: tuple[str, ...]
    limit: int
    days: float
    is_per_person: bool = False
    """Whether the limit applies to each person. It then counts only released entries."""


class Ledger:
    def __init__(self, records: Database) -> None:
        self.records = records

    def append(self, entries: Sequence[Entry], *budgets: Budget) -> bool:
        """Appends all the entries; or none, returning False, if they would exceed a budget.

        An entry about a person who has been erased is stored without the ID and what was told.
        """
        keys = {own.id: self.key_of(own.id) for own in entries if own.id is not None}
        with self.records.writing() as database:
            if not all(self._has_room(budget, entries) for budget in budgets):
                return False
            erased, blank = self.records.erased_among(keys), dict.fromkeys(("id", "told", "id_key"))
            rows = [
                vars(own) | (blank if own.id in erased else {"id_key": keys.get(own.id or "")})
                for own in entries
            ]
            if rows:
                database.execute(sql.insert(ledger), rows)
            charges = Counter((own.action, own.time[:_HOUR]) for own in entries if own.outcome in _PAID)
            for (action, hour), count in charges.items():
                row = sql.update(spending).where(spending.c.action == action, spending.c.hour == hour)
                if not database.execute(row.values(charges=spending.c.charges + count)).rowcount:
                    database.execute(sql.insert(spending).values(action=action, hour=hour, charges=count))
        return True

    def remaining(self, budget: Budget) -> int:
        """What is left of a budget. Only the period's first hour is counted entry by entry."""
        since = timestamp(budget.days)
        hours = sql.select(sql.func.coalesce(sql.func.sum(spending.c.charges), 0)).where(
            spending.c.action.in_(budget.actions), spending.c.hour > since[:_HOUR]
        )
        rest = sql.select(sql.func.count()).where(
            ledger.c.time > since,
            ledger.c.time < since[:_HOUR] + "~",
            ledger.c.action.in_(budget.actions),
            ledger.c.outcome.in_(_PAID),
        )
        with self.records.reading() as database:
            spent = database.execute(sql.select(hours.scalar_subquery(), rest.scalar_subquery())).one()
        return max(0, budget.limit - int(sum(spent)))

    def past_limit(self, budget: Budget, ids: Sequence[str]) -> list[int]:
        """The positions of those `ids` that would exceed a per-person budget."""
        counted = sql.select(ledger.c.id).where(
            ledger.c.time > timestamp(budget.days),
            ledger.c.action.in_(budget.actions),
            ledger.c.outcome == "released",
        )
        counts, places, spelt = Counter[str](), [], self.records.canonical_id
        with self.records.reading() as database:
            for keys in in_batches(set(map(self.key_of, ids))):
                counts.update(map(spelt, database.scalars(counted.where(ledger.c.id_key.in_(keys)))))
        for place, person in enumerate(map(spelt, ids)):
            counts[person] += 1
            if counts[person] > budget.limit:
                places.append(place)
        return places

    def count(self) -> int:
        return int(self._rows(sql.select(sql.func.count()).select_from(ledger))[0][0])

    def entries(self, since: str = "", ids: Iterable[str] | None = None) -> list[Entry]:
        return list(self.stream(since, ids))

    def stream(self, since: str = "", ids: Iterable[str] | None = None) -> Iterator[Entry]:
        """Oldest first. It reads a page at a time, and holds no lock in between.

        Args:
            since: A timestamp or a date, before which entries are left out.
            ids: If given, only the entries about these people, under any spelling.
        """
        recent = sql.select(ledger).where(ledger.c.time >= since)
        if ids is not None:
            people, rows = set(map(self.records.canonical_id, ids)), list[sql.Row[Any]]()
            for keys in in_batches(set(map(self.key_of, people))):
                rows += self._rows(recent.where(ledger.c.id_key.in_(keys)))
            rows = [row for row in rows if self.records.canonical_id(row.id) in people]
            yield from self._entries(sorted(rows, key=lambda row: row.number))
            return
        # The subtraction inside `min` keeps the database from walking the whole ledger in order.
        before = self._rows(recent.with_only_columns(sql.func.min(ledger.c.number - 1)))[0][0] if since else 0
        pages = sql.select(ledger).order_by(ledger.c.number).limit(_PAGE)
        while before is not None and (rows := self._rows(pages.where(ledger.c.number > before))):
            yield from self._entries(row for row in rows if row.time >= since)
            before = rows[-1].number

    def key_of(self, person: str) -> str:
        """What an ID is indexed by. It ignores letter case, since `id_case: lower` may be set later."""
        return self.records.pseudonym(person.lower())[:16]

    def ids_under(self, pseudonyms: Iterable[str]) -> set[str]:
        """The IDs in the ledger, as they are spelt there, that have one of these pseudonyms in lower case."""
        ids, keys = sql.select(ledger.c.id).distinct(), {own[:16] for own in pseudonyms}
        return {
            row.id for some in in_batches(keys) for row in self._rows(ids.where(ledger.c.id_key.in_(some)))
        }

    def forget(self, ids: Sequence[str]) -> int:
        """Blanks these IDs, spelt as in the ledger, and what was told. Returns in how many entries."""
        is_theirs = ledger.c.id_key.in_([*map(self.key_of, ids)]) & ledger.c.id.in_(ids)
        return self._blank(is_theirs, "id", "id_key", "told")

    def expire(self, days: float) -> None:
        """Blanks what was told more than `days` days ago."""
        self._blank(ledger.c.told.is_not(None) & (ledger.c.time < timestamp(days)), "told")

    def _blank(self, condition: sql.ColumnElement[bool], *columns: str) -> int:
        return self.records.change_gradually(sql.update(ledger).values(dict.fromkeys(columns)), condition)

    def _has_room(self, budget: Budget, entries: Sequence[Entry]) -> bool:
        counted = [own for own in entries if own.action in budget.actions and own.outcome in _PAID]
        if budget.is_per_person:
            released = [own.id for own in counted if own.id and own.outcome == "released"]
            return not self.past_limit(budget, released)
        return not counted or len(counted) <= self.remaining(budget)

    def _rows(self, query: sql.Select[Any]) -> list[sql.Row[Any]]:
        with self._reporting_damage(), self.records.reading() as database:
            return list(database.execute(query))

    def _entries(self, rows: Iterable[sql.Row[Any]]) -> list[Entry]:
        with self._reporting_damage():
            return [Entry(**dict(zip(Entry.model_fields, row[1:], strict=False))) for row in rows]

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except ValueError:
            problem = f"the ledger in {self.records.name} is damaged"
            raise StateError(problem, "restore it from a backup") from None
