"""A table as text, before its columns are typed. Every file format is first brought into this form."""

import difflib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scfe_core import limits
from scfe_core.config.sections.data_and_columns import FileFormat
from scfe_core.errors import InputError
from scfe_core.tables.table import Field
from scfe_core.tables.values_to_text import SCALED_PERCENT, as_fraction
from scfe_core.text_normalisation import fold, normalise
from scfe_core.type_aliases import Bools, Ints

Texts = Any
"""An Arrow array of strings. Arrow ships no type stubs."""

ALWAYS_MISSING = ("", "?", "n/a", "#n/a", "nan", "null", "<na>", "\\n")
MAYBE_MISSING = ("na", "n.a.", "none", "nil", "nat", "missing", "-", "--", ".", "\u2013", "\u2014")
"""Missing among numbers, dates or yes/no, but real labels among other text: NA is also Namibia."""
_WHOLE_ENDINGS = ("", ".0", ".00", ",0", ",00")
"""The marker -999 is saved as -999.0 in a column that has decimals."""
SHORTENED = r"\d[.,]\d+[eE]\+\d+"
"""What a spreadsheet makes of a long ID."""
_PLACES_SHOWN = 5


class RowError(InputError):
    """A fault in some rows of a table. It stops training, and at serving it affects only those people."""


def matches(texts: Texts, pattern: str) -> Bools:
    return np.asarray(pc.match_substring_regex(texts, f"^(?:{pattern})$"), dtype=np.bool_)


def is_among(texts: Texts, words: Collection[str]) -> Bools:
    lowered = pa.array([normalise(word).lower() for word in words], pa.string())
    return np.asarray(pc.is_in(pc.utf8_lower(texts), lowered), dtype=np.bool_)


@dataclass(frozen=True)
class Cells:
    """One column. Work is done once for each distinct text, and `codes` gives each row's text."""

    name: str
    texts: Texts
    codes: Ints
    markers: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, raw: Texts, markers: tuple[str, ...] = ()) -> Self:
        encoded = pc.dictionary_encode(raw.combine_chunks())
        texts, codes = encoded.dictionary, np.asarray(encoded.indices, dtype=np.int64)
        if not matches(texts, "(?:[!-~]+(?: [!-~]+)*)?").all():  # such ASCII is already in normal form
            encoded = pc.dictionary_encode(pa.array(map(normalise, texts.to_pylist()), pa.string()))
            texts, codes = encoded.dictionary, np.asarray(encoded.indices, dtype=np.int64)[codes]
        return cls(name, texts, codes, markers)

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.texts))

    @cached_property
    def missing(self) -> Bools:
        markers = (marker + end for marker in self.markers for end in _WHOLE_ENDINGS)
        return is_among(self.texts, (*ALWAYS_MISSING, *markers))

    @cached_property
    def filled(self) -> Bools:
        """The texts that cannot be taken for a missing value."""
        return ~(self.missing | is_among(self.texts, MAYBE_MISSING))

    def share(self, chosen: Bools) -> float:
        """The share of the filled rows that hold one of the chosen texts."""
        return float(self.counts[chosen & self.filled].sum() / max(self.counts[self.filled].sum(), 1))


