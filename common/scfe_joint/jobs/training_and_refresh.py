"""The order of `prepare`'s and `refresh`'s messages, for both roles.

Both jobs begin with Alice's request and her `Matching`.

prepare    Bob -> Alice   Resume
  align    both           the private set intersection
           Alice -> Bob   AliceColumns
           Bob -> Alice   BobColumns
  train    on shares      two bits open to Alice
  synthesise              Alice alone
  generate on shares      the draws open to Bob; for a Split-NN, whether training diverged opens to Alice
  score    on shares      nothing opens
           Bob -> Alice   Saved

refresh    Bob -> Alice   Ready
           both           the private set intersection
           Alice -> Bob   Ready
           Bob -> Alice   Saved
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from scfe_core.tables.column_encoding import ColumnShape
from scfe_core.type_aliases import Floats, Ints, Tick
from scfe_joint.data.drift.gross_shifts import (
    check_enough_people,
    check_mostly_readable,
    describe_shift,
    log_unreadable,
)
from scfe_joint.data.missing_and_unseen_values import masked
from scfe_joint.data.own_table import fit_own_schema
from scfe_joint.families.family_by_name import model_outputs
from scfe_joint.jobs.alignment import AlignmentInputs, align
from scfe_joint.model.outcome_encoding import Outcome
from scfe_joint.model.public_setup import Setup
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.model.storage.stored_rows import Linkage, Places, Rows
from scfe_joint.model.storage.training_step_types import STEPS, Aligned, Done
from scfe_joint.protocol.job_context import Party
from scfe_joint.protocol.messages import AliceColumns, BobColumns, Prepare, Ready, Refresh, Resume, Saved
from scfe_joint.search.candidates.changeable_columns import survey_whole_table
from scfe_joint.training import train_model_and_generator


class PrepareRole(ABC):
    """What one party decides or computes alone between the messages. Any method may refuse by raising."""

    own: AlignmentInputs
    is_oriented = False
    """Alice's: whether her outcome has a favourable direction."""

    def accept_study(self) -> Resume | None:
        """Bob's."""
        return None

    @abstractmethod
    def open_model(self, resume: Resume) -> Model:
        """The model to work on, without the steps that are to be redone."""

    @abstractmethod
    def accept_rows(self, rows: list[int], training: Ints, held_out: Ints) -> tuple[Outcome | None, Floats]:
        """Returns Alice's outcome, and its values in the shared `rows` of her table."""

    @abstractmethod
    def accept_setup(self, setup: Setup, *, is_oriented: bool) -> None:
        """Once this party knows the peer's columns."""

    def synthesise(self, model: Model, tick: Tick) -> dict[str, Floats]:
        """Alice's columns of the synthetic rows."""
        return {}


def prepare(party: Party, request: Prepare, role: PrepareRole) -> tuple[Model, dict[str, float]]:
    """The model, and the seconds of each step that had to run."""
    resume = party.peer.pass_message(Resume, role.accept_study())
    model, seconds, outputs = role.open_model(resume), {}, None
    if resume.finished_steps:
        model.undo_refreshes(role.own.table)
    for step in STEPS[resume.finished_steps or 0 :]:
        started = time.monotonic()
        with party.step(step) as tick:
            match step:
                case "align":
                    _set_up(party, request, role, model, *align(party, role.own, tick))
                case "train":
                    train_model_and_generator.train(
                        party, model, _training_values(party, model), tick, opens_scores=resume.opens_scores
                    )
                case "synthesise":
                    model.save(step, Done(), role.synthesise(model, tick))
                case "generate":
                    train_model_and_generator.generate(party, model, tick, opens_scores=resume.opens_scores)
                case "score":
                    outputs = model_outputs(party, model, model.pool, tick)
        seconds[str(step)] = time.monotonic() - started

    def save() -> None:
        model.save_stamp(role.own.stamp)  # first, so that a complete model has one
        if outputs is not None:
            model.save("score", Done(), {"outputs": outputs})

    _save_at_bob_first(party, save)
    return model, seconds


