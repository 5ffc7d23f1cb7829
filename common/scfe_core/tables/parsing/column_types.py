"""Parses a column of text into values, by the type that is declared or that its cells suggest."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from scfe_core.tables.parsing.dates import are_compact_dates, read_dates
from scfe_core.tables.parsing.numbers import (
    NumberReader,
    NumericTexts,
    count_decimals,
    find_numbers,
    read_numbers,
)
from scfe_core.tables.table import FLAG_OFF, FLAG_ON, Field, Notation
from scfe_core.tables.text_grid import MAYBE_MISSING, Cells, Grid, RowError, is_among, matches
from scfe_core.text_normalisation import fold, words_of
from scfe_core.type_aliases import Bools, Floats, Kind

FEW_VALUES = 10
_MOSTLY = 0.8
_TRUTH_WORDS = (("no", "false"), ("yes", "true"))
_FLAGS = [set(pair) for pair in zip(FLAG_OFF, FLAG_ON, strict=True)]
"""In each pair, the label for no sorts first."""
_WHOLE_WITH_DECIMALS = re.compile(r"-?(?:[1-9]\d*|0)[.,]00?|-?\d(?:\.\d+)?[eE][-+]\d\d?")
_POSTCODE = re.compile(r"(.* )?((zip|post|postal) ?code|zip|plz)")


@dataclass(frozen=True)
class ParsedColumn:
    field: Field
    values: Floats

    @property
    def distinct(self) -> Floats:
        return np.unique(self.values[~np.isnan(self.values)])

    def with_field(self, **changes: object) -> "ParsedColumn":
        return ParsedColumn(self.field.model_copy(update=changes), self.values)


class ColumnParser:
    """Parses the columns of one grid. A cell that cannot be read is an error."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._numbers = NumberReader(grid)

    def infer(self, cells: Cells, *, most_codes: int) -> ParsedColumn:
        """Infers the column's type. At most `most_codes` distinct whole numbers make a category."""
        if self._grid.positions[fold(cells.name)] in self._grid.categorical:
            return self._as_labels(cells, ())
        spelling = find_numbers(cells)
        if _is_numeric(spelling):
            typed = self._as_numbers(spelling)
            if typed.field.kind == "number":
                return typed
            if len(typed.distinct) > most_codes and not _POSTCODE.fullmatch(words_of(cells.name)):
                return self.read_as(cells, "date") if are_compact_dates(cells) else typed
        elif cells.share(spelling.numeric) < _MOSTLY:
            days, notation = read_dates(self._grid, cells, declared=False)
            if _are_mostly(cells, ~np.isnan(days)):
                return self._as_dates(cells, days, notation)
        return self._as_labels(cells, ())

    def read_as(self, cells: Cells, kind: Kind) -> ParsedColumn:
        """The column as the config declares it."""
        if kind == "number":
            return self._as_numbers(find_numbers(cells)).with_field(kind=kind)
        typed = self.read_like(cells, Field(name=cells.name, kind=kind))
        if kind == "integer" and typed.field.decimals:
            raise RowError(
                f"{self._grid.place(typed.values % 1 > 0)}: `{cells.name}` has fractions",
                "declare it as `type: number`",
            )
        return typed

    def read_like(self, cells: Cells, field: Field) -> ParsedColumn:
        """The column as an existing model knows it, with the labels that the cells have.

        If the field has a notation, each cell is read by that alone. Otherwise the cells settle one.
        """
        notation, decimal = field.notation, self._grid.file_format.decimal
        if field.kind == "category" and notation:
            typed = self._as_labels(self._as_known_labels(cells, field, notation), MAYBE_MISSING)
        elif field.kind == "category":
            typed = self._as_labels(cells, field.labels)
        elif field.kind == "date":
            typed = self._as_dates(cells, *read_dates(self._grid, cells, declared=True, settled=notation))
        elif notation:
            values = read_numbers(cells, field, notation, decimal)
            self._refuse_unread(cells, values, "a number", "data.decimal")
            return ParsedColumn(field, values[cells.codes])
        else:
            typed = self._as_numbers(find_numbers(cells))
        found = {"decimals": max(field.decimals, typed.field.decimals), "labels": typed.field.labels}
        return ParsedColumn(field, typed.values).with_field(
            **found, notation=notation or typed.field.notation
        )

    def plain_texts(self, cells: Cells) -> list[str]:
        """Each text as a default file would spell it. Digits are kept as they are, since they may be IDs."""
        spelling = find_numbers(cells)
        texts = np.where(cells.missing, "", np.array(cells.texts.to_pylist(), dtype=object))
        if _is_numeric(spelling):
            plain = spelling.plain_texts(self._numbers.decimal_mark(spelling)).to_pylist()
        elif cells.share(spelling.numeric) < _MOSTLY:
            days, _ = read_dates(self._grid, cells, declared=False)
            plain = [Field(name=cells.name, kind="date").show(day) for day in days.tolist()]
        else:
            return list(texts)
        is_read = np.array([text is not None for text in plain], dtype=np.bool_)
        if not _are_mostly(cells, is_read):
            return list(texts)
        return list(np.where(is_read, np.array(plain, dtype=object), np.where(cells.filled, texts, "")))

    def _as_numbers(self, spelling: NumericTexts) -> ParsedColumn:
        cells, values = spelling.cells, self._numbers.values(spelling)
        self._refuse_unread(cells, values, "a number", "data.decimal")
        decimals = count_decimals(values, is_scientific=bool(matches(spelling.bare, r".*\d[eE]\+?\d+").any()))
        field = Field(name=cells.name, kind="number" if decimals else "integer", decimals=decimals)
        return self._with_notation(
            cells, ParsedColumn(field, values[cells.codes]), self._numbers.notation(spelling)
        )

    def _as_dates(self, cells: Cells, days: Floats, notation: Notation) -> ParsedColumn:
        self._refuse_unread(cells, days, "a date", "data.date_format")
        return self._with_notation(
            cells, ParsedColumn(Field(name=cells.name, kind="date"), days[cells.codes]), notation
        )

    def _as_labels(self, cells: Cells, known_labels: Sequence[str]) -> ParsedColumn:
        return self._with_notation(cells, _as_categories(cells, known_labels), Notation())

    def _with_notation(self, cells: Cells, typed: ParsedColumn, notation: Notation) -> ParsedColumn:
        of_file = {"missing": cells.markers, "is_unterminated": self._grid.unterminated is not None}
        return typed.with_field(notation=notation.model_copy(update=of_file))

    def _as_known_labels(self, cells: Cells, field: Field, notation: Notation) -> Cells:
        """Each text as the field's labels spell it. Among codes, or yes and no, `NA` is a blank."""
        texts, label_of = cells.texts.to_pylist(), {fold(label): label for label in field.labels}
        if notation.is_numeric:
            numbers = read_numbers(cells, field, notation, self._grid.file_format.decimal).tolist()
            texts = [str(int(n)) if n.is_integer() else text for n, text in zip(numbers, texts, strict=True)]
        flags = label_of.keys() if label_of.keys() in _FLAGS else label_of.keys() & {"no", "yes"}
        if len(flags) == len(_TRUTH_WORDS):
            for key, words in zip(sorted(flags), _TRUTH_WORDS, strict=True):
                label_of = dict.fromkeys(words, label_of[key]) | label_of
        if are_codes(Cells.of(field.name, pa.chunked_array([field.labels], pa.string()))):
            label_of = dict.fromkeys(MAYBE_MISSING, "") | label_of
        return replace(cells, texts=pa.array([label_of.get(fold(text), text) for text in texts], pa.string()))

    def _refuse_unread(self, cells: Cells, values: Floats, expected: str, setting: str) -> None:
        unread = np.isnan(values) & cells.filled
        if unread.any():
            place = self._grid.place(unread[cells.codes])
            raise RowError(
                f"{place}: `{cells.name}` has a cell that is not {expected}",
                f"correct it, or list it in `data.missing` if it means no value; else check `{setting}`, "
                "or give the column `type: category` or `type: ignore`",
            )


