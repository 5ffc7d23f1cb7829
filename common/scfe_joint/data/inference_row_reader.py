"""The one reader of rows for a trained model: from a file, from a database, or given with a request.

Each cell is read in the notation of training. A row that cannot be read so, or that holds a kind of value
which the model has not learnt, is marked, and the other rows are not affected.
"""

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scfe_core.config.sections.data_and_columns import DataSource
from scfe_core.errors import InputError, OutageError
from scfe_core.limits import MAX_NAME_LENGTH
from scfe_core.structure.relations.relation_checks import bind
from scfe_core.structure.relations.update_derived_columns import update_dependents
from scfe_core.tables.loading import read_people
from scfe_core.tables.parsing.column_types import LenientParser
from scfe_core.tables.table import Field, Notation, Table, are_equal
from scfe_core.tables.text_grid import Grid
from scfe_core.tables.values_to_text import given_text
from scfe_core.text_normalisation import fold
from scfe_core.type_aliases import Bools, Ints
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.model.storage.table_change_detection import read_when_written

Given = Mapping[str, Mapping[str, object]]
"""Values by ID, and then by column."""
_SETTLING_PEOPLE = 2000


class Fault(IntEnum):
    """Why a cell cannot be used. Of several in one row, the highest is reported."""

    NONE, CONTRADICTED, BLANK, LABEL, NOTATION, NOT_GIVEN, UNFINISHED, RAGGED, REPEATED = range(9)


_CAUSES = {
    Fault.CONTRADICTED: "the given values break a relation with {}, for which a value must be given too",
    Fault.BLANK: "there is no value in {}, and the model has not learnt blanks there (see `allow_blanks`)",
    Fault.LABEL: "the label in {} was not seen in training (see `allow_new_labels`)",
    Fault.NOTATION: "the value in {} does not have the type, the unit or the notation of the training rows",
    Fault.NOT_GIVEN: "the person is not in the table, and has no value for {}",
    Fault.UNFINISHED: "the row ends the file without a line break, so it may be cut off",
    Fault.RAGGED: "the row has too few or too many cells",
    Fault.REPEATED: "the ID is in more than one row",
}


class ReadRows(NamedTuple):
    table: Table
    """One row for each person, coded as the model's stored people are."""
    faults: NDArray[np.uint8]
    """A `Fault` for each cell."""

    def of(self, people: Iterable[str]) -> Self:
        rows = [self.table.row_of[person] for person in people if person in self.table.row_of]
        return type(self)(self.table.take(rows), self.faults[rows])


