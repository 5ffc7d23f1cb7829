"""Shapley values of the two-party model, under shares.

A coalition's worth is the mean prediction when its columns are the person's and the rest come from a
synthetic background row. Coalitions, background rows and weights are public, so the values are one public
linear map of shared predictions.
"""

from typing import NamedTuple

import numpy as np

from scfe_core.statistics.shapley_weights import coalitions_along, every_coalition
from scfe_core.type_aliases import Bools, Floats, Ints
from scfe_joint.attribution.shares.shapley_values import MOST_ROWS, WEIGHT_BITS, ShapleyValues
from scfe_joint.families.family_by_name import model_outputs
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.protocol.job_context import Party
from scfe_mpc.engine_interface import BOTH
from scfe_mpc.fixed_point import from_fixed, to_fixed
from scfe_mpc.pseudorandom_stream import Stream

BACKGROUND_ROWS = 32


class CoalitionSample(NamedTuple):
    coalitions: Bools
    background: Ints
    """For each coalition, the synthetic row that fills the other columns."""
    weights: Floats
    """One row per column."""
    is_exact: bool


class Attributions(NamedTuple):
    values: Floats
    peer_total: float
    is_exact: bool


def sample_coalitions(columns: int, seed: int) -> CoalitionSample:
    """Synthetic rows are drawn independently, so the first ones are a fair sample."""
    if BACKGROUND_ROWS << columns > MOST_ROWS:
        return _sampled_orders(columns, Stream.public(seed, "shapley"))
    coalitions, weights = every_coalition(columns)
    background = np.repeat(np.arange(BACKGROUND_ROWS), len(coalitions))
    weights = np.tile(weights / BACKGROUND_ROWS, BACKGROUND_ROWS)
    return CoalitionSample(np.tile(coalitions, (BACKGROUND_ROWS, 1)), background, weights, True)


def _sampled_orders(columns: int, stream: Stream) -> CoalitionSample:
    pairs = BACKGROUND_ROWS * max(1, MOST_ROWS // (2 * BACKGROUND_ROWS * (columns + 1)))
    coalitions, weights = coalitions_along(np.array([stream.permutation(columns) for _ in range(pairs)]))
    return CoalitionSample(
        coalitions, np.repeat(np.arange(2 * pairs) % BACKGROUND_ROWS, columns + 1), weights, False
    )


def attribute(party: Party, model: Model, row: int, chosen_class: Ints) -> Attributions:
    """Each party learns its own columns' values, and the sum of the other's."""
    setup, engine = model.setup, party.engine
    coalitions, background, weights, is_exact = sample_coalitions(setup.column_count, setup.preparation.seed)
    mixed = np.where(
        coalitions[:, setup.columns_of(party.side)], model.people.values[row], model.pool[background]
    )
    outputs = model_outputs(party, model, mixed)
    task = ShapleyValues(rows=len(outputs), outputs=outputs.shape[1], columns=setup.column_count)
    values = task.run(engine, outputs, chosen_class, to_fixed(weights, WEIGHT_BITS))
    opened = {}
    for side in BOTH:
        own = values[setup.columns_of(side)]
        opened[side] = from_fixed(
            engine.open(np.append(own, values.sum(keepdims=True) - own.sum()), "attributions", (side,))
        )
    return Attributions(opened[party.side][:-1], float(opened[party.side][-1]), is_exact)
