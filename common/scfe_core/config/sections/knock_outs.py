"""The `knock_outs` section: private rules that decline a person whatever the score."""

import re
from typing import NamedTuple

from pydantic import Field, field_validator

from scfe_core.limits import MAX_NAME_LENGTH
from scfe_core.type_aliases import Record

_NAME = r"(?:`(?P<quoted>(?:[^`]|``)+)`|(?P<bare>[^`<>=!]+?))"
_VALUE = r""""[^"]*"|'[^']*'|[^\s,<>="'][^,<>=]*"""
_CONDITION = re.compile(
    rf"{_NAME}(?:\s+(?P<known>is known)|\s+(?P<member>(?:not )?in)\s*[\[(](?P<listed>.+)[\])]"
    r"|\s*(?P<sign>[<>!=]=|[<>=])\s*(?P<value>.+))"
)
_FORM = (
    "should compare one column with a value, such as `arrears = 0`, `age >= 18`, `home in [own, rent]`, "
    "`home not in [none]` or `income is known`. Give each condition a rule of its own, and put quotes around "
    "a label that has a comma or a sign"
)


class Condition(NamedTuple):
    column: str
    comparison: str
    """One of `in`, `not in`, `is known`, `<`, `<=`, `>` and `>=`."""
    values: tuple[str, ...]


class KnockOutRule(Record):
    unless: str = Field(max_length=2000)
    """What must hold for a person not to be declined."""
    reason: str = Field(min_length=1, max_length=MAX_NAME_LENGTH)
    """What the person is told."""

    @field_validator("unless")
    @classmethod
    def _readable(cls, text: str) -> str:
        _parse(text.strip())
        return text.strip()

    @property
    def condition(self) -> Condition:
        return _parse(self.unless)


def _parse(text: str) -> Condition:
    if not (match := _CONDITION.fullmatch(text)):
        raise ValueError(_FORM)
    written = match["listed"] or match["value"] or ""
    values = re.findall(_VALUE, written)
    if "".join(re.sub(_VALUE, "", written).split()).strip(",") or (match["value"] and len(values) != 1):
        raise ValueError(_FORM)
    comparison = match["known"] or match["member"] or match["sign"]
    return Condition(
        match["bare"] or match["quoted"].replace("``", "`"),
        {"=": "in", "==": "in", "!=": "not in"}.get(comparison, comparison),
        tuple(own[1:-1] if own[0] in "\"'" else own.strip() for own in values),
    )