@dataclass(frozen=True)
class Grid:
    source: str
    """What messages call this table."""
    names: tuple[str, ...]
    columns: tuple[Texts, ...]
    lines: Ints
    """Where each row starts in the file."""
    file_format: FileFormat
    separator: str | None = None
    """None where the format stores numbers as numbers."""
    warnings: tuple[str, ...] = ()
    categorical: frozenset[int] = frozenset()
    """The columns that the file itself declares to be categories."""
    unsaved: Mapping[int, list[int]] = field(default_factory=dict)
    """By column, the rows with a formula that was never computed. They matter only if the column is used."""
    ragged: Mapping[int, int] = field(default_factory=dict)
    """By line, the number of cells in each row that has too few or too many."""
    unterminated: int | None = None
    """The line of a text file's last row, if no line break ends it."""

    def cells(self, position: int, known: Field | None = None) -> Cells:
        """One column. A workbook's percentages are fractions if the `known` field was trained on those."""
        name, texts = self.names[position], self.columns[position]
        if lines := self.unsaved.get(position):
            raise RowError(
                f"{self._place(np.array(lines))}: `{name}` has formulas without saved values",
                "open the workbook in a spreadsheet program and save it, or give the column `type: ignore`",
            )
        if known and not known.is_percent and pc.any(pc.ends_with(texts, SCALED_PERCENT)).as_py():
            decimal = self.file_format.decimal or "."
            texts = pa.chunked_array([[as_fraction(text, decimal) for text in texts.to_pylist()]])
        settled = known.notation.missing if known and known.notation else ()
        return Cells.of(name, texts, tuple(dict.fromkeys((*settled, *self.file_format.missing))))

    def take(self, rows: Sequence[int] | Ints) -> Self:
        kept = np.array(rows, np.int64)
        return replace(self, columns=tuple(own.take(kept) for own in self.columns), lines=self.lines[kept])

    @cached_property
    def positions(self) -> dict[str, int]:
        return {fold(name): at for at, name in enumerate(self.names)}

    def find(self, name: str, wanted_by: str, hint: str | None = None) -> int:
        if fold(name) in self.positions:
            return self.positions[fold(name)]
        close = difflib.get_close_matches(fold(name), self.positions, n=1)
        raise InputError(
            f"{self.source} has no column `{name}`, which {wanted_by}",
            f"did you mean `{self.names[self.positions[close[0]]]}`?" if close else hint,
        )

    def place(self, rows: Bools) -> str:
        """Names rows for a message, as in `people.csv, lines 3, 8`. A message never quotes a cell."""
        return self._place(self.lines[rows])

    def _place(self, lines: Ints) -> str:
        unit = ("line" if self.separator else "row") + ("s" if len(lines) > 1 else "")
        more = f" and {len(lines) - _PLACES_SHOWN:,} more" if len(lines) > _PLACES_SHOWN else ""
        return f"{self.source}, {unit} {', '.join(map(str, lines[:_PLACES_SHOWN]))}{more}"


def ragged_row(source: str, line: int, count: int, width: int) -> RowError:
    return RowError(
        f"{source}, line {line}: {count} cell{'s' * (count != 1)}, "
        f"but {width} column name{'s' * (width != 1)}",
        "look there for a note, a cut-off row or an unquoted separator; "
        "else check `data.separator`, `data.header_line` and `data.names`",
    )


def column_names(source: str, header: Iterable[object]) -> tuple[str, ...]:
    names = tuple(normalise(str(name)) or f"column {at}" for at, name in enumerate(header, 1))
    seen: dict[str, int] = {}
    for at, name in enumerate(names, 1):
        if len(name) > limits.MAX_NAME_LENGTH:
            raise InputError(
                f"{source}: the name of column {at} is over {limits.MAX_NAME_LENGTH} characters long"
            )
        if (first := seen.setdefault(fold(name), at)) != at:
            raise InputError(
                f"{source}: columns {first} and {at} have the same name",
                "rename one; if the file has no header, list the column names in `data.names`",
            )
    return names


def check_size(source: str, rows: int, columns: int) -> None:
    if rows > limits.MAX_ROWS:
        raise InputError(f"{source} has more than the limit of {limits.MAX_ROWS:,} rows")
    if columns > limits.MAX_FILE_COLUMNS:
        raise InputError(f"{source} has more than the limit of {limits.MAX_FILE_COLUMNS:,} columns")
    if rows * columns > limits.MAX_CELLS:
        raise InputError(f"{source} has more than the limit of {limits.MAX_CELLS:,} cells")


def check_unpacked(path: Path, file_bytes: int, unpacked: int, allowance: int) -> None:
    limit = min(allowance + limits.MAX_EXPANSION * file_bytes, limits.MAX_FILE_BYTES)
    if unpacked > limit:
        raise InputError(
            f"{path} unpacks to more than the limit of {limit >> 20:,} MiB for a file of its size",
            "save it as CSV",
        )
