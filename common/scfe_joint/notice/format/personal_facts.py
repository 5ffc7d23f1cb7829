"""What a party tells the person about their own row: each value, with the words that make it readable."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any, Literal, Self

from scfe_core.config.sections.data_and_columns import ColumnRule, rule_for, words_for
from scfe_core.config.sections.decision_and_letter import MAX_CONTACT_LENGTH, Organisation
from scfe_core.config.sections.knock_outs import KnockOutRule
from scfe_core.limits import MAX_KNOCK_OUTS, MAX_NAME_LENGTH
from scfe_core.structure.knock_outs import KnockOuts
from scfe_core.structure.relations.relation_checks import OneHot, are_flag_labels, bind
from scfe_core.tables.column_encoding import POOLED_LABEL, Column, ColumnShape, Schema
from scfe_core.tables.parsing.protected_columns import is_advised
from scfe_core.tables.table import Field, Table
from scfe_core.text_normalisation import words_of
from scfe_core.type_aliases import Cell, Kind, Record
from scfe_joint.notice.format.encrypted_envelope import as_json
from scfe_joint.report.formatting import is_set, readable

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f]")
_CURRENCY = re.compile(r"[$£€¥₹]|\b(EUR|USD|GBP|CHF|CAD|AUD|SEK|NOK|DKK|PLN|INR)\b")
_NO_FLAG = re.compile(r"\b(sex|gender|race|type|group|class|code|status|n|num|number|count)\b")
"""With such a name, a column of zeros and ones does not mean no and yes."""
_BYTES_PER_CHARACTER = 4  # in JSON, once the control characters are gone
_BYTES_PER_ESCAPE = 6
_BYTES_PER_COLUMN, _BYTES_PER_LABEL = 500, 80
_TEXT_LENGTHS = (100, 50, 25, 10)
"""Texts that overflow their room are cut to each of these in turn. At the last, any facts fit."""


class Fact(Record):
    """One column, with the person's value in it. Format 1 has the fields up to `is_state`."""

    name: str
    label: str
    unit: str
    kind: Kind
    categories: tuple[str, ...]
    """The schema's, and then one for the rare ones: the person's own label, if that is rare."""
    value: float | None
    is_state: bool
    """Whether the value is one of the column's `codes`, and so no amount."""
    decimals: int = 0
    """The fewest that are shown."""
    words: tuple[tuple[float, str], ...] = ()
    """Values, with what is shown in place of each."""
    is_flag: bool = False
    """Whether the other values are shown as yes and no."""
    group: str = ""
    choice: str = ""
    """For a flag of a one-hot group: the group's label, and what its line says when this flag is set."""
    follows: tuple[int, ...] = ()
    """The places of the party's columns that this one is derived from, or is a near copy of."""
    compared: Literal["", "lower", "higher"] = ""
    """How an amount compares with the median of the party's synthetic rows."""

    def show(self, value: float | None) -> Cell:
        if value is None:
            return None
        if self.kind == "category" and value not in range(len(self.categories)):
            raise ValueError("no category has this code")
        return Field(name=self.name, kind=self.kind, labels=self.categories).show(value)

    def cut(self, length: int) -> Self:
        update: dict[str, Any] = {
            name: _fitted(getattr(self, name), length) for name in ("label", "unit", "group", "choice")
        }
        update["categories"] = tuple(_fitted(label, length) for label in self.categories)
        update["words"] = tuple((value, _fitted(text, length)) for value, text in self.words)
        if length == _TEXT_LENGTHS[-1]:
            update |= {"words": tuple(own for own in update["words"] if own[0] == self.value), "follows": ()}
        return self.model_copy(update=update)


class KnockOut(Record):
    """A rule of this party's that the person fails, and that declines them whatever the score."""

    column: int
    """The place of the first column that it names."""
    reason: str


class PartyFacts(Record):
    """A party, and what it holds about the person. It has nothing of anyone else's row."""

    name: str
    contact: str
    facts: tuple[Fact, ...]
    gives_advice: bool = True
    """Whether it has declared a column that may change."""
    knock_outs: tuple[KnockOut, ...] = ()
    room: int = 0
    """The bytes that it is padded to, which no value changes."""


