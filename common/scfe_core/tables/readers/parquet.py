"""Reads a Parquet file, after measuring what it would unpack to."""

from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from scfe_core.config.sections.data_and_columns import FileFormat
from scfe_core.errors import InputError
from scfe_core.limits import MAX_CELLS, MAX_ROWS, UNPACKED_TEXT_BYTES
from scfe_core.tables.text_grid import Grid, Texts, check_size, check_unpacked, column_names
from scfe_core.tables.values_to_text import EXACT_WHOLE, cell_text
from scfe_core.text_normalisation import fold


def read_parquet(path: Path, file_format: FileFormat, id_name: str | None) -> Grid:
    try:
        with path.open("rb") as stream:
            file = pq.ParquetFile(stream)
            check_size(str(path), file.metadata.num_rows, len(file.schema))
            names = column_names(str(path), file.schema_arrow.names)
            _check_unpacked(path, stream, file.metadata)
            table = file.read()
        categorical = _categorical(table.schema)
    except (pa.ArrowException, ValueError, LookupError, TypeError):
        raise InputError(f"{path} is not a Parquet file, or is damaged") from None
    if not table.num_rows:
        raise InputError(f"{path} has no rows")
    columns = tuple(
        _texts(column, file_format.decimal or ".", is_id=fold(name) == fold(id_name or ""))
        for name, column in zip(names, table.columns, strict=True)
    )
    filled = np.any([np.asarray(pc.not_equal(column, "")) for column in columns], axis=0)
    columns = tuple(column.filter(filled) for column in columns)
    return Grid(str(path), names, columns, np.flatnonzero(filled) + 1, file_format, categorical=categorical)


def _check_unpacked(path: Path, stream: BinaryIO, metadata: Any) -> None:
    """The footer gives the size of the pages, but a page stores a repeated string only once."""
    file_bytes, unpacked, values, strings = path.stat().st_size, 0, 0, []
    for at, leaf in enumerate(metadata.schema):
        chunks = [metadata.row_group(group).column(at) for group in range(metadata.num_row_groups)]
        values += sum(chunk.num_values for chunk in chunks)
        unpacked += sum(max(c.total_uncompressed_size, c.num_values * leaf.length) for c in chunks)
        if leaf.physical_type == "BYTE_ARRAY":
            strings.append((leaf.path, chunks))
    if values > MAX_CELLS:  # lists hold many values in one row
        raise InputError(f"{path} has more than the limit of {MAX_CELLS:,} cells")
    check_unpacked(path, file_bytes, unpacked, UNPACKED_TEXT_BYTES)

    # Strings stored as differences cannot be read as a dictionary. None is longer than its chunk.
    longest = {
        name: max((c.total_uncompressed_size for c in chunks if "DELTA_BYTE_ARRAY" in c.encodings), default=0)
        for name, chunks in strings
    }
    file = pq.ParquetFile(stream, metadata=metadata, read_dictionary=[n for n in longest if not longest[n]])
    length = 0
    for name, size in longest.items():
        rows = max(UNPACKED_TEXT_BYTES // size, 1) if size else MAX_ROWS
        for batch in file.iter_batches(rows, columns=[name], use_threads=False):
            length += sum(map(_length, batch.columns))
            check_unpacked(path, file_bytes, length, UNPACKED_TEXT_BYTES)


def _length(array: Any) -> int:
    if pa.types.is_dictionary(array.type):
        return int(pc.sum(pc.binary_length(array.dictionary).take(array.indices), min_count=0).as_py())
    if pa.types.is_struct(array.type):
        return sum(map(_length, array.flatten()))
    return _length(array.values) if pa.types.is_nested(array.type) else int(array.nbytes)


def _categorical(schema: Any) -> frozenset[int]:
    """Arrow restores a category of strings. One of numbers is marked only in pandas' notes."""
    noted = (schema.pandas_metadata or {}).get("columns", ())
    marked = {note["name"] for note in noted if note["pandas_type"] == "categorical"}
    return frozenset(at for at, f in enumerate(schema) if pa.types.is_dictionary(f.type) or f.name in marked)


def _texts(column: Any, decimal: str, *, is_id: bool) -> Texts:
    if pa.types.is_floating(column.type):
        values = np.nan_to_num(column.to_numpy())
        if (np.abs(values) < EXACT_WHOLE).all() and (values % 1 == 0).all():  # such as IDs stored as floats
            column = pc.if_else(pc.is_nan(column), None, column).cast(pa.int64())
    elif is_id and pa.types.is_decimal(column.type):
        with suppress(pa.ArrowInvalid):  # the cast refuses fractions
            column = column.cast(pa.decimal256(76, 0))
    try:
        texts = column.cast(pa.string()).fill_null("")
    except pa.ArrowException:
        texts = pa.chunked_array([[cell_text(value) for value in column.to_pylist()]], pa.string())
    is_numeric = pa.types.is_floating(column.type) or pa.types.is_decimal(column.type)
    return pc.replace_substring(texts, ".", decimal) if is_numeric else texts
