"""Shapley values of the surrogate's game: in one forward pass (FastSHAP), and the slow right answer.

FastSHAP is from Jethani and others, 2022. Values have the shape (rows, columns, classes).
"""

from dataclasses import dataclass
from math import ceil

import numpy as np

from scfe_core.statistics.shapley_weights import Coalitions, coalitions_along, every_coalition
from scfe_core.type_aliases import Floats
from scfe_sites.training.networks import Game, Net, as_shapley_values, encode

_SAMPLED_ORDERS = 128
_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Explainer:
    game: Game
    net: Net

    def attribute(self, values: Floats) -> Floats:
        game, parts = self.game, []
        for part in np.split(values, range(_ROWS_AT_ONCE, len(values), _ROWS_AT_ONCE)):
            inputs = encode(game.schema, part)
            parts.append(
                as_shapley_values(self.net(inputs), game.worth_of_all(inputs) - game.worth_of_none())
            )
        return np.concatenate(parts, dtype=float)


def exact_shapley(game: Game, values: Floats) -> Floats:
    """Enumerates all 2^d masks for each row."""
    return _values(game, values, every_coalition(len(game.schema.columns)))


def sampled_shapley(game: Game, values: Floats, rng: np.random.Generator) -> Floats:
    """Averages over random orders of the columns and their reverses, for tables too wide to enumerate."""
    orders = rng.permuted(np.tile(np.arange(len(game.schema.columns)), (_SAMPLED_ORDERS, 1)), axis=1)
    return _values(game, values, coalitions_along(orders))


def _values(game: Game, values: Floats, coalitions: Coalitions) -> Floats:
    parts = np.array_split(coalitions.members, ceil(len(coalitions.members) / _ROWS_AT_ONCE))
    worths = (
        np.concatenate([game.worth(row, part) for part in parts]) for row in encode(game.schema, values)
    )
    return np.array([coalitions.weights @ own for own in worths])


def mean_cosine(ours: Floats, theirs: Floats) -> float:
    """The cosine between two sets of values over all columns and classes, averaged over the rows."""
    lengths = np.linalg.norm(ours, axis=(1, 2)) * np.linalg.norm(theirs, axis=(1, 2))
    return float(np.mean((ours * theirs).sum(axis=(1, 2)) / np.maximum(lengths, np.finfo(float).tiny)))
