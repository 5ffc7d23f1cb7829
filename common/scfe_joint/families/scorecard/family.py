"""The scorecard: each party makes a few inputs of each column, and their weights are trained on shares."""

from functools import cached_property

import numpy as np

from scfe_core.config.node_configs import DataPartyConfig
from scfe_core.state.atomic_files import Arrays
from scfe_core.tables.column_encoding import Schema
from scfe_core.type_aliases import Bools, Floats, Ints, Tick
from scfe_core.wire.peer_link import Link
from scfe_joint.families.common.features.feature_blocks import BLOCK_SHARE, FeatureBlock
from scfe_joint.families.common.features.principal_components import FITTING_ROWS, principal_components
from scfe_joint.families.common.linear_family import LinearFamily, LinearScorer, LocalPart
from scfe_joint.families.common.serialisation import arrays_of, from_arrays
from scfe_joint.families.common.shares.ensemble_training import MAX_TOP_ROWS, Prior
from scfe_joint.families.common.shares.ridge_solver import SYSTEM_BITS, WEIGHT_BITS
from scfe_joint.families.interface import Parts
from scfe_joint.families.scorecard.shape_functions import Curve, input_count
from scfe_joint.families.scorecard.shares.score_points import ScorecardInference, ScorecardShape
from scfe_joint.families.scorecard.shares.training import (
    STRENGTHS,
    UNMIXING_BITS,
    Mixed,
    ScorecardTraining,
    feature_count,
)
from scfe_joint.model.monotonicity_rules import effects_of
from scfe_joint.model.predictor_interfaces import Examples
from scfe_joint.model.shares.candidate_scorer_interface import STORED_BITS
from scfe_joint.model.shares.softmax import inverse_softmax
from scfe_mpc.engine_interface import BOTH, ClearEngine, Engine, Owner
from scfe_mpc.fixed_point import from_fixed, to_fixed, zeros

_STEPS_IN_ALL = 200
"""Of one party's monotone columns, so that they fit among its features."""
_BIAS_PRIOR = 30.0


class Scorecard(LinearFamily):
    room_in_log_odds, room_in_errors = 0.35, 0.14  # every member misses the same interactions
    most_classes, is_additive = 2, True

    @cached_property
    def task(self) -> ScorecardTraining:
        setup = self.setup
        widths = {side: tuple(map(input_count, setup.own_columns(side))) for side in BOTH}
        shape = ScorecardShape.model_validate(widths | {"classes": setup.classes})
        return ScorecardTraining(shape=shape, rows=min(setup.training_rows, MAX_TOP_ROWS))

    def local_part(
        self,
        side: Owner,
        config: DataPartyConfig,
        schema: Schema,
        training: Examples,
        rng: np.random.Generator,
        tick: Tick,
    ) -> LocalPart:
        """Alice also trains a scorecard of her own columns here, for when Bob does not answer."""
        task, effects = self.task, effects_of(config, schema)
        values, most_steps = training.values[: task.rows], _STEPS_IN_ALL // max(1, len(effects))
        curves = [
            Curve.fit(own, values[:, at], effects.get(at), most_steps)
            for at, own in enumerate(schema.columns)
        ]
        own: Arrays = {}
        for at, curve in enumerate(curves):
            own |= arrays_of(curve, f"curve {at}")
        inputs = self._inputs(side, own, training.encode(values))
        is_step = np.concatenate(
            [np.zeros(0, bool), *(np.arange(c.table.shape[1]) < c.steps for c in curves)]
        )
        count, prior = feature_count(task.shape, side), task.no_prior()
        mixed, penalties = _mix(inputs, is_step, count, has_bias=side == "alice")
        places = np.arange(count) + (0 if side == "alice" else feature_count(task.shape, "alice"))
        prior.penalty[places, 0] = to_fixed(STRENGTHS[-1] * penalties, SYSTEM_BITS)
        prior.is_non_negative[places[count - is_step.sum() :]] = 1
        if training.labels is None:
            return LocalPart(own, task.nothing("alice"), mixed, zeros(task.rows, 1), zeros(task.rows), prior)

        labels = training.labels(np.arange(task.rows))[:, -1:]
        has_outcome, usual = np.isfinite(labels[:, 0]), np.nanmean(labels)
        if self.setup.classes:
            usual = np.diff(inverse_softmax(np.log(np.clip([1 - usual, usual], 1e-4, 1))))[0]
        prior.start[0] = to_fixed(usual / from_fixed(mixed.features[0, 0]), WEIGHT_BITS)
        mixed.features[~has_outcome] = 0
        known = to_fixed(np.nan_to_num(labels)), has_outcome.astype(np.int64)
        alone = task.model_copy(update={"shape": task.shape.model_copy(update={"bob": ()})})
        weights = alone.run(
            ClearEngine(), mixed, alone.nothing("bob"), *known, Prior(*(part[:count] for part in prior))
        )
        return LocalPart(own | {"alone": weights.sum(axis=1)}, mixed, task.nothing("bob"), *known, prior)

    def predictor(self, parts: Parts, engine: Engine, peer: Link | None) -> "ScorecardScorer":
        return ScorecardScorer(self.setup, self.task.shape, parts, engine)

    def alone(self, own: Arrays, training: Examples, held_out: Examples, tick: Tick) -> Floats:
        inputs = self._inputs("alice", own, held_out.encode(held_out.values))
        weights = from_fixed(own["alone"], STORED_BITS)
        return np.asarray(weights[0] + inputs @ weights[1:, None])

    def _inputs(self, side: Owner, own: Arrays, encoded: Floats) -> Floats:
        return from_fixed(self.predictor({side: own}, ClearEngine(), None).inputs(side, encoded))


