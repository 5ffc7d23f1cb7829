"""Bob's synthetic columns, drawn one after the other from a second model, given Alice's synthetic rows."""

import hashlib
from collections.abc import Iterator

import numpy as np

from scfe_core.state.folder import StateFolder
from scfe_core.tables.column_encoding import Column, Schema
from scfe_core.type_aliases import Floats, Ints, Tick
from scfe_joint.model.predictor_interfaces import Examples, Generator
from scfe_joint.model.public_setup import Setup
from scfe_joint.model.shares.output_heads import spans_of
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.training.quantiles_without_rare_values import Quantiles
from scfe_joint.training.shares.synthetic_sampling import Deviation, DrawChoice, DrawValue
from scfe_mpc.engine_interface import Engine
from scfe_mpc.pseudorandom_stream import Stream

_DONORS, _CHUNK_ROWS = 4096, 16_384


def rows_with_outcomes(state: StateFolder, model: Model) -> Floats:
    """Alice's rows, each followed by its outcome. Whoever has none borrows that of a similar training row.

    The synthetic rows stand for all the shared people, since Bob must not learn who has an outcome.
    """
    from sklearn.metrics import pairwise_distances_argmin

    rows, rng = model.rows, state.rng("imputation", model.manifest.inputs)
    values, outcomes = rows.table.values, rows.outcomes.copy()
    donors, lacking = rows.with_outcome(rows.training)[:_DONORS], np.flatnonzero(np.isnan(outcomes))

    def points(part: Ints) -> Floats:
        """Chance breaks the ties."""
        return np.column_stack([model.schema.encode(values[part]), 0.1 * rng.random(len(part))])

    for start in range(0, len(lacking), _CHUNK_ROWS):
        part = lacking[start : start + _CHUNK_ROWS]
        outcomes[part] = outcomes[donors[pairwise_distances_argmin(points(part), points(donors))]]
    return np.column_stack([values, outcomes])


def generator_labels(schema: Schema, values: Floats) -> Floats:
    parts = []
    for column, cells in zip(schema.columns, values.T, strict=True):
        encoded = column.encode(cells)
        if column.kind != "category" and column.has_missing:
            is_missing = np.isnan(cells)
            encoded = np.column_stack([np.where(is_missing, np.nan, encoded[:, 0]), ~is_missing, is_missing])
        elif column.kind != "category":
            encoded[np.isnan(cells)] = np.nan  # a held-out row may lack what no training row did
        parts.append(encoded)
    return np.hstack(parts)


def draw_columns(
    generator: Generator,
    engine: Engine,
    setup: Setup,
    synthetic: Examples,
    held_out: tuple[Ints, Floats | None],
    private: Stream,
    tick: Tick,
) -> Iterator[list[Floats]]:
    """Yields each column's draws, one per head; they are zeros at Alice.

    Bob writes each column into `synthetic` before he asks for the next. `held_out` has shares of the
    generator's outputs on the held-out rows, and Bob's labels, from which a number's noise is derived.
    """
    is_sampled, rows, all_heads = setup.is_sampled, len(synthetic), setup.generator_heads
    (predicted, labels), spans = held_out, spans_of(all_heads)
    for heads, outputs in zip(setup.heads_of_columns, generator.each_column(synthetic, tick), strict=True):
        draws = []
        for at in heads:
            head, first = all_heads[at], spans[at].start
            own, outputs = np.hsplit(outputs, [head.size])
            if head.kind == "value":
                truth = None if labels is None else labels[:, first]
                deviation = Deviation(rows=len(predicted)).run(engine, predicted[:, first], truth)
                draws.append(DrawValue(rows=rows).run(engine, own[:, 0], deviation * is_sampled, private))
            else:
                task = DrawChoice(rows=rows, size=head.size, takes_likeliest=not is_sampled)
                draws.append(task.run(engine, own, private).astype(np.float64))
        yield draws


def to_cells(column: Column, draws: list[Floats], real: Floats, *, is_sampled: bool) -> Floats:
    """Bob's own step. Samples take his blended quantiles by rank, so the column keeps its distribution.

    The draws depend on his secret and open to him alone, so they key the blend.
    """
    if column.kind == "category":
        return np.where(draws[0] < column.width - column.has_missing, column.pooled(draws[0]), np.nan)
    is_present = draws[1] == 0 if column.has_missing else np.ones(len(draws[0]), bool)
    cells, scores = np.full(len(is_present), np.nan), draws[0][is_present]
    secret = np.random.default_rng(int.from_bytes(hashlib.sha256(draws[0].tobytes()).digest()))
    quantiles = Quantiles(real, secret)
    if is_sampled:
        cells[is_present] = quantiles.at(
            (scores.argsort(kind="stable").argsort() + 0.5) / max(1, len(scores))
        )
    else:  # the outer knots are single people's values
        low, high = quantiles.at(np.array([0.0, 1.0]))
        cells[is_present] = np.clip(np.interp(scores, column.scores, column.knots), low, high)
    return column.round(cells)