class RowReader:
    def __init__(self, model: Model, source: DataSource) -> None:
        self._model, self._source = model, source
        self._relations = bind(model.schema.relations, model.schema.columns)

    def read(self, people: Sequence[str] | None = None, without: Container[str] = ()) -> ReadRows:
        """The present rows of `people`, or of everyone, but for those in `without`."""
        grid, ids = self._grid(people, without)
        rows = self._typed(grid, ids, self._fields)
        rows.faults[np.isin(grid.lines, list(grid.ragged))] = Fault.RAGGED
        if grid.unterminated and people is None:
            self._check_last_row(rows, np.flatnonzero(grid.lines == grid.unterminated))
        if len(rows.table.row_of) == len(ids):
            return rows
        counts = Counter(ids)
        rows.faults[[counts[person] > 1 for person in ids]] = Fault.REPEATED
        return rows.of(counts)

    def nobody(self) -> ReadRows:
        return ReadRows(self._model.people.take([]), np.zeros((0, len(self._model.people.fields)), np.uint8))

    def needs_row(self, values: Mapping[str, object]) -> bool:
        """Whether these values leave a column open that cannot be derived from them."""
        derived, names = {relation.derived for relation in self._relations}, set(map(fold, values))
        columns = enumerate(self._model.people.names)
        return not values or any(fold(name) not in names and at not in derived for at, name in columns)

    def with_values(self, rows: ReadRows, given: Given) -> ReadRows:
        """The given values replace those of `rows`, and derived columns follow. Anyone new is added."""
        ids = tuple(dict.fromkeys((*rows.table.ids, *given)))
        fields = tuple(
            own.model_copy(update={"notation": own.notation or Notation()}) for own in rows.table.fields
        )
        with suppress(InputError):  # settling a notation needs the table, and given values do not
            fields = self._fields
        grid, is_given = self._grid_of(ids, given, fields)
        new = self._typed(grid, ids, fields, coded_as=rows.table.fields)
        added = ((0, len(ids) - len(rows.table.ids)), (0, 0))
        before = np.pad(rows.table.values, added, constant_values=np.nan)
        faults = np.where(is_given, new.faults, np.pad(rows.faults, added, constant_values=Fault.NOT_GIVEN))
        replaced = np.where(is_given, new.table.values, before)
        relations = bind(self._model.schema.relations, self._model.schema.columns, new.table.fields)
        values, is_stuck = update_dependents(relations, before, replaced, is_given)
        faults[~are_equal(values, replaced) & np.isin(faults, (Fault.NOT_GIVEN, Fault.NOTATION))] = Fault.NONE
        return ReadRows(replace(new.table, values=values), np.maximum(faults, is_stuck))

    def causes(self, rows: ReadRows) -> dict[str, str]:
        """Why each unusable row is so, by ID. A cause names columns, and never a cell."""
        faults = np.maximum(rows.faults, self._unlearnt(rows.table))
        worst, names = faults.max(axis=1, initial=0), np.array([f"`{name}`" for name in rows.table.names])
        return {
            rows.table.ids[row]: _CAUSES[Fault(worst[row])].format(
                ", ".join(names[faults[row] == worst[row]])
            )
            for row in np.flatnonzero(worst)
        }

    @cached_property
    def _fields(self) -> tuple[Field, ...]:
        """With the labels of training. Where the model has no notation, its people's rows settle one."""
        people, fields = self._model.people, []
        is_settled = all(field.notation for field in people.fields)
        grid = None if is_settled else self._grid(people.ids[:_SETTLING_PEOPLE])[0]
        for field, trained in zip(people.fields, self._model.rows.table.fields, strict=True):
            notation = field.notation
            if grid and not notation:
                place = grid.find(field.name, "the model uses")
                with suppress(InputError):  # the cells leave it open, so only those beyond doubt are read
                    notation = LenientParser(grid).read_each(place, field)[0].field.notation
            fields.append(trained.model_copy(update={"notation": notation or Notation()}))
        return tuple(fields)

    def _grid(
        self, people: Sequence[str] | None, without: Container[str] = ()
    ) -> tuple[Grid, tuple[str, ...]]:
        return read_when_written(self._source, lambda: read_people(self._source, people, without))

    def _typed(
        self, grid: Grid, ids: tuple[str, ...], fields: Sequence[Field], coded_as: Sequence[Field] = ()
    ) -> ReadRows:
        parser, typed = LenientParser(replace(grid, unsaved={})), []
        values, faults = np.empty((len(ids), len(fields))), np.zeros((len(ids), len(fields)), np.uint8)
        for at, field in enumerate(fields):
            place = grid.find(field.name, "the model uses")
            own, is_unread = parser.read_each(place, field)
            typed.append(own.field)
            values[:, at] = own.values
            faults[is_unread | np.isin(grid.lines, grid.unsaved.get(place, [])), at] = Fault.NOTATION
        return ReadRows(
            Table(ids, tuple(typed), values).coded_as(coded_as or self._model.people.fields), faults
        )

    def _check_last_row(self, rows: ReadRows, last: Ints) -> None:
        """A file that used to end with a line break, and now does not, may have been cut off."""
        stored, table = self._model.people, rows.table
        if any(field.notation and field.notation.is_unterminated for field in table.fields):
            return
        if not stored.row_of.keys() <= table.row_of.keys():
            raise OutageError(
                f"{self._source.name} seems half-written: it lacks people, and ends without a line break",
                "wait until it is written; if it is complete, end its last line",
            )
        for row in last:
            at = stored.row_of.get(table.ids[row])
            if at is None or not are_equal(stored.values[at], table.values[row]).all():
                rows.faults[row] = Fault.UNFINISHED

    def _grid_of(self, ids: Sequence[str], given: Given, fields: Sequence[Field]) -> tuple[Grid, Bools]:
        """The given values as the table would spell them, and which cells those are."""
        people = self._model.people
        place_of = {fold(name): at for at, name in enumerate(people.names)}
        row_of = {person: row for row, person in enumerate(ids)}
        texts = np.full((len(ids), len(fields)), "", object)
        is_given = np.zeros(texts.shape, bool)
        for person, values in given.items():
            if not 0 < len(person) <= MAX_NAME_LENGTH:
                raise InputError(f"an ID has 1 to {MAX_NAME_LENGTH} characters")
            for name, value in values.items():
                if (at := place_of.get(fold(name))) is None:
                    raise InputError(
                        f"a value is given for `{name}`, which is no column of Alice's in the model",
                        f"those are {', '.join(people.names)}",
                    )
                texts[row_of[person], at] = given_text(value, fields[at], self._source.decimal)
                is_given[row_of[person], at] = True
        columns = tuple(pa.chunked_array([own], pa.string()) for own in texts.T)
        grid = Grid("the given values", tuple(people.names), columns, np.arange(len(ids)), self._source)
        return grid, is_given

    def _unlearnt(self, table: Table) -> NDArray[np.uint8]:
        """First blanks and new labels. A person's own stored cell is never one."""
        faults, stored = np.zeros(table.values.shape, np.uint8), self._model.people
        for at, column in enumerate(self._model.schema.columns):
            cells, labels = table.values[:, at], table.fields[at].labels
            if not column.has_missing:
                faults[np.isnan(cells), at] = Fault.BLANK
            if labels and not column.allows_new_labels:
                rare = np.unique(cells[cells >= len(column.categories)])
                new = [code for code in rare if fold(labels[int(code)]) not in self._trained_labels[at]]
                faults[np.isin(cells, new), at] = Fault.LABEL
        for row in np.flatnonzero(faults.any(axis=1)):
            if (place := stored.row_of.get(table.ids[row])) is not None:
                faults[row, are_equal(stored.values[place], table.values[row])] = Fault.NONE
        return faults

    @cached_property
    def _trained_labels(self) -> list[set[str]]:
        """By column, those of the shared people. A field also has those of people whom the peer lacks."""
        table = self._model.rows.table
        return [
            {fold(field.labels[int(code)]) for code in np.unique(cells[cells >= 0])}
            if field.labels
            else set()
            for field, cells in zip(table.fields, table.values.T, strict=True)
        ]
