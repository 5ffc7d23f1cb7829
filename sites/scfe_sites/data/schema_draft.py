"""Drafts a public schema from a sample of rows, for the sites to review and agree on."""

import datetime
import logging
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from scfe_core.config.sections.data_and_columns import ColumnRule, DataSource
from scfe_core.errors import InputError
from scfe_core.limits import MAX_CLASSES, MAX_WIDTH
from scfe_core.setup.init.config_writer import Commented, config_text
from scfe_core.tables.column_encoding import fit_column
from scfe_core.tables.loading import LoadedTable, load_table
from scfe_core.tables.parsing.column_types import FEW_VALUES
from scfe_core.tables.parsing.protected_columns import is_protected
from scfe_core.tables.table import EPOCH, Field, Table
from scfe_core.text_normalisation import fold
from scfe_core.type_aliases import Floats
from scfe_sites.data.schema import Point, PublicColumn, PublicSchema

if TYPE_CHECKING:
    import pandas as pd

_SHARES = (0, 0.01, 0.025, 0.07, 0.16, 0.31, 0.5, 0.69, 0.84, 0.93, 0.975, 0.99, 1)
_HEADER = (
    "The public schema. The coordinator and every site need the same content, and no epsilon covers it.",
    "It was drafted from a sample, whose quantiles and common labels it shows: review it before sharing it.",
)

log = logging.getLogger(__name__)


def numbered(frame: "pd.DataFrame") -> tuple["pd.DataFrame", str]:
    """The frame with its rows numbered from 1 in a new first column, and that column's name."""
    name = "row"
    while name in {fold(str(column)) for column in frame.columns}:
        name += "_"
    frame = frame.copy()
    frame.insert(0, name, range(1, len(frame) + 1))
    return frame, name


def load_sample(frame: "pd.DataFrame", target: str, source: str) -> LoadedTable:
    """Types a table that need have no ID column. Errors call it `source`."""
    frame, id_name = numbered(frame)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "sample.csv"
        frame.to_csv(path, index=False)
        # A draft lists protected columns too. The sites choose among its columns when they agree on it.
        asked = {
            str(name): ColumnRule()
            for name, cells in frame.items()
            if is_protected(str(name), map(str, cells.unique()))
        }
        try:
            loaded = load_table(DataSource(path=path, id=id_name, target=target, header_line=1), asked)
        except InputError as error:
            message = error.message.replace(str(path), source).replace("`data.target`", "the target option")
            raise InputError(message, error.hint) from None
    for name, reason in loaded.left_out.items():
        log.warning("`%s` is left out, as it %s", name, reason)
    return loaded


def draft_schema(sample: Table, outcome: Table | None) -> PublicSchema:
    if outcome is None or (target := outcome.fields[0]).kind != "category":
        raise InputError(
            "sites train a classifier, but the target holds amounts",
            f"choose a column with 2 to {MAX_CLASSES} classes, or at most {FEW_VALUES} if they are numbers",
        )
    if len(sample.fields) < 2:
        raise InputError("sites need two or more usable columns beside the target")
    columns = {
        field.name: _draft_column(field, sample.values[:, at]) for at, field in enumerate(sample.fields)
    }
    if (width := sum(column.as_column(name).width for name, column in columns.items())) > MAX_WIDTH:
        raise InputError(f"the columns encode to {width} inputs, and the limit is {MAX_WIDTH}")
    return PublicSchema(target=target.name, classes=target.labels, columns=columns)


def schema_text(schema: PublicSchema) -> str:
    content = schema.model_dump(mode="json", exclude_defaults=True)
    return config_text(content | {"target": Commented(schema.target, above=_HEADER)})


def _draft_column(field: Field, values: Floats) -> PublicColumn:
    present = values[~np.isnan(values)]
    missing = len(present) < len(values)
    if field.kind == "category":
        return PublicColumn(type="category", categories=fit_column(field, values).categories, missing=missing)
    quantiles = np.quantile(present if len(present) else np.zeros(1), _SHARES, method="nearest").tolist()
    points = sorted(set(quantiles))
    points = points if len(points) > 1 else [points[0], points[0] + max(1, abs(points[0]))]

    def written(value: float) -> Point:
        return EPOCH + datetime.timedelta(days=round(value)) if field.kind == "date" else value

    return PublicColumn(
        type=field.kind,
        range=tuple(map(written, points)),
        typical=written(quantiles[_SHARES.index(0.5)]),
        decimals=min(max(field.decimals, 0), 12),
        missing=missing,
    )
