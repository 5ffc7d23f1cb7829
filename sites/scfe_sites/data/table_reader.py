"""Reads a party's table in the columns and types of the public schema."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from scfe_core.config.sections.data_and_columns import DataSource
from scfe_core.errors import InputError
from scfe_core.tables.loading import load_known, table_from_frame
from scfe_core.tables.table import Field, Table
from scfe_sites.config import SiteConfig
from scfe_sites.data.cell_reader import CellParser
from scfe_sites.data.schema import PublicSchema, Rows

if TYPE_CHECKING:
    import pandas as pd

_OFFLINE = partial(CellParser, is_offline=True)


def read_people(source: DataSource, schema: PublicSchema) -> Table:
    """Needs no outcome column."""
    return load_known(source, schema.fields, _OFFLINE)


def read_frame(frame: "pd.DataFrame", schema: PublicSchema) -> Table:
    return table_from_frame(frame, schema.fields, _OFFLINE)


def read_rows(source: DataSource, schema: PublicSchema, *, is_offline: bool = True) -> Rows:
    """The rows that have an outcome. Rows that will be trained on are not offline."""
    parser = partial(CellParser, is_offline=is_offline)
    target = Field(name=schema.target, kind="category", labels=schema.classes)
    table = load_known(source, [*schema.fields, target], parser)
    _, labels = table.fields[-1].recode(table.values[:, -1], schema.classes)  # other labels follow these
    if unlisted := np.count_nonzero(labels >= len(schema.classes)):
        raise InputError(
            f"`{schema.target}` holds a class that the schema does not list, in {unlisted:,} of its rows",
            f"its classes are: {', '.join(schema.classes)}",
        )
    if not (known := ~np.isnan(labels)).any():
        raise InputError(f"no row of {source.name} has an outcome in `{schema.target}`")
    return Rows(schema.values_of(table)[known], labels[known].astype(np.int64))


def read_training_rows(config: SiteConfig, schema: PublicSchema) -> Rows:
    rows, least = read_rows(config.data, schema, is_offline=False), config.policy.min_rows
    if len(rows) < least:
        raise InputError(
            f"{config.data.name} has {len(rows)} rows with an outcome, and policy.min_rows is {least}"
        )
    return rows
