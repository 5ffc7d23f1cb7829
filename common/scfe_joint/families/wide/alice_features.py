"""Alice's part of the wide model: her experts, and the features by which the top corrects them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scfe_core.config.node_configs import Device
from scfe_core.type_aliases import Floats, Ints, Tick
from scfe_joint.families.common.boosted_trees import Trees
from scfe_joint.families.common.features.basis_functions import InputKinds, Kernel, Ramps, monotone_ramps
from scfe_joint.families.common.features.feature_blocks import (
    PRODUCT_SHARE,
    FeatureBlock,
    SmoothFeatures,
    in_chunks,
)
from scfe_joint.families.common.features.principal_components import (
    FITTING_ROWS,
    Affine,
    leading_directions,
    principal_components,
)
from scfe_joint.families.common.shares.ensemble_training import Prior, no_prior
from scfe_joint.families.common.shares.ridge_solver import SYSTEM_BITS, WEIGHT_BITS, WEIGHT_LIMIT
from scfe_joint.families.wide.local_models import Experts
from scfe_joint.families.wide.shares.top_model import ALICE_FACTOR_BITS, FACTORS, TopInputs, TopShape
from scfe_joint.families.wide.shares.top_model_training import strengths
from scfe_joint.model.shares.candidate_scorer_interface import MEMBERS
from scfe_mpc.fixed_point import to_fixed

_BIAS_PRIOR, _EXPERT_PRIOR, _SPLINE_PRIOR = 9.0, 2.0, 0.7
_LANDMARKS = 256
_STEEP_DIRECTIONS = 16
_LEAST_SPREAD = 0.2
"""Of the networks' logits. Where they vary less they know nothing, and must not be magnified."""


@dataclass(frozen=True)
class Factors:
    """Smooth functions of what matters to the networks: their logits, and the directions in which those
    change most. No row of factors is longer than one, which bounds their products with Bob's."""

    placing: Floats
    kernel: Kernel
    components: Affine

    @classmethod
    def fit(
        cls, encoded: Floats, logits: Floats, inputs: InputKinds, slopes: Floats, rng: np.random.Generator
    ) -> Self:
        from scipy.linalg import block_diag

        def unit(matrix: Floats, of: Floats, least: float = 1e-9) -> Floats:
            return np.asarray(matrix / max(least, np.sqrt((of @ matrix).var(axis=0).sum())))

        steepness, directions = leading_directions(slopes, _STEEP_DIRECTIONS)
        steep = unit(directions * np.sqrt(steepness) * inputs.is_free[:, None], encoded)
        placing = block_diag(
            np.hstack([steep, 0.5 * unit(np.diag(inputs.scales), encoded)]),
            0.7 * unit(np.eye(logits.shape[1]), logits, _LEAST_SPREAD) * inputs.is_free.any(),
        )
        points = np.hstack([encoded, logits]) @ placing
        kernel = Kernel.fit(points, _LANDMARKS, rng, is_smooth=True)
        components = principal_components(kernel(points), [kernel.prior], FACTORS)
        raw = components(kernel(points))
        evening = np.divide(1, np.sqrt(raw.std(axis=0)), out=np.zeros(FACTORS), where=raw.any(axis=0))
        usual_length = np.median(np.linalg.norm(raw * evening, axis=1)) or 1.0
        return cls(placing, kernel, components.scaled(evening / usual_length))

    def __call__(self, encoded: Floats, logits: Floats) -> Ints:
        raw = in_chunks(
            lambda rows: self.components(self.kernel(rows @ self.placing)), np.hstack([encoded, logits])
        )
        lengths = np.maximum(np.linalg.norm(raw, axis=1, keepdims=True), 1)
        return to_fixed(np.sqrt(PRODUCT_SHARE) * raw / lengths, ALICE_FACTOR_BITS)