def _mix(inputs: Floats, is_step: Bools, count: int, *, has_bias: bool) -> tuple[Mixed, Floats]:
    """`count` features that suit the solver, with the steps last and unmixed; and their penalties."""
    free = inputs[:FITTING_ROWS, ~is_step]
    components = principal_components(free, [np.eye(free.shape[1])], count - int(is_step.sum()) - has_bias)

    def parts(rows: Floats) -> tuple[Floats, Floats]:
        bias = np.full((len(rows), int(has_bias)), _BIAS_PRIOR)
        return np.hstack([bias, components(rows[:, ~is_step])]), rows[:, is_step]

    block, penalties = FeatureBlock.fit(*parts(inputs), STRENGTHS[0] / 2)
    gain = 0.5 / BLOCK_SHARE  # there are no products, so each party has half of the largest eigenvalue
    # The block is affine wherever it does not clip, so small steps from zero give its matrix.
    probes = np.sqrt(gain) * block(*parts(2.0**-10 * np.eye(1 + len(is_step), len(is_step), -1)))
    unmixing = np.vstack([probes[:1], 2.0**10 * (probes[1:] - probes[0])])
    features = to_fixed(np.sqrt(gain) * block(*parts(inputs)))
    return Mixed(features, to_fixed(unmixing, UNMIXING_BITS)), gain * penalties


class ScorecardScorer(LinearScorer):
    shape: ScorecardShape
    chunk_rows = 16_384

    def column_inputs(self, side: Owner, at: int, encoded: Floats) -> Ints:
        """The inputs of that party's column number `at`, from that column alone. The peer gets zeros."""
        if side not in self._parts:
            return zeros(len(encoded), self.shape.widths(side)[at])
        return to_fixed(from_arrays(Curve, self._parts[side], f"curve {at}")(encoded))

    def inputs(self, side: Owner, encoded: Floats) -> Ints:
        ends = np.cumsum([own.width for own in self._setup.own_columns(side)], dtype=int)
        inputs = [self.column_inputs(side, at, own) for at, own in enumerate(np.hsplit(encoded, ends)[:-1])]
        return np.hstack([zeros(len(encoded), 0), *inputs])

    def _infer(self, hers: Ints, his: Ints) -> Ints:
        task = ScorecardInference(shape=self.shape, rows=len(hers))
        return task.run(self._engine, self.shared_weights, hers, his)
