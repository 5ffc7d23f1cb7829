"""Reads a party's table in the columns and types of the public schema."""

import logging
from functools import partial
from typing import TYPE_CHECKING

from scfe_core.config.sections.data import DataSource
from scfe_core.errors import InputError
from scfe_core.tables.loading import load_table, table_from_frame
from scfe_core.tables.table import Table
from scfe_sites.config import SiteConfig
from scfe_sites.data.cell_reader import CellParser
from scfe_sites.data.schema import PublicSchema, Rows

if TYPE_CHECKING:
    import pandas as pd

_OFFLINE = partial(CellParser, is_offline=True)

log = logging.getLogger(__name__)


def read_people(source: DataSource, schema: PublicSchema) -> Table:
    """Needs no outcome column."""
    source = source.model_copy(update={"target": None})
    return load_table(source, {}, known=schema.fields, parser=_OFFLINE).table


def read_frame(frame: "pd.DataFrame", schema: PublicSchema) -> Table:
    return table_from_frame(frame, schema.fields, _OFFLINE)


def read_rows(source: DataSource, schema: PublicSchema, *, is_offline: bool = True) -> Rows:
    """The rows that have an outcome. Rows that will be trained on are not offline."""
    source = source.model_copy(update={"target": schema.target})
    parser = partial(CellParser, is_offline=is_offline)
    loaded = load_table(source, {}, known=[*schema.fields, schema.target_field], parser=parser)
    for warning in loaded.warnings:
        log.warning("%s", warning)
    rows = loaded.target and schema.rows_of(loaded.table, loaded.target)
    if not rows:
        raise InputError(f"no row of {source.name} has an outcome in `{schema.target}`")
    return rows


def read_training_rows(config: SiteConfig, schema: PublicSchema) -> Rows:
    rows, least = read_rows(config.data, schema, is_offline=False), config.policy.min_rows
    if len(rows) < least:
        raise InputError(
            f"{config.data.name} has {len(rows)} rows with an outcome, and policy.min_rows is {least}"
        )
    return rows
