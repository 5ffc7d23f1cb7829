"""Reads CSV, TSV, Excel and Parquet files, and frames in memory, into a grid of text."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from scfe_core.config.sections.data_and_columns import FileFormat
from scfe_core.errors import InputError
from scfe_core.limits import MAX_FILE_BYTES
from scfe_core.tables.table import Field
from scfe_core.tables.text_grid import Grid, column_names, ragged_row
from scfe_core.tables.values_to_text import given_text
from scfe_core.text_normalisation import fold

if TYPE_CHECKING:
    import pandas as pd

_UNSUPPORTED = {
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
    if (suffix := path.suffix.lower()) in _UNSUPPORTED:
        hint = "save it as CSV, .xlsx or Parquet"
        raise InputError(f"{path}: {_UNSUPPORTED[suffix]} files are not read", hint)
    if suffix in (".parquet", ".pq"):
        from scfe_core.tables.readers.parquet import read_parquet as read
    elif suffix in (".xlsx", ".xlsm"):
        from scfe_core.tables.readers.excel import read_workbook as read
    else:
        from scfe_core.tables.readers.delimited import read_delimited as read
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} holds more than the limit of {MAX_FILE_BYTES >> 20} MiB")
        grid = read(path, file_format, id_name)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or 'it is damaged'}") from None
    if is_strict and grid.ragged:
        raise ragged_row(grid.source, *min(grid.ragged.items()), len(grid.names))
    return grid


def frame_grid(frame: "pd.DataFrame", fields: Sequence[Field] = ()) -> Grid:
    """A data frame as text. Its numbers are written in the notation of `fields`, where they have one."""
    columns, field_of = [], {fold(field.name): field for field in fields}
    for name, series in frame.items():
        cells, field = zip(series.array, series.isna(), strict=True), field_of.get(fold(str(name)))
        texts = ["" if absent else given_text(value, field) for value, absent in cells]
        columns.append(pa.chunked_array([texts], pa.string()))
    names = column_names("the frame", frame.columns)
    return Grid("the frame", names, tuple(columns), np.arange(1, len(frame) + 1), FileFormat())
