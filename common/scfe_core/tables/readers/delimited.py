"""Reads CSV, TSV and other text with a separator between its cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from scfe_core.config.sections.data_and_columns import FileFormat
from scfe_core.errors import InputError
from scfe_core.limits import MAX_ROW_LENGTH
from scfe_core.tables.readers.table_extraction import SAMPLE_ROWS, SourceRow, extract_table
from scfe_core.tables.text_grid import Grid

_SEPARATORS = "\t;|,"
"""In order of preference when several fit: a comma is the likeliest to be part of a cell."""
_QUOTED = re.compile(rf'(?<![^{_SEPARATORS} \r\n])(?:"[^"]*(?:"|\Z))+')
"""A quoted cell, which may hold line ends, and may run past the end of the sample."""
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


def read_delimited(path: Path, file_format: FileFormat, id_name: str | None) -> Grid:
    try:
        with path.open(encoding=file_format.encoding, errors="surrogateescape", newline="") as file:
            unterminated: list[int] = []
            lines = _lines(path, file, unterminated)
            head = list(islice(lines, SAMPLE_ROWS + (file_format.header_line or 0)))
            declared = re.fullmatch(r"sep=(.)\s*", head[0]) if head else None
            if declared:  # Excel's way to name the separator
                head[0] = "\n"
            separator = file_format.separator or (declared[1] if declared else _find_separator(head))
            records = _records(path, chain(head, lines), separator)
            grid = extract_table(str(path), records, file_format, separator, id_name)
            is_open = unterminated and not grid.warnings  # a row of totals shows that the file is complete
            return replace(grid, unterminated=int(grid.lines[-1]) if is_open else None)
    except UnicodeError:  # the decoders of UTF-16 and UTF-32 cannot escape every byte
        raise _wrong_encoding(str(path), file_format.encoding) from None


def _lines(path: Path, file: TextIO, unterminated: list[int]) -> Iterator[str]:
    for line, text in enumerate(iter(lambda: file.readline(MAX_ROW_LENGTH + 1), ""), 1):
        if len(text) > MAX_ROW_LENGTH:
            raise _too_long(path, line)
        if not text.isascii() and _ESCAPED_BYTE.search(text):
            raise _wrong_encoding(f"{path}, line {line}", file.encoding)
        if text[-1] not in "\r\n" and text.strip():
            unterminated.append(line)
        yield text


def _wrong_encoding(place: str, encoding: str) -> InputError:
    hint = "save it as UTF-8, or set `data.encoding`, such as cp1252 or utf-16"
    return InputError(f"{place}: this is not {encoding.removesuffix('-sig')} text", hint)


def _too_long(path: Path, line: int) -> InputError:
    return InputError(f"{path}, line {line}: a row has more than the limit of {MAX_ROW_LENGTH:,} characters")


def _find_separator(head: list[str]) -> str:
    unquoted = re.split("[\r\n]", _QUOTED.sub("", "".join(head)))

    def agreeing_lines(separator: str) -> int:
        widths = Counter(line.count(separator) for line in unquoted if separator in line)
        return max(widths.values(), default=0)

    best = max(_SEPARATORS, key=agreeing_lines)
    return best if agreeing_lines(best) else ","


def _records(path: Path, lines: Iterable[str], separator: str) -> Iterator[SourceRow]:
    spanned: list[str] = []
    line, held = 1, None

    def noted() -> Iterator[str]:
        length = 0
        # The added blank line ends up inside the last record exactly when a quote is left open.
        for text in chain(lines, ["\n"]):
            length = len(text) + (length if spanned else 0)
            if length > MAX_ROW_LENGTH:
                raise _too_long(path, line)
            spanned.append(text)
            yield text

    is_stray = False
    try:
        for cells in csv.reader(noted(), delimiter=separator, skipinitialspace=True):
            if held and is_stray:
                raise InputError(
                    f"{path}, line {held.line}: a quote takes in all rows to line {line - 1}",
                    "remove that quote; if the cell does hold those lines, remove its line breaks",
                )
            if held:
                yield held
            held = SourceRow(line, cells) if "".join(cells).strip() else None
            is_stray = len(spanned) > 1 and _swallows_rows(spanned, separator, len(cells))
            line += len(spanned)
            spanned.clear()
    except csv.Error:
        raise InputError(
            f"{path}, line {line}: a quote is never closed, "
            f"or a cell has more than the limit of {csv.field_size_limit():,} characters"
        ) from None
    if held:
        raise InputError(f"{path}, line {held.line}: a quote is never closed")


def _swallows_rows(lines: list[str], separator: str, width: int) -> bool:
    """Whether a record of several lines comes from stray quotes, and not from line breaks in a cell."""
    unpadded = (re.sub(r'" +', '"', line) for line in lines) if separator != " " else lines
    try:
        next(csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    are_rows = width > 1 and all(line.count(separator) == width - 1 for line in lines if line.strip())
    return are_rows and max(width, len(lines)) > 2  # two lines with one comma each are as likely an address
