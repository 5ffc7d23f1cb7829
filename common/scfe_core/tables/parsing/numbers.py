"""Numbers as people write them: either decimal mark, grouped thousands, accountants' signs and units."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow.compute as pc

from scfe_core.tables.table import Field, Notation
from scfe_core.tables.text_grid import Cells, Grid, RowError, Texts, matches
from scfe_core.type_aliases import Bools, Floats

_SYMBOL = "[$€£¥₹%]"
_UNIT = re.compile(rf"[-+(]?({_SYMBOL}) ?[-\d.,' ]+\)?|[-+]?[\d.,' ]*\d ?({_SYMBOL}|(?<= )[^\d\s]{{1,12}})")
_LARGEST = 1e100
_HUGE = 1e9
_EXACT_DIGITS = 12
_SHOWN_DIGITS = 5
_GROUP_DIGITS = 3


def _pattern(mark: str) -> str:
    group = "[, ']" if mark == "." else "[. ']"
    lakhs = rf"|[1-9]\d?(?:{group}\d\d)+,\d{{3}}" if mark == "." else ""
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+{lakhs})"
    return rf"[-+]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"


_POINT = _pattern(".")
_COMMA = _pattern(",")
_PLAIN = r"-?\d+(?:\.\d+)?"

Mark = Literal[".", ","]


@dataclass(frozen=True)
class NumericTexts:
    """Which of a column's texts are numbers under each decimal mark."""

    cells: Cells
    bare: Texts
    """The texts without their unit, and with the sign in front."""
    by_point: Bools
    by_comma: Bools
    unit: str

    @cached_property
    def numeric(self) -> Bools:
        return (self.by_point | self.by_comma) & self.cells.filled

    @cached_property
    def evident_mark(self) -> Mark | None:
        points = self.cells.share(self.by_point & ~self.by_comma)
        commas = self.cells.share(self.by_comma & ~self.by_point)
        return None if not (points or commas) else "." if points >= commas else ","

    def plain_texts(self, mark: Mark) -> Texts:
        """Each text in the form 1234.5, or null if it is not a number with this decimal mark."""
        valid, texts = (self.by_point if mark == "." else self.by_comma) & self.cells.filled, self.bare
        for sign in " '" + ("," if mark == "." else "."):
            texts = pc.replace_substring(texts, sign, "")
        return pc.if_else(valid, pc.replace_substring(texts, mark, "."), None)

    def values(self, mark: Mark) -> Floats:
        """The value of each text, or NaN."""
        values = self.plain_texts(mark).cast("float64").to_numpy(zero_copy_only=False)
        return np.where(np.abs(values) < _LARGEST, values + 0.0, np.nan)


def find_numbers(cells: Cells, unit: str | None = None) -> NumericTexts:
    """Strips the `unit`, or else the commonest one. Only one goes, so a mix of kg and lb is not numeric."""
    bare = cells.texts
    if not matches(bare, _PLAIN)[cells.filled].all():
        if unit := _find_unit(bare) if unit is None else unit:
            bare = pc.utf8_trim_whitespace(pc.replace_substring(bare, unit, "", max_replacements=1))
        for spelled, plain in (("[\u2212\u2013]", "-"), ("\u2019", "'"), (r"^\((.+)\)$|^(.+)-$", r"-\1\2")):
            bare = pc.replace_substring_regex(bare, spelled, plain)
    return NumericTexts(cells, bare, matches(bare, _POINT), matches(bare, _COMMA), unit or "")


def _find_unit(texts: Texts) -> str:
    found = (_UNIT.fullmatch(text) for text in texts[:100].to_pylist())
    units = Counter(match[1] or match[2] for match in found if match)
    unit, count = units.most_common(1)[0] if units else ("", 0)
    is_remark = not re.fullmatch(_SYMBOL, unit) and 2 * count <= min(len(texts), 100)  # on a few cells
    return "" if is_remark else unit


