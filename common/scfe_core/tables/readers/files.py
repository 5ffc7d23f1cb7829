"""Reads CSV, TSV, Excel and Parquet files, and frames in memory, into a grid of text."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from scfe_core.config.sections.data import FileFormat
from scfe_core.errors import InputError
from scfe_core.limits import MAX_FILE_BYTES
from scfe_core.tables.cell_texts import given_text
from scfe_core.tables.readers.delimited import read_delimited
from scfe_core.tables.table import Field
from scfe_core.tables.text_grid import Grid, column_names, ragged_row
from scfe_core.text_normalisation import fold

if TYPE_CHECKING:
    import pandas as pd

_UNREAD = {
    **{suffix: suffix for suffix in (".xls", ".xlsb", ".ods", ".numbers", ".json", ".gz", ".zip")},
    ".dta": "Stata",
    **dict.fromkeys((".sav", ".zsav", ".por"), "SPSS"),
    **dict.fromkeys((".sas7bdat", ".xpt"), "SAS"),
    **dict.fromkeys((".rds", ".rda", ".rdata"), "R"),
    **dict.fromkeys((".feather", ".arrow"), "Arrow"),
}


def read_grid(
    path: Path, file_format: FileFormat, id_name: str | None = None, *, is_strict: bool = True
) -> Grid:
    """`id_name` helps to find the header. With `is_strict`, a row with too few or many cells is an error."""
    grid = _read_by_suffix(path, file_format, id_name)
    if is_strict and grid.ragged:
        raise ragged_row(grid.source, *min(grid.ragged.items()), len(grid.names))
    return grid


def _read_by_suffix(path: Path, file_format: FileFormat, id_name: str | None) -> Grid:
    suffix = path.suffix.lower()
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} holds more than the limit of {MAX_FILE_BYTES >> 20} MiB")
        if suffix in (".parquet", ".pq"):
            from scfe_core.tables.readers.parquet import read_parquet

            return read_parquet(path, file_format, id_name)
        if suffix in (".xlsx", ".xlsm"):
            from scfe_core.tables.readers.excel import read_workbook

            return read_workbook(path, file_format, id_name)
        if suffix in _UNREAD:
            raise InputError(
                f"{path}: {_UNREAD[suffix]} files are not read", "save it as CSV, .xlsx or Parquet"
            )
        return read_delimited(path, file_format, id_name)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or 'it is damaged'}") from None


def frame_grid(frame: "pd.DataFrame", source: str = "the frame", fields: Sequence[Field] = ()) -> Grid:
    """Numbers are written in the notation of those of `fields` that have one."""
    columns, field_of = [], {fold(field.name): field for field in fields}
    for name, series in frame.items():
        cells, field = zip(series.array, series.isna(), strict=True), field_of.get(fold(str(name)))
        texts = ["" if absent else given_text(value, field) for value, absent in cells]
        columns.append(pa.chunked_array([texts], pa.string()))
    names = column_names(source, frame.columns)
    return Grid(source, names, tuple(columns), np.arange(1, len(frame) + 1), FileFormat())
