"""Reads a sheet of an Excel workbook as the text that its cells stand for."""

import re
import warnings
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.formula.tokenizer import TokenizerError
from openpyxl.formula.translate import TranslatorError

from scfe_core.config.sections.data_and_columns import FileFormat
from scfe_core.errors import InputError
from scfe_core.limits import MAX_CELLS, MAX_SHEET_ROWS, UNPACKED_TEXT_BYTES, UNPACKED_WORKBOOK_BYTES
from scfe_core.tables.readers.table_extraction import SourceRow, extract_table
from scfe_core.tables.text_grid import Grid, check_unpacked
from scfe_core.tables.values_to_text import as_percentage, cell_text

_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]')
"""The parts of a number format in which a percent sign does not multiply."""
_DAMAGE = (zipfile.BadZipFile, zlib.error, LookupError, ValueError, TypeError, SyntaxError)


def read_workbook(path: Path, file_format: FileFormat, id_name: str | None) -> Grid:
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(part.file_size for part in archive.infolist())
        check_unpacked(path, path.stat().st_size, unpacked, UNPACKED_WORKBOOK_BYTES)
        with _opened(path, file_format.sheet, as_values=True) as sheet:
            reader = _SheetReader(path, file_format.decimal or ".")
            grid = extract_table(str(path), reader.rows(sheet), file_format, None, id_name)
        return replace(grid, unsaved=_unsaved_formulas(path, grid, reader))
    except (*_DAMAGE, TokenizerError, TranslatorError):
        raise InputError(f"{path} is not an Excel workbook, or is damaged or has a password") from None


@contextmanager
def _opened(path: Path, title: str | None, *, as_values: bool) -> Iterator[Any]:
    with (
        warnings.catch_warnings(action="ignore"),  # they are about styles, or quote cells
        closing(openpyxl.load_workbook(path, read_only=True, data_only=as_values)) as book,
    ):
        sheet = _choose_sheet(path, book, title)
        sheet.reset_dimensions()  # some programs record a wrong size, which would cut the table short
        yield sheet


def _choose_sheet(path: Path, book: Any, title: str | None) -> Any:
    for sheet in book.worksheets:
        if sheet.title.casefold() == title.casefold() if title else sheet.sheet_state == "visible":
            return sheet
    raise InputError(f"{path} has no such sheet", f"set `data.sheet` to one of: {', '.join(book.sheetnames)}")


class _SheetReader:
    def __init__(self, path: Path, decimal: str) -> None:
        self._path, self._decimal = path, decimal
        self.valueless: dict[int, list[int]] = defaultdict(list)
        """By row, the cells that are stored without a value: they are only formatted, or are formulas."""
        self.blank_lines: set[int] = set()

    def rows(self, sheet: Any) -> Iterator[SourceRow]:
        path, file_bytes, cell_count, length = self._path, self._path.stat().st_size, 0, 0
        for line, row in enumerate(sheet.iter_rows(), 1):
            if line > MAX_SHEET_ROWS:
                raise InputError(f"{path} numbers its rows past the limit of {MAX_SHEET_ROWS:,}")
            if not row:
                continue
            if (cell_count := cell_count + len(row)) > MAX_CELLS:
                raise InputError(f"{path} has more than the limit of {MAX_CELLS:,} cells")
            cells = ["" if cell is EMPTY_CELL else self._text(line, cell) for cell in row]
            length += sum(map(len, cells))  # one stored string can fill any number of cells
            check_unpacked(path, file_bytes, length, UNPACKED_TEXT_BYTES)
            if "".join(cells).strip():
                yield SourceRow(line, cells)
            elif line in self.valueless:
                self.blank_lines.add(line)

    def _text(self, line: int, cell: Any) -> str:
        text = cell_text(cell.value, self._decimal)
        if cell.data_type != "n":
            return text
        if cell.value is None:
            self.valueless[line].append(cell.column - 1)
            return text
        shown_as = cell.number_format
        if "%" in shown_as and "%" in _LITERAL.sub("", shown_as):
            return as_percentage(cell.value, self._decimal)
        is_padded = text.isdecimal() and not shown_as.strip("0")
        return text.zfill(len(shown_as)) if is_padded else text  # the format 00000 shows 7 as 00007


def _unsaved_formulas(path: Path, grid: Grid, reader: _SheetReader) -> dict[int, list[int]]:
    """By column, their rows. openpyxl gives either values or formulas, so this takes a second pass."""
    # A row that holds nothing but such formulas has been dropped as blank.
    dropped = {line for line in reader.blank_lines if line >= grid.lines[0] - 1}
    suspects = dropped | (reader.valueless.keys() & grid.lines.tolist())
    unsaved = defaultdict(list)
    if suspects:
        with _opened(path, grid.file_format.sheet, as_values=False) as sheet:
            for line, row in enumerate(sheet.iter_rows(max_row=max(suspects)), 1):
                for at in reader.valueless[line] if line in suspects else ():
                    if row[at].data_type == "f":
                        unsaved[at].append(line)
    return dict(unsaved)