def read_numbers(cells: Cells, field: Field, notation: Notation, decimal: Mark | None) -> Floats:
    """The value of each text, or NaN, whatever the other texts are. `decimal` is the config's, if it has one.

    A text such as 1,234 is a number under either decimal mark. It is read only where the settled reading is
    in keeping with the training cells, so that a change of locale cannot scale a value by a thousand.
    """
    spelling, mark = find_numbers(cells, notation.unit), decimal or notation.decimal
    if mark is None:
        values, usual = np.fmax(spelling.values("."), spelling.values(",")), ""
    else:
        values, grouping = spelling.values(mark), "," if mark == "." else "."
        seen = notation.marks if mark == notation.decimal else ""
        may_be_fraction = field.decimals >= _GROUP_DIGITS or (field.kind == "number" and grouping not in seen)
        usual = seen + grouping * (field.decimals < _GROUP_DIGITS) + mark * may_be_fraction
    for unusual in set(".,") - set(usual):
        values[spelling.by_point & spelling.by_comma & matches(spelling.bare, f".*[{unusual}].*")] = np.nan
    if notation.needs_percent_sign:
        values[_lacks_percent(cells) & (np.abs(values) < 1) & (values != 0)] = np.nan
    return values


def _lacks_percent(cells: Cells) -> Bools:
    return cells.filled & ~matches(cells.texts, ".*%.*")


class NumberReader:
    """Reads the numbers of one grid, whose other columns may settle what `1,234` means."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid

    def values(self, spelling: NumericTexts) -> Floats:
        return spelling.values(self.decimal_mark(spelling))

    def notation(self, spelling: NumericTexts) -> Notation:
        """What `read_numbers` needs to read any one of these cells as `values` does."""
        numbers = spelling.bare.filter(spelling.numeric)
        is_settled = self._grid.file_format.decimal or matches(numbers, ".*[.,].*").any()
        return Notation(
            is_numeric=True,
            decimal=self.decimal_mark(spelling) if is_settled else None,
            marks="".join(own for own in ".," if matches(numbers, rf".*[{own}]\d{{3}}(?:\D.*)?").any()),
            unit=spelling.unit,
            needs_percent_sign=spelling.unit == "%" and not _lacks_percent(spelling.cells).any(),
        )

    def decimal_mark(self, spelling: NumericTexts) -> Mark:
        grid, cells = self._grid, spelling.cells
        if mark := grid.file_format.decimal or spelling.evident_mark:
            return mark
        with_comma = spelling.numeric & matches(spelling.bare, ".*,.*")
        doubtful = with_comma | (spelling.numeric & matches(spelling.bare, r".*\..*"))
        if not doubtful.any() or (grid.separator is None and not with_comma.any()):
            return "."
        if len(self._marks_in_use) == 1 and (grid.separator or "," in self._marks_in_use):
            return next(iter(self._marks_in_use))
        if not with_comma.any() and grid.separator != ";":
            return "."
        raise RowError(
            f"{grid.place(doubtful[cells.codes])}: in `{cells.name}`, the mark before the last three digits "
            "could be a decimal mark or could group thousands",
            'set `data.decimal` to "." or ","',
        )

    @cached_property
    def _marks_in_use(self) -> set[Mark]:
        grid = self._grid
        spellings = (find_numbers(grid.cells(at)) for at in range(len(grid.names)) if at not in grid.unsaved)
        return {s.evident_mark for s in spellings if s.evident_mark and s.cells.share(s.numeric) == 1}


def count_decimals(values: Floats, *, is_scientific: bool = False) -> int:
    """The fewest decimals that keep every value, or a few digits of the spread for unrounded floats."""
    values = values[~np.isnan(values)]
    is_whole, largest = (values % 1 == 0).all(), np.abs(values).max(initial=0)
    # 5.9069e+18 is whole only because its last digits were never written.
    if is_whole and not (is_scientific and largest >= _HUGE):
        return 0
    magnitude = math.floor(math.log10(largest))
    if is_whole:
        tried = range(-magnitude, min(_EXACT_DIGITS - magnitude, 1))
    else:
        tried = range(max(-magnitude, 0), min(max(_EXACT_DIGITS - magnitude, 3), 100))
    for decimals in tried:
        if np.allclose(np.round(values, decimals), values, rtol=1e-14, atol=0):
            return decimals
    low, high = np.quantile(np.unique(values), [0.25, 0.75])
    spread = math.floor(math.log10(high - low)) if high > low else magnitude
    decimals = _SHOWN_DIGITS - 1 - spread
    return min(decimals, 0) if is_whole else min(max(decimals, 1), 100)
