"""Converts the labels, dates and numbers in a config into the floats that a table holds for them."""

import contextlib
import datetime
import math
from collections.abc import Sequence

from scfe_core.config.sections.data_and_columns import ColumnRule
from scfe_core.errors import InputError
from scfe_core.tables.table import EPOCH, Field
from scfe_core.text_normalisation import fold


def number_of(value: float | str, field: Field, noun: str = "limit") -> float:
    with contextlib.suppress(ValueError):
        if field.kind == "date":
            return (datetime.date.fromisoformat(str(value)) - EPOCH).days
        if math.isfinite(float(value)):
            return float(value)
    expected = "a date such as 2024-01-31" if field.kind == "date" else "a number"
    raise InputError(f"the {noun} `{value}` on `{field.name}` is not {expected}")


def cells_of(texts: Sequence[str], field: Field, role: str, *, is_strict: bool) -> tuple[float, ...]:
    """With `is_strict` an unknown label is an error, in which `role` joins the label and the column."""
    if field.kind != "category":
        return tuple(number_of(text, field, "value") for text in texts)
    code_of = {fold(label): code for code, label in enumerate(field.labels)}
    if is_strict and (unknown := [label for label in texts if fold(label) not in code_of]):
        raise InputError(f"`{unknown[0]}` {role} `{field.name}`, but the column has no such value")
    return tuple(code_of[fold(label)] for label in texts if fold(label) in code_of)


def codes_of(rule: ColumnRule, field: Field, *, is_strict: bool = False) -> tuple[float, ...]:
    return cells_of(rule.codes or (), field, "is a code of", is_strict=is_strict)


def step_of(rule: ColumnRule, field: Field) -> float | None:
    if rule.step and not math.isclose(round(rule.step, field.decimals), rule.step):
        digit = 10.0**-field.decimals
        raise InputError(
            f"the step {rule.step:g} of `{field.name}` is finer than the column's values",
            f"use a multiple of {digit:g}",
        )
    return rule.step or None
