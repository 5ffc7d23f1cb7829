"""A party's block of the top's features: free ones, then ones whose weights must keep their sign."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from scfe_core.type_aliases import Floats, Ints
from scfe_joint.families.common.features.basis_functions import InputKinds, Kernel, Ramps, splines
from scfe_joint.families.common.features.principal_components import (
    FITTING_ROWS,
    Affine,
    bounded,
    gain,
    principal_components,
    shrinking,
)
from scfe_joint.families.common.shares.ridge_solver import capacity_bits

BLOCK_SHARE, PRODUCT_SHARE = 0.25, 0.5
"""Of the system's largest eigenvalue. The two blocks and the products add up to one."""
LANDMARKS = 512
"""Of the kernel, for features that are made without labels."""
_LINEAR_PRIOR = 1.5
_KERNEL_PRIOR = 2.0
_CHUNK_ROWS = 4096


@dataclass(frozen=True)
class SmoothFeatures:
    """The smoothest functions of the free inputs: principal components of splines, and of a kernel."""

    free: Ints
    ramps: Ramps
    metric: Floats
    kernel: Kernel
    components: Affine

    @classmethod
    def fit(
        cls,
        encoded: Floats,
        inputs: InputKinds,
        metric: Floats,
        landmarks: int,
        count: int,
        rng: np.random.Generator,
    ) -> Self:
        encoded, free = encoded[:FITTING_ROWS], np.flatnonzero(inputs.is_free)
        ramps, priors = splines(encoded, inputs)
        kernel = Kernel.fit(encoded * metric, landmarks, rng)
        basis = np.hstack([encoded[:, free], ramps(encoded), kernel(encoded * metric)])
        priors = [_LINEAR_PRIOR * np.eye(len(free)), *priors, _KERNEL_PRIOR * kernel.prior]
        return cls(free, ramps, metric, kernel, principal_components(basis, priors, count))

    def __call__(self, encoded: Floats) -> Floats:
        return in_chunks(self._features, encoded)

    def _features(self, encoded: Floats) -> Floats:
        parts = [encoded[:, self.free], self.ramps(encoded), self.kernel(encoded * self.metric)]
        return self.components(np.hstack(parts))


def in_chunks(function: Callable[[Floats], Floats], rows: Floats) -> Floats:
    return np.vstack(
        [function(rows[start : start + _CHUNK_ROWS]) for start in range(0, len(rows), _CHUNK_ROWS)]
    )


@dataclass(frozen=True)
class FeatureBlock:
    """A tied feature is never mixed with another, so it still rises with what it was made from. Only
    what the free features explain of it is taken away, which makes the solver converge sooner."""

    free_scales: Floats
    explained: Affine
    tied_scales: Floats
    gain: Floats

    @classmethod
    def fit(cls, free: Floats, tied: Floats, strength: float) -> tuple[Self, Floats]:
        """The block, and its features' penalties."""
        of_free = shrinking(free, strength)
        white, centre = free * of_free.scales, tied.mean(axis=0)
        slopes = white.T @ (tied - centre) / 2 ** capacity_bits(len(free))
        explained = Affine(of_free.scales[:, None] * slopes, centre)
        rest = tied - explained(free)
        of_tied = shrinking(rest, strength)
        tied_gain = gain(rest * of_tied.scales, of_tied.penalties, strength)
        penalties = np.append(of_free.penalties, of_tied.penalties * tied_gain**2)
        unit = cls(of_free.scales, explained, of_tied.scales * tied_gain, np.array(1.0))
        whole_gain = np.sqrt(BLOCK_SHARE) * gain(unit(free, tied), penalties, strength)
        return replace(unit, gain=np.array(whole_gain)), penalties * whole_gain**2

    def __call__(self, free: Floats, tied: Floats) -> Floats:
        return np.hstack([self.free_part(free), self.tied_part(free, tied)])

    def free_part(self, free: Floats) -> Floats:
        return bounded(free * self.free_scales) * self.gain

    def tied_part(self, free: Floats, tied: Floats) -> Floats:
        """`tied` may have an axis of members in front."""
        return bounded((tied - self.explained(free)) * self.tied_scales) * self.gain
