"""Reads each cell by the public schema and the file's settings, whatever the other rows hold.

An epsilon bounds what one row can change. That fails if one row can change how the others are read.
"""

import logging
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scfe_core.errors import InputError
from scfe_core.tables.column_encoding import POOLED_LABEL
from scfe_core.tables.parsing.column_types import ColumnParser, ParsedColumn, are_codes
from scfe_core.tables.parsing.numbers import NumberReader, NumericTexts, count_decimals, find_numbers
from scfe_core.tables.table import Field
from scfe_core.tables.text_grid import MAYBE_MISSING, Cells, Grid, is_among, matches
from scfe_core.type_aliases import Bools, Floats

_GROUP_DIGITS = 3
_STRAY_ROWS = 3
_DAY_AND_MONTH = r"(?:\d\d?(?:st|nd|rd|th)?[-/., ] ?){2}\d.*"

log = logging.getLogger(__name__)


class CellParser(ColumnParser):
    """Where only a whole column could tell how a cell is meant, a setting must tell instead.

    Offline, nothing is sent, so there the column may tell.
    """

    def __init__(self, grid: Grid, *, is_offline: bool) -> None:
        super().__init__(grid)
        self._is_offline = is_offline

    def read_like(self, cells: Cells, field: Field) -> ParsedColumn:
        if field.kind == "category":
            return self._labels(cells, field)
        if field.kind == "date":
            if not self._grid.file_format.date_format:
                doubtful = matches(cells.texts, _DAY_AND_MONTH) & cells.filled
                self._ask(
                    cells, doubtful, "the order of day and month", '`data.date_format`, such as "%d/%m/%Y"'
                )
        elif not self._grid.file_format.decimal and (values := self._amounts(cells, field)) is not None:
            self._refuse_unread(cells, values, "a number", "data.decimal")
            decimals = max(field.decimals, count_decimals(values))
            return ParsedColumn(field.model_copy(update={"decimals": decimals}), values[cells.codes])
        return super().read_like(cells, field)

    def _labels(self, cells: Cells, field: Field) -> ParsedColumn:
        """`NA` is a blank if the schema lists only codes, or yes and no. Otherwise it is a label."""
        listed = [label for label in field.labels if label != POOLED_LABEL]
        known = Cells.of(field.name, pa.chunked_array([listed], pa.string()))
        if listed and are_codes(known):
            is_label = cells.filled | is_among(cells.texts, listed)
            cells = replace(cells, texts=pc.if_else(is_label, cells.texts, ""))
        return super().read_like(cells, field.model_copy(update={"labels": (*listed, *MAYBE_MISSING)}))

    def _amounts(self, cells: Cells, field: Field) -> Floats | None:
        """The value of each text, or None if the column has to tell.

        In `1.234` and `1,234` the mark is a decimal mark if it is the usual one for the file's separator,
        or if the schema gives the column that many decimals. Otherwise it groups thousands. The other rows
        can dispute that, which ends in a warning or a refusal, never in another value.
        """
        spelling = find_numbers(cells)
        by_point, by_comma = self._by_mark(spelling, "."), self._by_mark(spelling, ",")
        smaller = np.where(np.isnan(by_point) | (np.abs(by_comma) < np.abs(by_point)), by_comma, by_point)
        doubtful = np.abs(by_point - by_comma) > 0
        if not doubtful.any():
            return smaller
        usual = by_comma if self._grid.separator == ";" else by_point
        values = np.where(doubtful & (field.decimals < _GROUP_DIGITS), usual, smaller)
        disputed = doubtful & (values != self._numbers.values(spelling))
        if disputed.any():
            marked = np.isnan(by_point) != np.isnan(by_comma)
            are_strays = cells.counts[marked].sum() <= _STRAY_ROWS and cells.share(marked) < 0.5
            if not are_strays or field.kind == "integer" or (values != smaller)[disputed].any():
                self._ask(cells, disputed, "the decimal mark", '`data.decimal` to "." or ","')
                return None
            log.warning(
                "%s: in `%s`, the mark before three digits is read as a decimal mark, though other cells "
                "have another; if it groups thousands, set `data.decimal`",
                self._grid.place(disputed[cells.codes]),
                cells.name,
            )
        return values

    def _by_mark(self, spelling: NumericTexts, mark: str) -> Floats:
        settings = self._grid.file_format.model_copy(update={"decimal": mark})
        return NumberReader(replace(self._grid, file_format=settings)).values(spelling)

    def _ask(self, cells: Cells, doubtful: Bools, what: str, setting: str) -> None:
        if doubtful.any() and not self._is_offline:
            raise InputError(
                f"{self._grid.place(doubtful[cells.codes])}: a site reads each cell alone, "
                f"and in `{cells.name}` it cannot tell {what}",
                f"set {setting}",
            )
