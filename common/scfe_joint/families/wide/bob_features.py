"""Bob's part of the wide model. He has no labels, so his features are the smoothest ones he can make."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scfe_core.type_aliases import Floats
from scfe_joint.families.common.features.basis_functions import InputKinds, Ramps, monotone_ramps
from scfe_joint.families.common.features.feature_blocks import (
    LANDMARKS,
    PRODUCT_SHARE,
    FeatureBlock,
    SmoothFeatures,
)
from scfe_joint.families.common.features.principal_components import bounded, gain, shrinking
from scfe_joint.families.common.shares.ensemble_training import Prior, no_prior
from scfe_joint.families.common.shares.ridge_solver import SYSTEM_BITS
from scfe_joint.families.wide.shares.top_model import BOB_FACTOR_BITS, FACTORS, TopInputs, TopShape
from scfe_joint.families.wide.shares.top_model_training import strengths
from scfe_mpc.fixed_point import to_fixed

_PRODUCT_PRIOR = 1.5
_DEPENDENCE_ROWS, _DEPENDENCE_BINS = 8192, 6
_FULL_DEPENDENCE = 0.2
_LONE_COLUMN_WEIGHT = 0.1


@dataclass(frozen=True)
class BobBottom:
    smooth: SmoothFeatures
    one_way: Ramps
    block: FeatureBlock
    factor_scales: Floats
    factor_gain: Floats

    @classmethod
    def fit(
        cls, shape: TopShape, encoded: Floats, inputs: InputKinds, rng: np.random.Generator
    ) -> tuple[Self, Prior]:
        path = strengths(shape.classes)
        strength = path[0] / 2
        one_way = monotone_ramps(encoded, inputs, shape.bob // 4)
        metric = inputs.scales * _kernel_weights(encoded[:_DEPENDENCE_ROWS], inputs)[inputs.column]
        smooth = SmoothFeatures.fit(encoded, inputs, metric, LANDMARKS, shape.bob - len(one_way.inputs), rng)
        free = smooth(encoded)
        block, penalties = FeatureBlock.fit(free, one_way(encoded), strength)

        leading = free[:, :FACTORS]
        prior_scale = _PRODUCT_PRIOR / (np.sqrt(leading.var(axis=0).sum()) or 1.0)
        scales, of_factors = shrinking(leading * prior_scale, strength)
        factor_gain = gain(bounded(leading * prior_scale * scales), of_factors, strength)
        of_products = PRODUCT_SHARE * factor_gain**2 * of_factors[shape.pairs[1]]

        prior = no_prior(shape.width, shape.logits)
        prior.penalty[shape.alice :, 0] = to_fixed(path[-1] * np.append(penalties, of_products), SYSTEM_BITS)
        prior.is_non_negative[shape.alice + free.shape[1] : shape.alice + shape.bob] = 1
        return cls(smooth, one_way, block, prior_scale * scales, np.array(factor_gain)), prior

    def top_inputs(self, encoded: Floats) -> TopInputs:
        free = self.smooth(encoded)
        factors = bounded(free[:, :FACTORS] * self.factor_scales) * self.factor_gain
        return TopInputs(
            to_fixed(self.block(free, self.one_way(encoded))), to_fixed(factors, BOB_FACTOR_BITS)
        )


def _kernel_weights(encoded: Floats, inputs: InputKinds) -> Floats:
    """How much each column counts in the kernel, by how far it depends on any other (Cramér's V).

    A kernel resolves few dimensions. Columns that act jointly, such as two coordinates, mostly vary jointly
    too. A column that goes with no other is left to its splines, which do not depend on this.
    """
    bins = []
    for column in np.unique(inputs.column):
        own = encoded[:, inputs.column == column]
        if inputs.is_number[inputs.column == column][0]:
            cuts = np.quantile(own[:, 0], np.linspace(0, 1, _DEPENDENCE_BINS + 1)[1:-1])
            codes = np.searchsorted(cuts, own[:, 0])
        else:
            codes = np.minimum(
                np.argsort(np.argsort(-own.sum(axis=0)))[own.argmax(axis=1)], _DEPENDENCE_BINS - 1
            )
        bins.append(codes[:, None] == np.arange(_DEPENDENCE_BINS))
    one_hot = np.hstack(bins, dtype=np.float64)
    counts, shape = one_hot.sum(axis=0), (len(bins), _DEPENDENCE_BINS) * 2
    squares = (one_hot.T @ one_hot) ** 2 / np.maximum(np.outer(counts, counts), 1)
    freedom = (counts > 0).reshape(shape[:2]).sum(axis=1) - 1
    beyond_chance = squares.reshape(shape).sum(axis=(1, 3)) - 1 - np.outer(freedom, freedom) / len(encoded)
    dependence = np.sqrt(np.maximum(beyond_chance, 0) / np.maximum(np.minimum.outer(freedom, freedom), 1))
    np.fill_diagonal(dependence, 0)
    return np.asarray(np.clip(dependence.max(axis=1) / _FULL_DEPENDENCE, _LONE_COLUMN_WEIGHT, 1))
