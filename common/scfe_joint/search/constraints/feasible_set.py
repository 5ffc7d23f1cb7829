"""What one person may become at one party: the config's rules and the model's structure, taken together."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from scfe_core.structure.relations.relation_checks import (
    Arithmetic,
    BoundRelation,
    Computed,
    OneHot,
    Pairing,
    bind,
    merge_overlapping,
)
from scfe_core.tables.column_encoding import Column, Schema
from scfe_core.type_aliases import Bools, Floats
from scfe_joint.search.constraints.column_rules import Limit, Rules


def differs(rows: Floats, person: Floats) -> Bools:
    """By cell. Two missing values count as equal."""
    return np.asarray((rows != person) & ~(np.isnan(rows) & np.isnan(person)))


class FeasibleSet:
    def __init__(self, schema: Schema, rules: Rules, person: Floats, *, rescores: bool = False) -> None:
        """With `rescores`, the caller passes the rows that it makes from the `units` through `rescored`."""
        self._rescores, self.knock_outs = rescores, rules.knock_outs
        self.person, self.limits, self.copies = person, rules.limits, rules.copies
        self.columns = [_as_configured(*pair) for pair in zip(schema.columns, rules.limits, strict=True)]
        relations = {relation.text: relation for relation in (*rules.relations, *schema.relations)}
        self.relations = bind(relations.values(), self.columns, rules.fields)
        self.derived = {relation.derived for relation in self.relations if relation.derived is not None}
        self._together = [unit for unit in rules.units if len(unit) > 1]

    def admits(self, at: int, new: Floats) -> Bools:
        """Whether a column may change to each value, as far as its own rules go."""
        column, limit, old = self.columns[at], self.limits[at], self.person[at]
        is_admitted = limit.admits(old, new)
        if column.codes:
            is_admitted &= ~np.isin(new, column.codes) & (old not in column.codes)
        if column.kind == "category":
            return is_admitted & (new >= 0) & (new < len(column.categories))
        if column.step and limit.allowed is None and (limit.step or at not in self.derived):
            is_admitted &= np.abs(column.on_grid(new) - new) <= 1e-6 * column.step
        return is_admitted

    def must_move(self, columns: Sequence[int]) -> bool:
        """Whether the person fails a knock-out rule on one of these columns."""
        return bool(self.knock_outs.fail_in(self.person[None], columns)[0])

    def keeps(self, rows: Floats) -> Bools:
        """Whether each row keeps every limit, grid, code and relation, as a change to this person. A relation
        that the person's own row breaks counts only once one of its columns changes."""
        is_changed, is_kept = differs(rows, self.person), np.ones(len(rows), bool)
        changed = set(np.flatnonzero(is_changed.any(axis=0)).tolist())
        for at in changed:
            is_kept &= ~is_changed[:, at] | self.admits(at, rows[:, at])
        for relation in self.relations:
            if changed.intersection(relation.at):
                is_kept &= ~is_changed[:, relation.at].any(axis=1) | relation.holds(rows)
        return is_kept

    @cached_property
    def movable(self) -> set[int]:
        is_free = (limit.may_rise or limit.may_fall for limit in self.limits)
        return {at for at, own in enumerate(is_free) if own and self._has_value(at)}

    def _has_value(self, at: int) -> bool:
        return not np.isnan(self.person[at]) and self.person[at] not in self.columns[at].codes

    @cached_property
    def groups(self) -> list[tuple[int, ...]]:
        """The `together` groups that take their values from a synthetic row: those that no equation joins."""
        related = merge_overlapping(relation.at for relation in self.relations if _is_equation(relation))
        return [group for group in self._together if not any(set(group) <= set(own) for own in related)]

    @cached_property
    def units(self) -> list[tuple[int, ...]]:
        """Disjoint sets of the columns that can move. No rule reaches from one into another."""
        sets = [
            *([at] for at in self.movable),
            *self._together,
            *self.copies,
            *(relation.at for relation in self._forcing if relation not in self._rescored),
        ]
        moving = self.movable.difference(relation.derived for relation in self._rescored)
        return merge_overlapping(moving.intersection(own) for own in sets)

    def rescored(self, rows: Floats) -> Floats:
        """With the output of each existing model worked out, where the units leave that to be done."""
        for relation in self._rescored:
            is_touched = differs(rows[:, relation.at], self.person[relation.at]).any(axis=1, keepdims=True)
            rows = np.where(is_touched, relation.force(rows, relation.derived), rows)
        return rows

    @cached_property
    def _rescored(self) -> list[Computed]:
        """The models whose output no rule restricts. Their inputs stay separate changes, which combine."""
        others = [*self._together, self.knock_outs.columns, *(relation.at for relation in self.relations)]
        return [
            relation
            for relation in self._forcing
            if self._rescores
            and isinstance(relation, Computed)
            and self.limits[relation.derived].is_open
            and sum(relation.derived in own for own in others) == 1
        ]

    @cached_property
    def slack(self) -> list[BoundRelation]:
        """The person's inequalities `a <= b` that few people come near. Neither column pushes the other."""
        person = self.person[None]
        return [
            relation
            for relation in self.relations
            if relation.is_slack
            and all(column.kind != "category" for column in relation.columns)
            and (relation.is_known(person) & relation.holds(person))[0]
        ]

    @cached_property
    def _forcing(self) -> list[BoundRelation]:
        """The relations by which a change to one column changes another."""
        return [own for own in self.relations if self._can_force(own) and own not in self.slack]

    def _can_force(self, relation: BoundRelation) -> bool:
        if relation.derived is not None:
            return self._has_value(relation.derived)
        if not (isinstance(relation, OneHot) or relation.is_known(self.person[None])[0]):
            return False
        return not (isinstance(relation, Pairing) and self._is_loose(relation))

    def _is_loose(self, pairing: Pairing) -> bool:
        """Whether both columns can change alone, and any two such changes go together. They then count as two
        changes: someone with an internet plan may add two of its extras. That gives up the moves that need
        both columns, which pays only where three or more pairings would make one change of many columns."""
        linked = [own for own in self.relations if isinstance(own, Pairing) and set(own.at) & set(pairing.at)]
        if len(linked) < 3:
            return False
        (left, right), pairs = pairing.at, pairing.pairs
        first = np.unique(pairing.partners(left, self.person[right]))
        second = np.unique(pairing.partners(right, self.person[left]))
        inside = pairs[np.isin(pairs[:, 0], first) & np.isin(pairs[:, 1], second)]
        is_whole = len(np.unique(inside @ [1, 1j])) == len(first) * len(second)
        return is_whole and min(len(first), len(second)) > 1

    def completed(self, leaders: Sequence[int], values: Floats) -> tuple[Floats, Bools]:
        """The person with `values` in the `leaders`' columns and with all that this forces, and whether each
        such row is possible."""
        rows = np.tile(self.person, (len(values), 1))
        rows[:, leaders] = values
        grouped = {at for group in self.groups for at in group}
        moved, followers = set(leaders), dict[BoundRelation, list[int]]()
        waiting = [relation for relation in self._forcing if moved.intersection(relation.at)]
        for _ in range(len(self._forcing) ** 2):  # relations that form a ring may never settle
            if not waiting:
                break
            relation = waiting.pop(0)
            if relation not in followers:
                followers[relation] = _followers(relation, self.movable - moved - grouped, self.person)
            for at in followers[relation]:
                others, before = [other for other in relation.at if other != at], rows[:, at]
                is_touched = differs(rows[:, others], self.person[others]).any(axis=1, keepdims=True)
                rows = np.where(is_touched, relation.force(rows, at), rows)
                if differs(rows[:, at], before).any():
                    moved.add(at)
                    waiting += [
                        own for own in self._forcing if at in own.at and own not in (relation, *waiting)
                    ]
        is_possible = self.keeps(rows)
        for at in moved.difference(leaders):
            if (column := self.columns[at]).kind != "category":
                old = self.person[at]
                is_possible &= (min(column.low, old) <= rows[:, at]) & (rows[:, at] <= max(column.high, old))
        return rows, is_possible


def _is_equation(relation: BoundRelation) -> bool:
    return isinstance(relation, OneHot) or (isinstance(relation, Arithmetic) and relation.is_equation)


def _followers(relation: BoundRelation, free: Collection[int], person: Floats) -> list[int]:
    """The derived column gives way, or if it may not, the last one that may. So does any flag that is set."""
    if isinstance(relation, OneHot):
        return [at for at in relation.set_in(person) if at in free]
    return [at for at in (relation.derived, *reversed(relation.at)) if at is not None and at in free][:1]


def _as_configured(column: Column, limit: Limit) -> Column:
    """The config may have gained a step or a code since the model was trained."""
    if limit.step in (None, column.step) and set(limit.codes) <= set(column.codes):
        return column
    codes = tuple({*column.codes, *limit.codes})
    grid = {"step": limit.step, "levels": ()} if limit.step not in (None, column.step) else {}
    return column.model_copy(update={"codes": codes, **grid})
