"""Rules over binned columns: their algebra, an ordered list of them, and their wording."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from scfe_core.type_aliases import Bools, Floats, Ints, Record
from scfe_sites.data.bins import Bins, ColumnBins
from scfe_sites.data.schema import PublicSchema

MAX_SITE_RULES = 48

Premise = dict[int, int]
"""A conjunction. For each column that it constrains, bit i is set if bin i is allowed."""


class Rule(Record):
    premise: dict[Annotated[int, Field(ge=0)], Annotated[int, Field(gt=0)]]
    label: int = Field(ge=0)


def fit_schema(rules: Sequence[Rule], schema: PublicSchema) -> bool:
    """Whether a peer's rules name only classes, columns and bins that exist."""
    limits = [every_bin(column) for column in Bins.of(schema).columns]
    return all(rule.label < len(schema.classes) for rule in rules) and all(
        at < len(limits) and allowed < limits[at] for rule in rules for at, allowed in rule.premise.items()
    )


def every_bin(column: ColumnBins) -> int:
    return (1 << column.count) - 1


def bits_of(places: Iterable[int]) -> int:
    return sum(1 << int(place) for place in places)


def covers(premise: Premise, places: Ints) -> Bools:
    covered = np.ones(len(places), bool)
    for at, allowed in premise.items():
        covered &= (allowed >> places[:, at] & 1).astype(bool)
    return covered


def both(one: Premise, other: Premise) -> Premise | None:
    """None if no row can meet both."""
    joint = one | {at: allowed & one.get(at, allowed) for at, allowed in other.items()}
    return joint if all(joint.values()) else None


def hull(one: Premise, other: Premise, bins: Bins) -> Premise:
    """Constrains only the columns that both do, to the least range or set that holds both."""
    wider = {}
    for at in sorted(one.keys() & other.keys()):
        column, allowed = bins.columns[at], one[at] | other[at]
        if column.is_ordered and (filled := allowed & (1 << column.filled) - 1):
            allowed |= (1 << filled.bit_length()) - (filled & -filled)
        if allowed != every_bin(column):
            wider[at] = allowed
    return wider


def without(premise: Premise, removed: Premise, bins: Bins) -> Iterator[Premise]:
    """Premises that together cover the rows which meet `premise` but not `removed`."""
    for at, allowed in removed.items():
        if rest := both(premise, {at: every_bin(bins.columns[at]) & ~allowed}):
            yield rest


def labels_of(rules: Sequence[Rule], default: int) -> Ints:
    return np.array([*(rule.label for rule in rules), default])


class LabelledRows:
    """Binned rows with the model's answers, on which rules are measured."""

    def __init__(self, places: Ints, answers: Ints) -> None:
        self.places, self.answers = np.asfortranarray(places), answers
        self.default = int(np.bincount(answers).argmax())
        self._met: dict[tuple[int, int], Bools] = {}

    def covered(self, premise: Premise) -> Bools:
        covered = np.ones(len(self.answers), bool)
        for condition in premise.items():
            if condition not in self._met:
                self._met[condition] = covers(dict([condition]), self.places)
            covered &= self._met[condition]
        return covered

    def errors(self, rule: Rule) -> Bools:
        wrong: Bools = self.covered(rule.premise) & (self.answers != rule.label)
        return wrong

    def deciders(self, rules: Sequence[Rule]) -> Ints:
        """The position of the first rule that covers each row, or else the number of rules."""
        deciders = np.full(len(self.answers), len(rules))
        for position, rule in reversed(list(enumerate(rules))):
            deciders[self.covered(rule.premise)] = position
        return deciders


class RuleList(Record):
    """The first rule that covers a row decides. The default decides for the rest."""

    rules: tuple[Rule, ...]
    default: int = Field(ge=0)
    majority: float
    """The fidelity of always giving the model's commonest answer."""
    coverages: tuple[float, ...]
    fidelities: tuple[float, ...]
    """For each rule and then the default: the share of rows it decides, and of those the model agrees on."""

    def fits(self, schema: PublicSchema) -> bool:
        is_whole = len(self.coverages) == len(self.fidelities) == len(self.rules) + 1
        return is_whole and self.default < len(schema.classes) and fit_schema(self.rules, schema)

    @classmethod
    def measured(cls, rules: Sequence[Rule], default: int, places: Ints, answers: Ints) -> Self:
        deciders, size = LabelledRows(places, answers).deciders(rules), len(rules) + 1
        decided = np.bincount(deciders, minlength=size)
        agreed = np.bincount(deciders, labels_of(rules, default)[deciders] == answers, size)
        return cls(
            rules=tuple(rules),
            default=default,
            majority=np.bincount(answers).max() / len(answers),
            coverages=tuple(decided / len(places)),
            fidelities=tuple(agreed / np.maximum(decided, 1)),
        )

    @property
    def fidelity(self) -> float:
        return float(np.dot(self.coverages, self.fidelities))

    @property
    def coverage(self) -> float:
        return sum(self.coverages[:-1])

    def probabilities(self, places: Ints, classes: int) -> Floats:
        """The deciding rule's fidelity for its own class, and the rest in equal parts for the others."""
        covered = [*(covers(rule.premise, places) for rule in self.rules), np.ones(len(places), bool)]
        deciders = np.argmax(covered, axis=0)[:, None]
        is_own: Bools = labels_of(self.rules, self.default)[deciders] == np.arange(classes)
        fidelity: Floats = np.array(self.fidelities)[deciders]
        return np.where(is_own, fidelity, (1 - fidelity) / (classes - 1))


def conditions(premise: Premise, bins: Bins) -> list[str]:
    """In the columns' own names and units, such as `30 < age <= 45`."""
    return [_condition(bins.columns[at], allowed) for at, allowed in sorted(premise.items())]


def _condition(bins: ColumnBins, allowed: int) -> str:
    name, places = bins.column.name, range(bins.count)
    if not bins.is_ordered:
        labels = (*bins.column.field.labels, "(blank)")
        inside, outside = ([labels[at] for at in places if allowed >> at & 1 == bit] for bit in (1, 0))
        verb, named = ("is", inside) if len(inside) <= len(outside) else ("is not", outside)
        return f"{name} {verb} {named[0] if len(named) == 1 else '{' + ', '.join(named) + '}'}"
    runs = groupby(places[: bins.filled], lambda at: allowed >> at & 1)
    parts = [_range(bins, list(run)) for is_allowed, run in runs if is_allowed]
    if allowed >> bins.filled:
        parts.append(f"{name} is blank")
    return parts[0] if len(parts) == 1 else f"({' or '.join(parts)})"


def _range(bins: ColumnBins, run: list[int]) -> str:
    name, has_low, has_high = bins.column.name, run[0] > 0, run[-1] < len(bins.edges)

    def edge(at: int) -> str:
        value = bins.column.field.show(float(bins.edges[at]))
        return np.format_float_positional(value, trim="-") if isinstance(value, float) else str(value)

    if has_low and has_high:
        return f"{edge(run[0] - 1)} < {name} <= {edge(run[-1])}"
    if has_low:
        return f"{name} > {edge(run[0] - 1)}"
    return f"{name} <= {edge(run[-1])}" if has_high else f"{name} is not blank"
