"""Relations bound to a schema's columns: whether rows satisfy them, and what they imply for a column."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from scfe_core.config.formula_parser import PAIRED, Formula, is_plain_sum, leaves, parse, value_of
from scfe_core.errors import InputError
from scfe_core.structure.relations.onnx_and_lightgbm import model_outputs, scores_of
from scfe_core.tables.column_encoding import MIN_CATEGORY_ROWS, Column, Computation, Relation
from scfe_core.tables.table import FLAG_OFF, FLAG_ON, Field, Table
from scfe_core.text_normalisation import fold
from scfe_core.type_aliases import Bools, Floats

MOST_ROWS = 20_000
"""Relations are read off no more rows than this."""
_MOST_PAIRS = 10_000
_BINDING_SHARE = 0.05
_STRAY_SHARE, _STRAY_LIFT = 0.02, 0.2


class BoundRelation(ABC):
    """A relation bound to columns. It says nothing about a row in which one of them is unknown or a code."""

    def __init__(self, relation: Relation, formula: Formula, columns: Sequence[Column], at: list[int]):
        self.text, self.is_slack, self.formula, self.at = relation.text, relation.is_slack, formula, at
        self.columns, self._relation = [columns[place] for place in at], relation
        self.is_equation = formula.comparison == "="
        self.derived = None if formula.derived is None else at[formula.derived]
        """The column that an equation computes from the others."""

    @abstractmethod
    def holds(self, rows: Floats) -> Bools: ...

    @abstractmethod
    def force(self, rows: Floats, follower: int) -> Floats:
        """The rows with the least change to `follower` that keeps the relation, or NaN if none does."""

    def is_known(self, rows: Floats) -> Bools:
        return np.asarray(~np.isnan(self._numbers(rows)).any(axis=0))

    def _numbers(self, rows: Floats) -> list[Floats]:
        return [as_numbers(column, rows[:, at]) for column, at in zip(self.columns, self.at, strict=True)]


class Arithmetic(BoundRelation):
    """An equation or an inequality."""

    @cached_property
    def _decimals(self) -> int:
        derived = self.formula.derived
        return max(own.decimals for own in (self.columns if derived is None else [self.columns[derived]]))

    def holds(self, rows: Floats) -> Bools:
        numbers = self._numbers(rows)
        left, right = value_of(self.formula.left, numbers), value_of(self.formula.right, numbers)
        with np.errstate(invalid="ignore"):
            if self.is_equation:
                is_kept = np.abs(left - right) <= tolerance(self._decimals, left)
            else:
                noise = 1e-12 * np.abs(left)
                is_kept = left < right - noise if self.formula.comparison == "<" else left <= right + noise
        return np.asarray((is_kept & np.isfinite(left)) | np.isnan(numbers).any(axis=0))

    def force(self, rows: Floats, follower: int) -> Floats:
        place, forced = self.at.index(follower), rows.copy()
        column, term = self.columns[place], self.formula.solved(place)
        exact = np.full(len(rows), np.nan) if term is None else value_of(term, self._numbers(rows))
        exact = np.where(np.isfinite(exact), exact, np.nan)
        if self.is_equation:
            forced[:, follower] = _as_cells(column, column.round(exact))
            return forced
        for steps in (0, 1, -1):  # the grid's nearest point may lie on the wrong side
            if not (is_broken := ~self.holds(forced)).any():
                break
            cells = _as_cells(column, column.on_grid(exact + steps * column.grid))
            forced[is_broken, follower] = cells[is_broken]
        return forced


class OneHot(BoundRelation):
    """Flags of which one is set, or at most one."""

    def holds(self, rows: Floats) -> Bools:
        count = np.nansum(self._numbers(rows), axis=0)
        may_be_none = (self.formula.comparison == "<=") | ~self.is_known(rows)
        return np.asarray((count == 1) | ((count == 0) & may_be_none))

    def force(self, rows: Floats, follower: int) -> Floats:
        column, forced = self.columns[self.at.index(follower)], rows.copy()
        is_extra = (np.nansum(self._numbers(rows), axis=0) > 1) & (as_numbers(column, rows[:, follower]) == 1)
        forced[is_extra, follower] = _as_cells(column, np.zeros(1))
        return forced

    def set_in(self, row: Floats) -> list[int]:
        return [at for at, number in zip(self.at, self._numbers(row[None]), strict=True) if number[0] == 1]


class Pairing(BoundRelation):
    """Two columns that hold only the pairs of values that people have."""

    @cached_property
    def pairs(self) -> Floats:
        pairs = np.array(self._relation.pairs).reshape(-1, 2)
        return np.column_stack([c.pooled(own) for c, own in zip(self.columns, pairs.T, strict=True)])

    def holds(self, rows: Floats) -> Bools:
        first, second = self._numbers(rows)
        return np.isin(first + 1j * second, self.pairs @ [1, 1j]) | ~self.is_known(rows)

    def force(self, rows: Floats, follower: int) -> Floats:
        """A category takes its commonest partner, and a number its nearest."""
        place, forced, numbers = self.at.index(follower), rows.copy(), self._numbers(rows)
        for row in np.flatnonzero(~self.holds(rows)):
            partners = self.partners(follower, numbers[1 - place][row])
            if self.columns[place].kind != "category":
                partners = partners[np.argsort(np.abs(partners - rows[row, follower]), kind="stable")]
            forced[row, follower] = partners[0] if len(partners) else np.nan
        return forced

    def partners(self, at: int, other_value: float) -> Floats:
        """What one column may hold beside this value of the other."""
        place = self.at.index(at)
        is_beside = self.pairs[:, 1 - place] == self.columns[1 - place].pooled(np.array(other_value))
        return np.asarray(self.pairs[is_beside, place])

    def _numbers(self, rows: Floats) -> list[Floats]:
        return [column.pooled(rows[:, at]) for column, at in zip(self.columns, self.at, strict=True)]


class Computed(BoundRelation):
    """A column that an existing model works out. It comes first in `at`, and the inputs after it."""

    derived: int

    def __init__(
        self, relation: Relation, model: Computation, columns: Sequence[Column], fields: Sequence[Field]
    ) -> None:
        names, places = (model.column, *model.inputs), [column.name for column in columns]
        super().__init__(relation, Formula(names, 0, "=", 0.0), columns, [*map(places.index, names)])
        self._model = model
        self._labels = [fields[at].labels if fields else columns[at].categories for at in self.at[1:]]

    def holds(self, rows: Floats) -> Bools:
        column, cells = self.columns[0], rows[:, self.derived]
        allowed = score_tolerance(column.decimals, cells, column.span)
        return np.asarray((np.abs(self._scores(rows) - cells) <= allowed) | ~self.is_known(rows))

    def force(self, rows: Floats, follower: int) -> Floats:
        """No input follows, since a model cannot be solved for one."""
        forced = rows.copy()
        if follower == self.derived:
            forced[:, follower] = self.columns[0].round(self._scores(rows))
        return forced

    def is_known(self, rows: Floats) -> Bools:
        """Only the output counts, since the model itself handles blanks and codes among its inputs."""
        return np.asarray(~np.isnan(self.columns[0].quantities(rows[:, self.derived])))

    def _scores(self, rows: Floats) -> Floats:
        if not len(rows):
            return np.empty(0)
        return scores_of(self._model, model_outputs(self._model, rows[:, self.at[1:]], self._labels))


def bind(
    relations: Iterable[Relation], columns: Sequence[Column], fields: Sequence[Field] = ()
) -> list[BoundRelation]:
    """`fields` are those of the rows to be judged, from which an existing model takes the rare labels."""
    position, bound = {fold(column.name): at for at, column in enumerate(columns)}, list[BoundRelation]()
    for relation in relations:
        if relation.computation:
            bound.append(Computed(relation, relation.computation, columns, fields))
            continue
        formula = parse(relation.text)
        at = [position[fold(name)] for name in formula.names]
        kind: type[BoundRelation] = Arithmetic
        if formula.comparison == PAIRED:
            kind = Pairing
        elif _counts_to_one(formula) and all(_is_flag(columns[place]) for place in at):
            kind = OneHot
        bound.append(kind(relation, formula, columns, at))
    return bound


def relation_in(table: Table, text: str) -> Relation:
    """Checks the relation against the table's columns. A pairing takes its pairs from the rows."""
    formula, at = parse(text), []
    for name in formula.names:
        if (place := table.position(name)) is None:
            raise InputError(
                f"the relation `{text}` names `{name}`, which is not among this party's columns in use",
                "a relation cannot reach the other party's columns or the outcome, since each party keeps "
                "its relations alone and in private. This party's are: " + ", ".join(table.names),
            )
        field = table.fields[place]
        if field.kind == "category" and formula.comparison != PAIRED and not are_flag_labels(field.labels):
            raise InputError(
                f"the relation `{text}` calculates with `{name}`, which is a category",
                "give it `type: number`, or pair it with another column, as in `a ~ b`",
            )
        at.append(place)
    cells = table.values[:: (len(table.values) - 1) // MOST_ROWS + 1 or 1, at]
    if formula.comparison != PAIRED:
        is_bound = "<" in formula.comparison and {type(formula.left), type(formula.right)} == {int}
        sides = (value_of(side, list(cells.T)) for side in (formula.left, formula.right))
        return Relation(text=text, is_slack=is_bound and not is_binding(*sides))
    # A rare label is pooled before anyone sees it. A rare number would be offered to others as it is.
    are_labels = all(table.fields[place].kind == "category" for place in at)
    pairs = _usual_pairs(cells, 1 if are_labels else MIN_CATEGORY_ROWS)
    if len(pairs) > _MOST_PAIRS:
        raise InputError(
            f"the relation `{text}` has more than the limit of {_MOST_PAIRS:,} pairs of values",
            "for columns with many values, use `together`",
        )
    return Relation(text=text, pairs=tuple(map(tuple, pairs.tolist())))


def is_binding(low: Floats, high: Floats) -> bool:
    """Whether `low <= high` is a binding constraint: many rows lie just inside it."""
    is_kept = (low <= high) & ((low != 0) | (high != 0))
    room = (high - low)[is_kept] / (np.abs(low) + np.abs(high))[is_kept]
    if not (room > 0).any():
        return False
    near_bound = (room <= np.median(room[room > 0]) / 4).sum()
    return bool(near_bound >= max(_BINDING_SHARE * len(room), 5 + 8 * (low > high).sum()))


def merge_overlapping(groups: Iterable[Iterable[int]]) -> list[tuple[int, ...]]:
    """Merges the groups that share a member, which gives their connected components."""
    merged: list[set[int]] = []
    for group in map(set, groups):
        merged = [*(own for own in merged if not own & group), group.union(*(o for o in merged if o & group))]
    return sorted(tuple(sorted(group)) for group in merged if group)


def tolerance(decimals: int, size: Floats) -> Floats:
    """The rounding error to allow. A sum of rounded fractions, or a float32, may be one last digit off."""
    unit = 10.0**-decimals
    units, relative = (1.001, 2e-7) if decimals > 0 else (0.501, 1e-14)
    return np.asarray(units * unit + relative * np.abs(size))


def score_tolerance(decimals: int, size: Floats, span: float) -> Floats:
    """With room for a fitted scale, and for the single precision in which ONNX sums."""
    return tolerance(decimals, size) + 0.1 * 10.0**-decimals + 1e-4 * span


def are_flag_labels(labels: Sequence[str]) -> bool:
    folded = [fold(label) for label in labels]
    return 0 < len(folded) == any(f in FLAG_OFF for f in folded) + any(f in FLAG_ON for f in folded)


def as_numbers(column: Column, cells: Floats) -> Floats:
    """A flag counts as 0 or 1. Its second label may be too rare for the schema, and has code 1 even so."""
    if column.kind != "category":
        return column.quantities(cells)
    return np.where(cells > 1, np.nan, _as_cells(column, cells))


def _as_cells(column: Column, numbers: Floats) -> Floats:
    is_reversed = column.kind == "category" and any(fold(label) in FLAG_ON for label in column.categories[:1])
    return 1 - numbers if is_reversed else numbers


def _is_flag(column: Column) -> bool:
    return column.kind == "category" or (column.kind == "integer" and column.low >= 0 and column.high <= 1)


def _counts_to_one(formula: Formula) -> bool:
    is_one = isinstance(formula.right, float) and formula.right == 1 and formula.comparison != "<"
    return is_one and is_plain_sum(formula.left) and len(leaves(formula.left)) == len(formula.names)


def _usual_pairs(cells: Floats, fewest_rows: int) -> Floats:
    """Commonest first, and without the few rows whose pair is rare for both of its values."""
    cells = cells[~np.isnan(cells).any(axis=1)]
    keys, counts = np.unique(cells @ [1, 1j], return_counts=True)
    pairs = np.column_stack([keys.real, keys.imag])
    places = [np.unique(own, return_inverse=True)[1] for own in pairs.T]
    first, second = (np.bincount(own, counts)[own] for own in places)
    is_usual = counts > _STRAY_SHARE * np.minimum(first, second)
    is_usual |= counts * len(cells) >= _STRAY_LIFT * first * second
    is_usual &= counts >= fewest_rows
    return np.asarray(pairs[is_usual][np.argsort(-counts[is_usual], kind="stable")])
