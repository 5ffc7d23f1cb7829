"""Each person's code, which Bob hands to the person and seals his part of their notices with."""

from collections.abc import Iterable, Iterator, Sequence

import sqlalchemy as sql

from scfe_core.config.node_configs import BobConfig, DataPartyConfig
from scfe_core.errors import InputError, StateError
from scfe_core.state.database.transactions import in_batches
from scfe_core.state.folder import StateFolder
from scfe_core.state.ledger import Entry, Ledger
from scfe_core.state.records_database import Records
from scfe_core.state.sql_tables import codes
from scfe_core.tables.loading import read_people
from scfe_joint.model.storage.registry import stored_models
from scfe_joint.notice.format.access_code import Code, new_code, read_code
from scfe_joint.notice.result_types import PersonsCode

_REPORT = "model report "
"""A report's code is stored as a person's is, under this and its random request ID."""


class Codes:
    """Codes are drawn, not derived from Bob's secret, so an erased one is gone."""

    def __init__(self, config: DataPartyConfig) -> None:
        self._records = Records.of(config)

    def holders(self, ids: Iterable[str]) -> set[str]:
        """Those of the IDs that have a code."""
        return set(self._stored(ids))

    def current(self, ids: Iterable[str]) -> dict[str, Code]:
        """Made on first use. Racing callers get the same one. An erased person's is not stored."""
        people = list(ids)
        found = self._stored(people)
        if len(found) < len(set(people)):
            with self._records.writing():
                found = self._stored(people)
                found |= self.replace(own for own in people if own not in found)
        try:
            return {person: read_code(found[person]) for person in people}
        except InputError:
            raise StateError(
                f"a code in {self._records.name} is damaged",
                "restore it from a backup, or make a new one with `code --replace`",
            ) from None

    def replace(self, ids: Iterable[str]) -> dict[str, Code]:
        names = {person: self._records.pseudonym(person) for person in ids}
        drawn = {name: new_code() for name in names.values()}
        with self._records.writing() as database:
            erased = {names[own] for own in self._records.erased_among(names)}
            for some in in_batches(drawn.keys() - erased):
                database.execute(sql.delete(codes).where(codes.c.person.in_(some)))
                database.execute(sql.insert(codes), [{"person": own, "code": drawn[own]} for own in some])
        return {person: drawn[name] for person, name in names.items()}

    def _stored(self, ids: Iterable[str]) -> dict[str, str]:
        names, found = {person: self._records.pseudonym(person) for person in ids}, dict[str, str]()
        with self._records.reading() as database:
            for some in in_batches(names.values()):
                found |= {
                    own.person: own.code
                    for own in database.execute(sql.select(codes).where(codes.c.person.in_(some)))
                }
        return {person: found[name] for person, name in names.items() if name in found}


def hand_out(config: BobConfig, ids: Sequence[str], *, replace: bool) -> list[PersonsCode]:
    records, store, people = Records.of(config), Codes(config), known_people(config, ids)
    detail = "replaced" if replace else None
    with records.writing():
        Ledger(records).append([Entry(peer="the person", action="code", id=p, detail=detail) for p in people])
        given = store.replace(people) if replace else store.current(people)
    return [PersonsCode(id=person, code=code) for person, code in given.items()]


def report_code(config: BobConfig, request: str) -> Code:
    """Of the model report of this request. It is made on first use."""
    return Codes(config).current([_REPORT + request])[_REPORT + request]


def hand_out_report_code(config: BobConfig, request: str) -> Code:
    request = request.strip().lower()
    if not Codes(config).holders([_REPORT + request]):
        raise InputError("no model report was made in this request", "`scfe-alice inspect` prints its ID")
    Ledger(Records.of(config)).append([Entry(peer="the validator", action="code", request=request)])
    return report_code(config, request)


def known_people(config: BobConfig, ids: Sequence[str]) -> list[str]:
    """Their canonical IDs, without repeats. A mistyped ID's code or token would be useless, so it raises."""
    records, store, people = Records.of(config), Codes(config), list(map(config.data.canonical_id, ids))
    unknown, sources = set(people) - store.holders(people), _held_ids(config, records.state, people)
    while unknown and (held := next(sources, None)) is not None:
        unknown.difference_update(held)
    unknown |= records.erased_among(people)
    unknown |= {own for own in people if own.lower().startswith(_REPORT)}  # it would get a report's code
    for place, person in enumerate(people, 1):
        if person in unknown:
            which = "this ID" if len(people) == 1 else f"ID number {place:,} of the {len(people):,} given"
            raise InputError(
                f"{which} is unknown: it is in neither Bob's table nor his models",
                "IDs are text, so letter case and leading zeros count, and whoever was erased stays unknown",
            )
    return list(dict.fromkeys(people))


def _held_ids(config: BobConfig, state: StateFolder, people: Sequence[str]) -> Iterator[Iterable[str]]:
    """The table comes last, since it is the slowest to read."""
    for model in reversed(stored_models(state)):
        if model.is_complete:
            yield map(config.data.canonical_id, model.people.ids)
    yield read_people(config.data.whole, people)[1]
