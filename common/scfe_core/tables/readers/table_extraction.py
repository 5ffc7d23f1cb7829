"""Finds the table in a sheet or a text file: its header, its rows, and what is only decoration."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from scfe_core.config.sections.data_and_columns import FileFormat
from scfe_core.errors import InputError
from scfe_core.tables.text_grid import Grid, Texts, check_size, column_names, ragged_row
from scfe_core.tables.values_to_text import SCALED_PERCENT
from scfe_core.text_normalisation import fold
from scfe_core.type_aliases import Ints

SAMPLE_ROWS = 100
_CHUNK_CELLS = 50_000
_MOST_RAGGED = 100
"""More rows than this with a wrong number of cells are a fault of the whole file."""
_NUMBER = re.compile(rf"\s*[-+]?[.,]?\d[\d\s.,:/eE+-]*[%{SCALED_PERCENT}]?")
_TOTAL = re.compile(r"(grand )?(totals?|sum):?")


class SourceRow(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[int]:
        return [at for at, cell in enumerate(self.cells) if cell.strip()]


def extract_table(
    source: str,
    rows: Iterator[SourceRow],
    file_format: FileFormat,
    separator: str | None,
    id_name: str | None,
) -> Grid:
    """Makes a grid of `rows`, of which none is blank. `id_name` tells the header from a title."""
    if first_line := file_format.header_line:
        rows = (row for row in rows if row.line >= first_line)
    sample = []
    for row in islice(rows, SAMPLE_ROWS):
        check_size(source, 1, len(row.cells))
        sample.append(row)
    if not sample:
        raise InputError(f"{source} is empty" + (" from `data.header_line` on" if first_line else ""))
    if separator and len(sample) > 1 and all(len(row.cells) == 1 for row in sample):
        # Going on would take the whole first row for a column's name, which messages quote.
        raise InputError(
            f"{source} has only one column",
            "set `data.separator` to what stands between its cells, such as `space`",
        )
    header, start = _header(source, sample, file_format, id_name)
    if start == len(sample):
        raise InputError(f"{source} has a header but no rows")
    ragged: dict[int, int] = {}
    body = _fitted(source, chain(sample[start:], rows), len(header), ragged, is_text=separator is not None)
    columns, lines, warnings = _gather(source, body, len(header))
    names = column_names(source, header)
    return Grid(source, names, columns, lines, file_format, separator, warnings, ragged=ragged)


def _header(
    source: str, sample: list[SourceRow], file_format: FileFormat, id_name: str | None
) -> tuple[Sequence[str], int]:
    """The column names, and the place in the sample at which the data start."""
    if (names := file_format.names) is not None:
        if file_format.header_line:
            return names, 1
        start = next((at for at, row in enumerate(sample) if len(row.filled) > 1), 0)
        repeats_names = [fold(cell) for cell in sample[start].cells] == [fold(name) for name in names]
        return names, start + repeats_names
    at = 0 if file_format.header_line else _find_header(source, sample, id_name)
    width = max(row.filled[-1] for row in sample[at:] if len(row.cells) <= len(sample[at].cells)) + 1
    return sample[at].cells[:width], at + 1


def _find_header(source: str, sample: list[SourceRow], id_name: str | None) -> int:
    widths = sorted(len(row.filled) for row in sample)
    usual = widths[len(widths) * 3 // 4]
    wide = [at for at, row in enumerate(sample) if len(row.filled) >= max(min(usual, 2), usual * 0.6)]
    if id_name is not None:
        named = [at for at in wide if fold(id_name) in map(fold, sample[at].cells)]
        if named:
            return max(named, key=lambda at: len(sample[at].filled))
    # Titles, export details and group names have gaps. A header has none, but for an index column's name.
    full = (at for at in wide if len({0, *sample[at].filled}) >= usual)
    for at in (next(full, wide[0]), wide[0]):
        if not _is_data(sample[at], sample[at + 1 :]):
            return at
    raise InputError(
        f"{source} seems to have no header: line {sample[wide[0]].line} looks like data",
        "list the column names in `data.names`, or give the header's line in `data.header_line`",
    )


def _is_data(row: SourceRow, below: list[SourceRow]) -> bool:
    """Whether the row looks like data. A header has words above numbers, and its names do not recur."""
    has_number, repeats = False, 0
    for at in row.filled:
        column = [other.cells[at] for other in below if at < len(other.cells)]
        if _NUMBER.fullmatch(row.cells[at]):
            has_number = True
        elif row.cells[at] in column:
            repeats += 1
        elif 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in column) > len(column):
            return False
    return has_number or 2 * repeats > len(row.filled)


def _fitted(
    source: str, rows: Iterator[SourceRow], width: int, ragged: dict[int, int], *, is_text: bool
) -> Iterator[SourceRow]:
    """Pads or cuts each row to the header's width, and notes in `ragged` those that did not fit it."""
    for row in rows:
        count = len(row.cells)
        if (count < width and is_text) or (count > width and "".join(row.cells[width:]).strip()):
            ragged[row.line] = count
            if len(ragged) > _MOST_RAGGED:
                raise ragged_row(source, *min(ragged.items()), width)
        yield row if count == width else SourceRow(row.line, row.cells[:width] + [""] * (width - count))


def _gather(
    source: str, rows: Iterator[SourceRow], width: int
) -> tuple[tuple[Texts, ...], Ints, tuple[str, ...]]:
    """Turns rows into columns a chunk at a time, since Python's strings take many times Arrow's memory."""
    chunks: list[Texts] = []
    lines: list[int] = []
    while chunk := list(islice(rows, _CHUNK_CELLS // width + 1)):
        lines += [row.line for row in chunk]
        check_size(source, len(lines), width)
        chunks.append(pa.array([cell for row in chunk for cell in row.cells], pa.string()))
        last = chunk[-1]
    cells = pa.chunked_array(chunks).combine_chunks()
    warnings: tuple[str, ...] = ()
    label_at = last.filled[0]
    if len(lines) > 1 and _is_total(last):
        above = cells[label_at:-width:width].to_pylist()
        if last.cells[label_at] not in above:
            warnings = (f"{source}, line {lines.pop()}: a row of totals was skipped",)
    starts = np.arange(len(lines)) * width
    columns = tuple(pa.chunked_array([cells.take(starts + at)]) for at in range(width))
    return columns, np.array(lines, np.int64), warnings


def _is_total(row: SourceRow) -> bool:
    label, *numbers = (row.cells[at] for at in row.filled)
    return bool(_TOTAL.fullmatch(fold(label))) and all(map(_NUMBER.fullmatch, numbers))
