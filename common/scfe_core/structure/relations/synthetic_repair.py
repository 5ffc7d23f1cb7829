"""Makes synthetic rows keep their schema's ranges, codes, grids and relations."""

import numpy as np

from scfe_core.structure.relations.relation_checks import bind, merge_overlapping
from scfe_core.structure.relations.update_derived_columns import recompute_derived
from scfe_core.tables.column_encoding import Column, Schema
from scfe_core.type_aliases import Bools, Floats

_CHUNK_ROWS, _DONORS = 256, 1024


def repair_rows(schema: Schema, rows: Floats) -> Floats:
    """Derived columns are worked out from their parts. A row that then still breaks a relation, or leaves a
    column's range, takes that related set whole from a near synthetic row which does neither."""
    rows = np.column_stack([_legal(*own) for own in zip(schema.columns, rows.T, strict=True)])
    relations = bind(schema.relations, schema.columns)
    for unit in merge_overlapping(relation.at for relation in relations):
        own = [relation for relation in relations if relation.at[0] in unit]
        rows = recompute_derived(own, rows)
        is_good = np.all([relation.holds(rows) for relation in own], axis=0)
        for at in unit:
            if (column := schema.columns[at]).kind != "category":
                cells = column.quantities(rows[:, at])
                is_good &= ~((cells < column.low - column.grid) | (cells > column.high + column.grid))
                is_good &= ~((cells < 0) & (column.low >= 0))
        points = np.hstack([schema.columns[at].encode(rows[:, at]) for at in unit])
        _borrow(rows, list(unit), points, is_good)
    return rows


def _legal(column: Column, cells: Floats) -> Floats:
    """The nearest values that the column could hold. One out of range goes to a code, or to the farthest
    synthetic value within it, since the range's own ends are single people's values."""
    if column.kind == "category":
        return column.pooled(cells)
    is_inside = (column.low <= cells) & (cells <= column.high)
    ends = (cells[is_inside].min(), cells[is_inside].max()) if is_inside.any() else (column.low, column.high)
    legal = cells.clip(*ends)
    if (np.diff(levels := np.array(column.levels)) > 1.5 * column.grid).any():  # else the grid says as much
        nearest = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, legal)]
        legal = np.where(np.isnan(cells), cells, nearest)
    legal = column.on_grid(legal)
    for code in column.codes:
        legal[np.abs(cells - code) < np.abs(cells - legal)] = code
    return legal


def _borrow(rows: Floats, unit: list[int], points: Floats, is_good: Bools) -> None:
    """Copies the `unit` into each bad row from a near good one. Ties break at random, to favour no label."""
    good, bad, rng = np.flatnonzero(is_good), np.flatnonzero(~is_good), np.random.default_rng(0)
    for start in range(0, len(bad) if len(good) else 0, _CHUNK_ROWS):
        takers, donors = bad[start : start + _CHUNK_ROWS], rng.choice(good, _DONORS)
        distances = (points[donors] ** 2).sum(axis=1) - 2 * points[takers] @ points[donors].T
        nearest = (distances + 1e-6 * rng.random(distances.shape)).argmin(axis=1)
        rows[takers[:, None], unit] = rows[donors[nearest, None], unit]
