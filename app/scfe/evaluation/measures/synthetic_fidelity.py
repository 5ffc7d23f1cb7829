"""How much synthetic rows look like real ones: column by column, pair by pair, and as a whole."""

from collections.abc import Mapping

import numpy as np
from scipy.stats import rankdata
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score

from scfe.evaluation.evaluated_model import JoinedModel
from scfe.evaluation.result_types import ColumnFit, Correlations, Gap, Source
from scfe_core.tables.column_encoding import Column, Schema
from scfe_core.type_aliases import Cell, Floats

BINS = 30
_CORRELATED_CELLS = 20_000_000
_DETECTED_CELLS = 200_000
_DETECTION_FOLDS = 3


def hellinger(first: Floats, second: Floats) -> float:
    """The paper's equation 3, between two lists of shares."""
    return float(np.linalg.norm(np.sqrt(first) - np.sqrt(second)) / np.sqrt(2))


def column_fits(joined: JoinedModel, sources: Mapping[Source, Floats]) -> tuple[ColumnFit, ...]:
    fits = []
    for at, column in enumerate(joined.schema.columns):
        shares = {source: _shares(column, rows[:, at]) for source, rows in sources.items()}
        fits.append(
            ColumnFit(
                name=column.name,
                owner="bob" if joined.is_bobs[at] else "alice",
                kind=column.kind,
                hellinger={s: hellinger(shares["real"], own) for s, own in shares.items() if s != "real"},
                bins=_bins(column),
                shares={source: own.round(6).tolist() for source, own in shares.items()},
            )
        )
    return tuple(fits)


def _codes(column: Column, cells: Floats) -> Floats:
    """A category's codes with the rare labels as one, and missing as one more."""
    return np.nan_to_num(column.pooled(cells), nan=len(column.categories) + 1)


def _edges(column: Column) -> Floats:
    return np.linspace(column.low, column.low + column.span, BINS + 1)


def _bins(column: Column) -> tuple[Cell, ...]:
    if column.kind == "category":
        return (*column.field.labels, None)
    edges = _edges(column)[:-1].tolist()
    return (*(map(column.field.show, edges) if column.kind == "date" else edges), None)


def _shares(column: Column, cells: Floats) -> Floats:
    """Of equal bins over the training rows' range. A value beyond it counts in the nearest."""
    if column.kind == "category":
        places, count = _codes(column, cells).astype(int), len(column.categories) + 2
    else:
        places, count = np.where(np.isnan(cells), BINS, np.digitize(cells, _edges(column)[1:-1])), BINS + 1
    return np.bincount(places, minlength=count) / len(cells)


def associations(schema: Schema, rows: Floats) -> Floats:
    """Pearson's r between numbers, the correlation ratio with a category, and Cramér's V between two.

    Standardised as below, the squared products of two columns' blocks add up to r², η² and χ²/n.
    A missing number counts as the mean, and a constant column has no association.
    """
    rows = rows[: _CORRELATED_CELLS // schema.width]
    blocks = [_standardised(column, cells) for column, cells in zip(schema.columns, rows.T, strict=True)]
    whole, widths = np.hstack(blocks), np.array([block.shape[1] for block in blocks])
    products, starts = whole.T @ whole / len(rows), np.cumsum(widths) - widths
    squares = np.add.reduceat(np.add.reduceat(products**2, starts, axis=0), starts, axis=1)
    freedom = np.maximum(widths - 1, 1)
    is_number = np.array([column.kind != "category" for column in schema.columns])
    strengths = np.sqrt(squares / np.minimum.outer(freedom, freedom))
    matrix: Floats = np.where(np.outer(is_number, is_number), products[np.ix_(starts, starts)], strengths)
    return matrix


def _standardised(column: Column, cells: Floats) -> Floats:
    if column.kind == "category":
        coded = _codes(column, cells)
        indicators = coded[:, None] == np.unique(coded)
        shares = indicators.mean(axis=0)
        return np.asarray((indicators - shares) / np.sqrt(shares))
    present = cells[~np.isnan(cells)]
    if len(np.unique(present)) < 2:
        return np.zeros((len(cells), 1))
    centred = np.nan_to_num(cells - present.mean())
    return np.asarray(centred[:, None] / centred.std())


def correlations(joined: JoinedModel, sources: Mapping[Source, Floats]) -> Correlations:
    matrices = {source: associations(joined.schema, rows) for source, rows in sources.items()}
    made = [source for source in sources if source != "real"]
    return Correlations(
        gaps={source: _gaps(joined, matrices[source] - matrices["real"]) for source in made},
        rank_gaps={source: rank_gap(joined, sources["real"], sources[source]) for source in made},
        matrices={source: matrix.tolist() for source, matrix in matrices.items()},
    )


def rank_gap(joined: JoinedModel, real: Floats, made: Floats) -> Gap:
    """Across the parties: errors of Spearman's correlation, and of a category's association with ranks."""
    is_number = [column.kind != "category" for column in joined.schema.columns]
    first, second = (
        associations(joined.schema, np.where(is_number, rankdata(rows, axis=0, nan_policy="omit"), rows))
        for rows in (real, made)
    )
    return _gaps(joined, second - first)["across"]


def _gaps(joined: JoinedModel, errors: Floats) -> dict[str, Gap]:
    names = [column.name for column in joined.schema.columns]
    pairs = np.column_stack(np.triu_indices(len(names), 1))
    at_bob = np.array(joined.is_bobs)[pairs].sum(axis=1)
    groups = {"alice": pairs[at_bob == 0], "bob": pairs[at_bob == 2], "across": pairs[at_bob == 1]}

    def gap(group: np.ndarray) -> Gap:
        sizes = np.abs(errors)[group[:, 0], group[:, 1]]
        first, second = group[sizes.argmax()]
        return Gap(mean=sizes.mean(), largest=sizes.max(), pair=(names[first], names[second]))

    return {name: gap(group) for name, group in groups.items() if len(group)}


def detection_auc(schema: Schema, held_out: Floats, rows: Floats) -> float:
    """How well boosted trees tell `rows` from held-out people, cross-validated: 0.5 is not at all."""
    count = min(len(held_out), len(rows), _DETECTED_CELLS // len(schema.columns))
    both = np.vstack([held_out[:count], rows[:count]])
    features = np.column_stack(
        [
            _codes(column, cells)
            if column.kind == "category"
            else np.nan_to_num(cells, nan=column.low - column.span)
            for column, cells in zip(schema.columns, both.T, strict=True)
        ]
    )
    trees = HistGradientBoostingClassifier(
        max_bins=127, min_samples_leaf=min(20, 1 + count // 10), early_stopping=False, random_state=0
    )
    is_real = np.arange(2 * count) < count
    return float(cross_val_score(trees, features, is_real, scoring="roc_auc", cv=_DETECTION_FOLDS).mean())
