"""A party's file or database as a grid, in which one column holds the IDs."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from scfe_core.config.sections.data_and_columns import DataSource
from scfe_core.errors import InputError
from scfe_core.tables.readers.files import read_grid
from scfe_core.tables.text_grid import SHORTENED, Grid
from scfe_core.text_normalisation import fold

_FAULTY = re.compile(f"|{SHORTENED}")


def read_source(source: DataSource, people: Sequence[str] | None = None, *, only_ids: bool = False) -> Grid:
    """A database gives only the `people` or the IDs that are asked for. A file gives everything.

    A faulty row is no error here, since it may be that of someone who is not asked about.
    """
    if source.path:
        grid = read_grid(source.path, source, source.id_columns[0], is_strict=False)
    else:
        from scfe_core.tables.readers.sql.table_reader import look_up, read_database

        grid = read_database(source, only_ids=only_ids) if people is None else look_up(source, people)
    return grid if len(source.id_columns) == 1 else _with_key(grid, source)


def _with_key(grid: Grid, source: DataSource) -> Grid:
    """Adds a column that joins the parts of a composite ID."""
    places = [grid.find(name, "`data.id` names") for name in source.id_columns]
    if len(set(places)) < len(places) or fold(source.id_name) in grid.positions:
        raise InputError(f"`data.id` names a column twice, or {grid.source} has one named `{source.id_name}`")
    parts = (cells.texts.take(cells.codes).to_pylist() for cells in map(grid.cells, places))
    # A faulty part stands for the whole ID, which is then treated as a faulty ID of one column is.
    keys = [next(filter(_FAULTY.fullmatch, own), source.key_of(own)) for own in zip(*parts, strict=True)]
    column = pa.chunked_array([keys], pa.string())
    return replace(grid, names=(*grid.names, source.id_name), columns=(*grid.columns, column))
