"""Rows as the paper measures them: numbers scaled to [0, 1], and one indicator for each category."""

import numpy as np

from scfe_core.tables.schema import Column, Schema
from scfe_core.type_aliases import Floats


def scaled(schema: Schema, rows: Floats, *, indicator: float = 1.0) -> Floats:
    """A missing number becomes the median, beside an indicator. Columns past the schema's are left out."""
    parts = []
    for column, cells in zip(schema.columns, rows.T, strict=False):
        encoded = indicator * column.encode(cells)
        if column.kind != "category":
            median = np.interp(0, column.scores, column.knots)
            encoded[:, 0] = (np.nan_to_num(cells, nan=median) - column.low) / column.span
        parts.append(encoded)
    return np.hstack(parts)


def codes(column: Column, cells: Floats) -> Floats:
    """A category's codes with the rare labels as one, and missing as one more."""
    return np.nan_to_num(column.pooled(cells), nan=len(column.categories) + 1)
