"""Values from workbooks and frames, as the text that a CSV file would hold."""

import datetime
import re
from decimal import Decimal

import numpy as np

from scfe_core.tables.table import Field

_ONLY_WITH_A_POINT = re.compile(r"-?(\d+\.(\d\d?|\d{4,})|(0|\d{4,})\.\d+|\d\.\d+e[-+]\d+)")
EXACT_WHOLE = 2.0**53
SCALED_PERCENT = "\N{SMALL PERCENT SIGN}"
"""Ends a workbook's fraction that is shown as a percentage. Normalising makes it a plain percent sign."""


def cell_text(value: object, decimal: str = ".") -> str:
    if value is None:
        return ""
    if isinstance(value, float | np.floating):
        is_whole = float(value).is_integer() and abs(float(value)) < EXACT_WHOLE
        return str(int(value)) if is_whole else str(value).replace(".", decimal)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return str(value)


def given_text(value: object, field: Field | None, decimal: str | None = None) -> str:
    """A value from outside the table, as the field's cells spell it. `decimal` is the config's, if any.

    A number takes the column's decimal mark, and so does a text that can only be one with a decimal point.
    """
    text = cell_text(value).strip()
    if not (field and field.notation and field.kind in ("number", "integer")):
        return text
    if isinstance(value, float | np.floating) and re.fullmatch(r".*\.\d{3}", text):
        text += "0"  # so that it cannot be taken for grouped thousands
    mark = decimal or field.notation.decimal or "."
    return text.replace(".", mark) if _ONLY_WITH_A_POINT.fullmatch(text) else text


def as_percentage(fraction: float, decimal: str) -> str:
    """Writes a fraction as a percentage, in decimal arithmetic, since 0.07 * 100 is not 7 in floats."""
    return f"{Decimal(repr(fraction)).scaleb(2):f}".replace(".", decimal) + SCALED_PERCENT


def as_fraction(text: str, decimal: str) -> str:
    """Undoes `as_percentage`, and leaves any other text."""
    try:
        shown = text.removesuffix(SCALED_PERCENT)
        fraction = None if shown == text else float(Decimal(shown.replace(decimal, ".")).scaleb(-2))
    except ArithmeticError:
        return text
    return text if fraction is None else cell_text(fraction, decimal)