class LenientParser(ColumnParser):
    """Marks the cells that cannot be read, where a `ColumnParser` refuses their column."""

    def read_each(self, position: int, field: Field) -> tuple[ParsedColumn, Bools]:
        """The grid's column at `position` as `read_like` gives it, and the rows that could not be read."""
        self._unread = np.zeros(len(self._grid.lines), bool)
        return self.read_like(self._grid.cells(position, field), field), self._unread

    def _refuse_unread(self, cells: Cells, values: Floats, expected: str, setting: str) -> None:
        self._unread = (np.isnan(values) & cells.filled)[cells.codes]


def _are_mostly(cells: Cells, read: Bools) -> bool:
    """Whether so many cells were `read` that the rest are slips, or a few words in place of values."""
    others = (cells.filled & ~read).sum()
    return cells.share(read) >= _MOSTLY or bool(read.sum() > FEW_VALUES and others <= 3)


def _is_numeric(spelling: NumericTexts) -> bool:
    cells, numeric = spelling.cells, spelling.numeric
    if matches(cells.texts, r"0\d+").any() and matches(cells.texts, r"\d+")[numeric].all():
        return False  # leading zeros mark codes, such as postcodes
    others = cells.counts[cells.filled & ~numeric]
    if len(others) and numeric.sum() <= FEW_VALUES and others.min() >= max(5, len(cells.codes) // 100):
        return False  # a scale such as 0, 1, 2, 3+
    return _are_mostly(cells, numeric)


def are_codes(cells: Cells) -> bool:
    """Whether the labels are all numbers or flags. Among those, `NA` means a missing value."""
    return bool(
        (is_among(cells.texts, FLAG_OFF + FLAG_ON) | matches(cells.texts, r"-?[\d.,]+"))[cells.filled].all()
    )


def _as_categories(cells: Cells, known_labels: Sequence[str]) -> ParsedColumn:
    present = ~cells.missing
    if are_codes(cells):
        present &= cells.filled | is_among(cells.texts, known_labels)
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    keys: list[str | None] = []
    for text, count, is_present in zip(cells.texts.to_pylist(), cells.counts.tolist(), present, strict=True):
        label = _whole(text)
        keys.append(fold(label) if is_present else None)
        if is_present:
            spellings[fold(label)][label] += count
    order = sorted(spellings, key=_natural)
    labels = tuple(min(spellings[key].items(), key=lambda item: (-item[1], item[0]))[0] for key in order)
    code_of: dict[str | None, int] = {key: code for code, key in enumerate(order)}
    codes = np.array([code_of.get(key, np.nan) for key in keys], dtype=np.float64)
    return ParsedColumn(Field(name=cells.name, kind="category", labels=labels), codes[cells.codes])


def _whole(text: str) -> str:
    """The code 1 is the same category when a program has saved it as 1.0."""
    if _WHOLE_WITH_DECIMALS.fullmatch(text) and (value := float(text.replace(",", "."))) % 1 == 0:
        return str(int(value))
    return text


def _natural(key: str) -> tuple[float, str]:
    return (float(key) if key.removeprefix("-").isdecimal() else np.inf, key)
