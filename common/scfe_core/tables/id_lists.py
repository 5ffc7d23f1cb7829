"""Lists of IDs in a file of their own: one ID a line, or a table with a column of IDs.

Light commands use this, so it imports the table libraries only for a list that is a table.
"""

import codecs
import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from scfe_core.errors import InputError
from scfe_core.limits import MAX_FILE_BYTES, MAX_NAME_LENGTH, MAX_ROWS
from scfe_core.text_normalisation import fold, normalise

if TYPE_CHECKING:
    from scfe_core.config.sections.data_and_columns import DataSource
    from scfe_core.tables.text_grid import Grid

_MAX_LINE_LENGTH, _HEADER_WITHIN = 2_000, 20
_NOT_TEXT = (".xlsx", ".xlsm", ".parquet", ".pq")
_SEPARATOR = re.compile(r"[\t;|,]")
_SHORTENED = re.compile(r"\d[.,]\d+[eE]\+\d+")


def people_named(ids: list[str] | None, file: Path | None, data: "DataSource | None" = None) -> list[str]:
    people = [*(ids or []), *(read_id_list(file, data) if file else [])]
    if not people:
        raise InputError("no person is named", "give --id ID, or --ids-file FILE")
    return people


def read_id_list(path: Path, data: "DataSource | None" = None) -> list[str]:
    """The IDs as they are typed, with their order and repeats.

    Args:
        path: One ID a line, or a table whose header names the party's ID columns, or `id`.
        data: The party's own table, for the names of its ID columns and its encoding.
    """
    lines = [] if path.suffix.lower() in _NOT_TEXT else list(_text_lines(path, data))
    has_columns = any(_SEPARATOR.search(own) and is_header(own, data) for _, own in lines[:_HEADER_WITHIN])
    if has_columns or path.suffix.lower() in _NOT_TEXT:
        return [row[0] for row in read_id_table(path, data, ())]
    lines = lines[1:] if lines and is_header(lines[0][1], data) else lines
    if lines and all(re.search(r"[\t;|]|,\S", re.sub(r'"[^"]*"', "x", own)) for _, own in lines):
        raise InputError(
            f"{path} has several columns, and no header that names the column of IDs",
            "add a header with `id`; if each line is one ID, put it in double quotes",
        )
    unquoted = ((at, next(csv.reader([own]))[0] if own.startswith('"') else own) for at, own in lines)
    return [_checked(own, f"{path}, line {at}") for at, own in unquoted if normalise(own)]


def read_id_table(path: Path, data: "DataSource | None", columns: Sequence[str]) -> list[tuple[str, ...]]:
    """For each row of a table with a header: its ID, and then its text in each of the named `columns`."""
    grid = _read_grid(path, data)
    is_own = data is not None and all(fold(name) in grid.positions for name in data.id_columns)
    id_columns = data.id_columns if data and is_own else ("id",)
    cells = [grid.cells(grid.find(name, "this list needs")) for name in (*id_columns, *columns)]
    rows = []
    for line, *row in zip(grid.lines, *(own.texts.take(own.codes).to_pylist() for own in cells), strict=True):
        parts = [_checked(own, f"{path}, line {line}") for own in row[: len(id_columns)]]
        rows.append((data.key_of(parts) if data and len(parts) > 1 else parts[0], *row[len(id_columns) :]))
    return rows


def read_id_lines(path: Path, data: "DataSource | None" = None) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, whole and normalised, with its number. A workbook's rows are its lines."""
    if path.suffix.lower() in _NOT_TEXT:
        grid = _read_grid(path, data)
        rows = [grid.names, *zip(*(own.to_pylist() for own in grid.columns), strict=True)]
        return zip([1, *grid.lines.tolist()], (normalise(",".join(row)) for row in rows), strict=True)
    return ((at, normalise(line)) for at, line in _text_lines(path, data, strip=""))


def is_header(line: str, data: "DataSource | None") -> bool:
    names = {fold(cell).strip('"') for cell in _SEPARATOR.split(line)}
    return "id" in names or (data is not None and names.issuperset(map(fold, data.id_columns)))


def _checked(person: str, place: str) -> str:
    person = normalise(person)
    if not 0 < len(person) <= MAX_NAME_LENGTH:
        raise InputError(f"{place}: an ID is empty, or over {MAX_NAME_LENGTH} characters long")
    if _SHORTENED.fullmatch(person):
        raise InputError(f"{place}: an ID was cut to scientific notation", "save the column as text")
    return person


def _read_grid(path: Path, data: "DataSource | None") -> "Grid":
    from scfe_core.config.sections.data_and_columns import FileFormat
    from scfe_core.tables.readers.files import read_grid

    if path.suffix.lower() in _NOT_TEXT:
        return read_grid(path, FileFormat(header_line=1))
    head = islice(_text_lines(path, data), _HEADER_WITHIN)
    line = next((at for at, own in head if is_header(own, data)), None)
    return read_grid(path, FileFormat(encoding=_decoded(path, data)[1], header_line=line))


def _text_lines(path: Path, data: "DataSource | None", strip: str = ",; \t") -> Iterator[tuple[int, str]]:
    count = 0
    for number, found in enumerate(re.finditer(r"([^\r\n]*)(?:\r\n?|\n|\Z)", _decoded(path, data)[0]), 1):
        if len(line := found[1]) > _MAX_LINE_LENGTH:
            raise InputError(
                f"{path}, line {number} is over {_MAX_LINE_LENGTH:,} characters long", "give one ID a line"
            )
        if normalise(line).strip(",; "):
            if (count := count + 1) > MAX_ROWS:
                raise InputError(f"{path} lists more than the limit of {MAX_ROWS:,} IDs")
            yield number, line.strip().rstrip(strip)


def _decoded(path: Path, data: "DataSource | None") -> tuple[str, str]:
    """The text, and its encoding: that of a byte order mark, or else UTF-8, or else the table's."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ("utf-16",) if is_utf16 else ("utf-8-sig", *([data.encoding] if data else [])):
        with suppress(UnicodeError):
            if "\0" not in (text := content.decode(encoding)):
                return text, encoding
    raise InputError(f"{path} is not UTF-8 text", "save it as UTF-8, or set `data.encoding`, such as cp1252")
