"""All that a party holds about one person."""

import json
from typing import Any, Literal

import sqlalchemy as sql
import yaml

from scfe_core.cli.console import show, show_table
from scfe_core.config.node_configs import DataPartyConfig
from scfe_core.state import sql_tables
from scfe_core.state.ledger import Entry, Ledger
from scfe_core.state.records_database import Records
from scfe_core.tables.loading import read_people
from scfe_core.tables.table import Table
from scfe_core.type_aliases import Cell
from scfe_joint.data.erased_people import ErasedPeople
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.model.storage.registry import stored_models
from scfe_joint.result_types import Result


class InModel(Result):
    model: str
    use: Literal["trained on", "held out", "not trained on"]
    at_training: dict[str, Cell] | None
    """At Alice, with the outcome."""
    for_answers: dict[str, Cell] | None


class Holdings(Result):
    id: str
    is_erased: bool
    table: dict[str, str] | None
    """Their row in the party's own table, with the columns that no model uses."""
    models: tuple[InModel, ...]
    answers: tuple[dict[str, Any], ...]
    pending_answers: tuple[str, ...] = ()
    """The requests of which this party keeps its share for a while, in case the answer was lost."""
    has_code: bool
    consents: tuple[str, ...] = ()
    """When each of their unused consent tokens expires."""
    ledger: tuple[Entry, ...]


def personal_data_of(config: DataPartyConfig, typed: str) -> Holdings:
    data, records = config.data, Records.of(config)
    person, state = data.canonical_id(typed), records.state

    def is_theirs(other: str | None) -> bool:
        return other is not None and data.canonical_id(other) == person

    def row_in(table: Table) -> int | None:
        return next((row for row, other in enumerate(table.ids) if is_theirs(other)), None)

    entries = tuple(Ledger(records).stream(ids=[person]))
    pseudonyms = {records.exact_pseudonym(own) for own in (person, *(own.id or "" for own in entries))}
    grid, found = read_people(data.whole, [person])
    models = [own for own in stored_models(state) if own.finished_steps]
    uses = (_in_model(own, row_in(own.rows.table), row_in(own.people)) for own in models)

    def stored(column: sql.Column[Any]) -> tuple[Any, ...]:
        query = sql.select(column).where(column.table.c.person.in_(pseudonyms))
        with records.reading() as database:
            return tuple(database.scalars(query.order_by(*column.table.primary_key)))

    cells = zip(grid.names, grid.columns, strict=True)
    return Holdings(
        id=person,
        is_erased=person in ErasedPeople(config),
        table={name: own[0].as_py() for name, own in cells} if found else None,
        models=tuple(filter(None, uses)),
        answers=stored(sql_tables.open_answers.c.answer) + stored(sql_tables.replies.c.line),
        pending_answers=stored(sql_tables.answers.c.name),
        has_code=bool(stored(sql_tables.codes.c.person)),
        consents=stored(sql_tables.consents.c.expires),
        ledger=entries,
    )


def _in_model(model: Model, trained: int | None, present: int | None) -> InModel | None:
    if trained is None and present is None:
        return None
    rows, then = model.rows, None
    if trained is not None:
        then = rows.table.cells_of(trained)
        if outcome := model.aligned.outcome:
            then[outcome.column.name] = outcome.column.field.show(rows.outcomes[trained])
    is_held_out = trained in rows.held_out
    return InModel(
        model=model.id,
        use="trained on" if trained in rows.training else "held out" if is_held_out else "not trained on",
        at_training=then,
        for_answers=None if present is None else model.people.cells_of(present),
    )


def show_personal_data(held: Holdings) -> None:
    show(f"What is held about {held.id}", "bold")
    if held.is_erased:
        show("This person was erased. A keyed hash of the ID remains, to keep them out.")
    rows = {"Your table": held.table} | {
        f"Model {own.model}, {title}": cells
        for own in held.models
        for title, cells in ((f"at training ({own.use})", own.at_training), ("for answers", own.for_answers))
    }
    for title, cells in rows.items():
        if cells is not None:
            show(f"\n{title}", "bold")
            show_table(
                ["Column", "Value"], ((name, "" if own is None else own) for name, own in cells.items())
            )
    show(f"\nStored answers: {len(held.answers):,}", "bold")
    for answer in held.answers:
        filled = {name: own for name, own in answer.items() if own not in (None, {}, [])}
        show("\n" + yaml.safe_dump(filled, allow_unicode=True, sort_keys=False).rstrip())
    if held.pending_answers:
        show(f"\nA share of these answers is kept for a retry: {', '.join(held.pending_answers)}")
    for expiry in held.consents:
        show(f"\nThey have an unused consent token, which expires at {expiry[:16].replace('T', ' ')} UTC.")
    if held.has_code:
        show("\nThey have a code for notices, which `code` prints.")
    show(f"\nLedger entries: {len(held.ledger):,}", "bold")
    if held.ledger:
        entries = [
            (
                own.time[:19],
                own.action,
                own.outcome,
                own.model,
                own.request,
                own.told and json.dumps(own.told),
            )
            for own in held.ledger
        ]
        headers = ["Time (UTC)", "Action", "Outcome", "Model", "Request", "Told"]
        show_table(headers, ([cell or "" for cell in entry] for entry in entries))