def refresh(
    party: Party,
    request: Refresh,
    model: Model,
    own: AlignmentInputs,
    accept: Callable[[str | None], None],
    check_overlap: Callable[[int], None] | None = None,
) -> tuple[str, ...]:
    """Replaces the model's people, and returns their IDs.

    `accept` is given any description of how this party's columns have shifted. Bob's `check_overlap` is given
    the number of people, before anything that depends on their rows. Both refuse by raising.
    """
    party.peer.pass_message(Ready, Ready() if party.side == "bob" else None)
    with party.step("align") as tick:
        rows, linkage = align(party, own, tick)
    if check_overlap:
        check_overlap(len(rows))
    check_enough_people(len(rows))
    shared = own.table.take(rows)
    causes = [own.unreadable[person] for person in shared.ids if person in own.unreadable]
    log_unreadable(causes)
    people = model.schema.adopt(shared.without(own.unreadable))
    if party.side == "bob":
        party.peer.receive(Ready)
    check_mostly_readable(causes, len(shared.ids))
    accept(describe_shift(model, people))
    if party.side == "alice":
        party.peer.send(Ready())

    def save() -> None:
        places = Places.of(shared.ids, own.unreadable, model.rows.table.row_of)
        model.save_people(people, request.alignment, linkage, places)
        model.save_stamp(own.stamp)

    _save_at_bob_first(party, save)
    return people.ids


def _set_up(
    party: Party, request: Prepare, role: PrepareRole, model: Model, rows: list[int], linkage: Linkage | None
) -> None:
    """All that is sent follows from every shared row, so it does not show who has an outcome."""
    shared = role.own.table.take(rows)
    training, held_out = train_model_and_generator.split_rows(len(rows), request.preparation.seed)
    outcome, outcomes = role.accept_rows(rows, training, held_out)
    schema, hers = fit_own_schema(party.config, shared.take(training), role.own.table), None
    if outcome:
        shape = ColumnShape(name=outcome.column.name, kind=outcome.column.kind, width=outcome.column.width)
        hers = AliceColumns(columns=schema.shapes, outcome=shape, is_oriented=role.is_oriented)
    hers = party.peer.pass_message(AliceColumns, hers)
    his = party.peer.pass_message(BobColumns, None if outcome else BobColumns(columns=schema.shapes))
    setup = Setup(
        preparation=request.preparation,
        alice=hers.columns,
        bob=his.columns,
        outcome=hers.outcome,
        aligned=len(rows),
        training_rows=len(training),
        held_out_rows=len(held_out),
    )
    role.accept_setup(setup, is_oriented=hers.is_oriented)
    stored = Rows(schema.adopt(shared), training, held_out, outcomes)
    whole_table = survey_whole_table(party.config, role.own.table, schema)
    aligned = Aligned(setup=setup, own=schema, whole_table=whole_table, outcome=outcome)
    model.save_alignment(aligned, stored, request.alignment, linkage)


def _training_values(party: Party, model: Model) -> Floats:
    """With the blanks and new labels that the model must learn, among the rows that may have an outcome."""
    rows = model.rows
    values = rows.table.values[rows.training]
    learnt = np.isfinite(rows.outcomes[rows.training]) if party.side == "alice" else slice(None)
    outcomes = rows.outcomes[rows.training][learnt] if party.side == "alice" else None
    rng = party.state.rng("masked cells", model.manifest.inputs)
    values[learnt] = masked(model.schema, values[learnt], rng, outcomes)
    return values


def _save_at_bob_first(party: Party, save: Callable[[], None]) -> None:
    """So whatever Alice has stored, Bob has too."""
    if party.side == "bob":
        save()
        party.peer.send(Saved())
    else:
        party.peer.receive(Saved)
        save()