@dataclass(frozen=True)
class AliceBottom:
    experts: Experts
    smooth: SmoothFeatures
    one_way: Ramps
    block: FeatureBlock
    factors: Factors

    @classmethod
    def fit(
        cls,
        shape: TopShape,
        encoded: Floats,
        labels: Floats,
        top_rows: int,
        inputs: InputKinds,
        device: Device,
        rng: np.random.Generator,
        tick: Tick,
    ) -> tuple[Self, TopInputs, Prior]:
        """The experts learn from all the rows. The inputs are for the first `top_rows`, and there each row
        has the logits of the experts that left it out, or the top would trust them too much."""
        from scfe_joint.families.wide.local_network_training import train_nets

        nets, slopes = train_nets(
            encoded, labels, shape.classes, inputs, device, rng, lambda done: tick(done / 2)
        )
        trees = Trees.fit(encoded, labels, shape.classes, inputs.sign, lambda done: tick((1 + done) / 2))
        experts, encoded = Experts(trees, nets, inputs.is_free, np.array(shape.classes)), encoded[:top_rows]
        logits, free_logits = np.zeros((top_rows, shape.experts)), np.zeros((top_rows, shape.logits))
        for member in range(MEMBERS):
            fold = slice(member, None, MEMBERS)
            logits[fold] = experts.logits(encoded[fold], member)
            free_logits[fold] = experts.free_logits(encoded[fold], member)

        path, room = strengths(shape.classes), shape.alice - shape.experts - 1
        one_way = monotone_ramps(encoded, inputs, room // 2)
        smooth = SmoothFeatures.fit(encoded, inputs, 0 * inputs.scales, 1, room - len(one_way.inputs), rng)
        free, tied = _free(smooth, encoded), np.hstack([one_way(encoded), _EXPERT_PRIOR * logits])
        block, penalties = FeatureBlock.fit(free, tied, path[0] / 2)
        factors = Factors.fit(encoded[:FITTING_ROWS], free_logits[:FITTING_ROWS], inputs, slopes, rng)
        features = block(free, tied)

        prior = no_prior(shape.width, shape.logits)
        prior.penalty[: shape.alice, 0] = to_fixed(path[-1] * penalties, SYSTEM_BITS)
        prior.is_non_negative[free.shape[1] : shape.alice] = inputs.sign.any()
        start = np.clip(_passing_on(block, shape.logits), -WEIGHT_LIMIT, WEIGHT_LIMIT)
        prior.start[: shape.alice] = to_fixed(start, WEIGHT_BITS)
        top_inputs = TopInputs(to_fixed(features), factors(encoded, free_logits))
        return cls(experts, smooth, one_way, block, factors), top_inputs, prior

    def top_inputs(self, encoded: Floats) -> TopInputs:
        members, free, ramps = range(MEMBERS), _free(self.smooth, encoded), self.one_way(encoded)
        tied = np.stack(
            [np.hstack([ramps, _EXPERT_PRIOR * self.experts.logits(encoded, at)]) for at in members]
        )
        own_ramps, experts = np.split(self.block.tied_part(free, tied), [ramps.shape[1]], axis=2)
        free_logits = np.mean([self.experts.free_logits(encoded, at) for at in members], axis=0)
        features = np.hstack([self.block.free_part(free), own_ramps[0], *experts])
        return TopInputs(to_fixed(features), self.factors(encoded, free_logits))

    def alone(self, encoded: Floats) -> Floats:
        """The logits that Alice gets without Bob: the mean of all her experts."""
        logits = np.mean([self.experts.logits(encoded, member) for member in range(MEMBERS)], axis=0)
        return np.asarray(np.mean(np.hsplit(logits, 2), axis=0))


def _free(smooth: SmoothFeatures, encoded: Floats) -> Floats:
    return np.column_stack([np.full(len(encoded), _BIAS_PRIOR), _SPLINE_PRIOR * smooth(encoded)])


def _passing_on(block: FeatureBlock, logits: int) -> Floats:
    """The weights that undo the block's scaling, and give the mean of the two experts."""
    of_tied = np.zeros((len(block.tied_scales), logits))
    of_tied[-2 * logits :] = np.tile(np.eye(logits), (2, 1)) / (2 * _EXPERT_PRIOR)
    of_free = block.explained.matrix @ of_tied
    of_free[0] += block.explained.offset @ of_tied / _BIAS_PRIOR
    scales = np.append(block.free_scales, block.tied_scales)[:, None] * block.gain
    return np.asarray(np.vstack([of_free, of_tied]) / scales)
