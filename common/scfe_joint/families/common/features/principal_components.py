"""Mixes a basis into a fixed number of features, scaled so that the solver's public steps are stable."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from scfe_core.type_aliases import Floats
from scfe_joint.families.common.shares.ridge_solver import FEATURE_LIMIT, capacity_bits

FITTING_ROWS = 16_384
"""Enough to find the principal components."""


@dataclass(frozen=True)
class Affine:
    matrix: Floats
    offset: Floats

    def __call__(self, basis: Floats) -> Floats:
        return basis @ self.matrix + self.offset

    def scaled(self, scales: Floats) -> Self:
        return type(self)(self.matrix * scales, self.offset * scales)


def principal_components(basis: Floats, priors: Sequence[Floats], count: int) -> Affine:
    """Always `count` of them, the last ones zero if need be: fewer would tell the peer about the data."""
    from scipy.linalg import block_diag

    prior, centre = block_diag(np.zeros((0, 0)), *priors), basis.mean(axis=0)
    centred = basis - centre
    vectors = leading_directions(prior.T @ (centred.T @ centred) @ prior, count)[1]
    matrix = prior @ vectors
    return Affine(matrix, -centre @ matrix)


def leading_directions(moments: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues and their vectors, padded with zeros."""
    values, vectors = np.linalg.eigh(moments)
    kept = np.flatnonzero(values > max(1e-9 * values.max(initial=0), 1e-12))[::-1][:count]
    spare = (0, count - len(kept))
    return np.pad(values[kept], spare), np.pad(vectors[:, kept], [(0, 0), spare])


class Scaling(NamedTuple):
    scales: Floats
    penalties: Floats
    """Per unit of strength, so that a scaled feature keeps its prior."""


def shrinking(features: Floats, strength: float) -> Scaling:
    """After it, a feature's mean square and `strength` times its penalty add up to one."""
    capacity = 2 ** capacity_bits(len(features))
    sizes = (features**2).sum(axis=0) + strength
    return Scaling(np.sqrt(capacity / sizes), 1 / sizes)


def gain(features: Floats, penalties: Floats, strength: float) -> float:
    """The factor that brings the largest eigenvalue of these features' penalised system down to one."""
    moments = features.T @ features / 2 ** capacity_bits(len(features))
    largest = np.linalg.eigvalsh(moments + np.diag(strength * penalties)).max(initial=1.0)
    return float(largest**-0.5)


def bounded(features: Floats) -> Floats:
    return np.clip(features, -FEATURE_LIMIT, FEATURE_LIMIT)