class FactSheet:
    """All of a party's facts but the values, worked out once for any number of people.

    `people` is a table that the schema has adopted. `same_as` gives, for each column, the place of the one
    that stands for it among near copies. `medians` are by column.
    """

    def __init__(
        self,
        party: Organisation,
        rules: Mapping[str, ColumnRule],
        schema: Schema,
        people: Table,
        same_as: Sequence[int] = (),
        medians: Sequence[float] = (),
    ) -> None:
        self._columns, self._people, self._medians = schema.columns, people, dict(enumerate(medians))
        self._rules = [rule_for(rules, column.name) for column in schema.columns]
        more: list[dict[str, Any]] = [{} for _ in schema.columns]
        for at, leader in enumerate(same_as):
            more[at]["follows"] = (int(leader),) * int(leader != at)
        for relation in bind(schema.relations, schema.columns):
            if isinstance(relation, OneHot):
                taken = {own.get("group") for own in more}
                group, choices = _one_hot_words(
                    relation.columns, [self._rules[at] for at in relation.at], taken
                )
                for at, choice in zip(relation.at, choices, strict=True):
                    more[at] = {"group": group, "choice": choice, "is_flag": True}
            elif relation.derived is not None:
                more[relation.derived]["follows"] = tuple(at for at in relation.at if at != relation.derived)
        facts = map(_blank_fact, schema.columns, people.fields, self._rules, more)
        self._blank = PartyFacts(
            name=_fitted(party.name or ""),
            contact=_fitted(party.contact or "", MAX_CONTACT_LENGTH),
            facts=tuple(facts),
            gives_advice=any(map(is_advised, (column.name for column in schema.columns), self._rules)),
            room=facts_room(schema.shapes),
        )

    @property
    def labels(self) -> tuple[str, ...]:
        """What a letter calls each column. They depend on no person."""
        return tuple(fact.group or fact.label for fact in self._blank.facts)

    def about(self, row: int, knock_outs: Sequence[KnockOut] = ()) -> PartyFacts:
        """The facts of the person in this row."""
        facts = [self._filled(at, value) for at, value in enumerate(self._people.values[row].tolist())]
        failed = [own.model_copy(update={"reason": _fitted(own.reason)}) for own in knock_outs]
        whole = self._blank.model_copy(
            update={"facts": tuple(facts), "knock_outs": tuple(failed[:MAX_KNOCK_OUTS])}
        )
        for length in _TEXT_LENGTHS:
            if len(as_json(whole)) <= whole.room:
                break
            whole = whole.model_copy(update={"facts": tuple(fact.cut(length) for fact in facts)})
        return whole

    def _filled(self, at: int, value: float) -> Fact:
        blank, column = self._blank.facts[at], self._columns[at]
        update: dict[str, Any] = {
            "value": None if math.isnan(value) else value,
            "is_state": value in column.codes,
        }
        is_amount = column.kind in ("number", "integer") and not (blank.is_flag or update["is_state"])
        if is_amount and all(value != named for named, _ in blank.words):
            median = self._medians.get(at, math.nan)
            update["compared"] = "lower" if value < median else "higher" if value > median else ""
        if column.kind == "category" and value >= (rare := len(column.categories)):
            label = str(self._people.fields[at].show(value))
            update |= {"value": float(rare), "categories": (*blank.categories[:-1], _fitted(label))}
            if words := words_for(self._rules[at].values, label):
                update["words"] = (*blank.words, (float(rare), _fitted(words)))
        return blank.model_copy(update=update)


def failed_rules(rules: Sequence[KnockOutRule], people: Table, row: int) -> list[KnockOut]:
    """Those of a party's knock-out `rules` that the person in this row fails, in the config's order."""
    applied = KnockOuts(rules, people.fields)
    each = zip(rules, applied.columns, applied.failed(people.values[[row]])[0], strict=True)
    return [KnockOut(column=at, reason=rule.reason) for rule, at, is_failed in each if is_failed]


def facts_room(columns: Sequence[ColumnShape]) -> int:
    """The bytes that a party's facts are padded to. The peer knows the columns' shapes already."""
    about_party = (1 + MAX_KNOCK_OUTS) * (MAX_NAME_LENGTH + 10) + MAX_CONTACT_LENGTH
    return _BYTES_PER_CHARACTER * about_party + sum(
        _BYTES_PER_COLUMN + _BYTES_PER_ESCAPE * len(own.name) + _BYTES_PER_LABEL * own.width
        for own in columns
    )


def is_flag(column: Column) -> bool:
    """Whether its values read well as yes and no."""
    is_binary = column.kind == "integer" and (column.low, column.high) == (0, 1)
    return (is_binary or are_flag_labels(column.categories)) and not _NO_FLAG.search(words_of(column.name))


def fewest_decimals(column: Column, unit: str) -> int:
    """Money keeps its two decimals."""
    return 2 if column.decimals == 2 or (column.decimals == 1 and _CURRENCY.search(unit)) else 0


def _blank_fact(column: Column, field: Field, rule: ColumnRule, more: dict[str, Any]) -> Fact:
    unit, words = rule.unit or "%" * field.is_percent, list[tuple[float, str]]()
    if column.kind == "category":
        given = (words_for(rule.values, label) for label in column.categories)
        words = [(at, _fitted(text)) for at, text in enumerate(given) if text]
    elif column.kind != "date":
        for key, text in rule.values.items():
            with suppress(ValueError):
                words += [(float(key), _fitted(text))] * math.isfinite(float(key))
    return Fact(
        name=column.name,
        label=_fitted(rule.label or readable(column.name)),
        unit=_fitted(unit),
        kind=column.kind,
        categories=(*map(_fitted, column.categories), POOLED_LABEL) if column.kind == "category" else (),
        value=None,
        is_state=False,
        decimals=fewest_decimals(column, unit),
        words=tuple(words),
        **{"is_flag": is_flag(column) and not unit} | more,
    )


def _one_hot_words(
    columns: Sequence[Column], rules: Sequence[ColumnRule], taken: set[str | None]
) -> tuple[str, list[str]]:
    """`home_rent` and `home_own` become "Home", with "Rent" and "Own". A `label` that all the flags share
    names the group, and each flag's own `label`, or its `values` entry for being set, names its choice."""
    names, labels = [readable(column.name) for column in columns], {rule.label for rule in rules}
    shared = rules[0].label if len(labels) == 1 else None
    places = zip(*(name.split()[:-1] for name in names), strict=False)
    prefix = " ".join(words[0] for words in takewhile(lambda words: len(set(words)) == 1, places))
    choices = []
    for column, rule, name in zip(columns, rules, names, strict=True):
        cells = column.categories or (0, 1)
        when_set = words_for(rule.values, next((own for own in cells if is_set(own)), 1))
        own = when_set if shared or not rule.label else rule.label
        own = None if is_set(own) else own
        choices.append(_fitted(own or readable(name.removeprefix(prefix))))
    group = shared or prefix
    is_useless = not group or group in taken or group.lower() in ("is", "has")
    return _fitted(" / ".join(choices) if is_useless else group), choices


def _fitted(text: str, length: int = MAX_NAME_LENGTH) -> str:
    text = _CONTROL.sub(" ", text)
    return text if len(text) <= length else text[: length - 1] + "…"
