"""The wide model: each party makes its features alone, and only a linear top is trained on shares."""

from functools import cached_property
from typing import Any

import numpy as np

from scfe_core.config.node_configs import DataPartyConfig
from scfe_core.state.atomic_files import Arrays
from scfe_core.tables.column_encoding import Schema
from scfe_core.type_aliases import Floats, Ints, Tick
from scfe_core.wire.peer_link import Link
from scfe_joint.families.common.boosted_trees import expert_rows
from scfe_joint.families.common.features.basis_functions import InputKinds, Ordinals
from scfe_joint.families.common.linear_family import LinearFamily, LinearScorer, LocalPart
from scfe_joint.families.common.serialisation import arrays_of, from_arrays
from scfe_joint.families.common.shares.ensemble_training import MAX_TOP_ROWS
from scfe_joint.families.common.shares.ridge_solver import capacity_bits
from scfe_joint.families.interface import Parts
from scfe_joint.families.wide.alice_features import AliceBottom
from scfe_joint.families.wide.bob_features import BobBottom
from scfe_joint.families.wide.shares.top_model import (
    FACTORS,
    TopInference,
    TopShape,
    blank_top_inputs,
)
from scfe_joint.families.wide.shares.top_model_training import TopTraining
from scfe_joint.model.monotonicity_rules import effects_of
from scfe_joint.model.predictor_interfaces import Examples, Scorer
from scfe_joint.model.shares.logits_to_outputs import logit_count
from scfe_mpc.engine_interface import Engine, Owner
from scfe_mpc.fixed_point import to_fixed, zeros

_ALICE_FEATURES, _BOB_FEATURES, _PRODUCTS = 45, 256, 208
_ROWS_PER_FEATURE = 4
_BOTTOMS = {"alice": AliceBottom, "bob": BobBottom}


class Wide(LinearFamily):
    room_in_log_odds, room_in_errors = 0.25, 0.2
    has_experts = True

    @cached_property
    def shape(self) -> TopShape:
        """It follows from what both parties know already. Every column has room for a ramp of its own."""
        setup, affordable = self.setup, self.setup.training_rows // _ROWS_PER_FEATURE
        return TopShape(
            alice=2 * logit_count(setup.classes) + 1 + max(_ALICE_FEATURES, len(setup.alice) + 8),
            bob=min(_BOB_FEATURES, max(affordable, 2 * FACTORS, len(setup.bob) + FACTORS)),
            products=min(_PRODUCTS, max(affordable, FACTORS // 2)),
            classes=setup.classes,
        )

    @property
    def task(self) -> TopTraining:
        return TopTraining(shape=self.shape, rows=min(self.setup.training_rows, MAX_TOP_ROWS))

    def local_part(
        self,
        side: Owner,
        config: DataPartyConfig,
        schema: Schema,
        training: Examples,
        rng: np.random.Generator,
        tick: Tick,
    ) -> LocalPart:
        shape, rows, effects = self.shape, self.task.rows, effects_of(config, schema)
        inputs, ordinals = InputKinds.of(schema, effects), Ordinals.of(schema, effects)
        hers, his, labels = (
            blank_top_inputs(rows, shape.alice),
            blank_top_inputs(rows, shape.bob),
            zeros(rows, shape.logits),
        )
        has_outcome = zeros(rows)
        fitted: AliceBottom | BobBottom
        if side == "alice":
            has_outcome[:] = 1 if training.has_outcome is None else training.has_outcome[:rows]
            known = np.flatnonzero(has_outcome)
            encoded, outcomes = expert_rows(training.with_outcome(), shape.classes)
            fitted, known_inputs, prior = AliceBottom.fit(
                shape, ordinals(encoded), outcomes, len(known), inputs, config.device, rng, tick
            )
            hers.features[known], hers.factors[known] = known_inputs
            labels[known] = to_fixed(outcomes[: len(known)])
            # Her features were scaled for her own rows, and the top divides its sums by all the rows.
            prior.penalty[:] >>= capacity_bits(rows) - capacity_bits(len(known))
        else:
            encoded = ordinals(training.encode(training.values[:rows]))
            fitted, prior = BobBottom.fit(shape, encoded, inputs, rng)
            his = fitted.top_inputs(encoded)
        own = arrays_of(ordinals, "ordinals") | arrays_of(fitted, "bottom")
        return LocalPart(own, hers, his, labels, has_outcome, prior)

    def predictor(self, parts: Parts, engine: Engine, peer: Link | None) -> Scorer:
        return _WideScorer(self.setup, self.shape, parts, engine)

    def alone(self, own: Arrays, training: Examples, held_out: Examples, tick: Tick) -> Floats:
        ordinals, bottom = _read("alice", own)
        return np.asarray(bottom.alone(ordinals(held_out.encode(held_out.values))))

    def nearest_landmark(self, bobs: Arrays, encoded: Floats) -> Floats:
        ordinals, bottom = _read("bob", bobs)
        return np.asarray(bottom.smooth.kernel(ordinals(encoded) * bottom.smooth.metric).max(axis=1))


_last_read: dict[Owner, tuple[Arrays, Ordinals, Any]] = {}


def _read(side: Owner, own: Arrays) -> tuple[Ordinals, Any]:
    """A node asks one model again and again, and a bottom builds its look-up tables at first use."""
    last = _last_read.get(side)
    if last is None or last[0] is not own:
        last = own, from_arrays(Ordinals, own, "ordinals"), from_arrays(_BOTTOMS[side], own, "bottom")
        _last_read[side] = last
    return last[1:]


class _WideScorer(LinearScorer):
    shape: TopShape
    chunk_rows = 4096

    def inputs(self, side: Owner, encoded: Floats) -> Ints:
        if side not in self._parts:
            return zeros(len(encoded), self.shape.inputs(side))
        ordinals, bottom = _read(side, self._parts[side])
        return np.hstack(bottom.top_inputs(ordinals(encoded)))

    def _infer(self, hers: Ints, his: Ints) -> Ints:
        return TopInference(shape=self.shape, rows=len(hers)).run(
            self._engine, self.shared_weights, hers, his
        )
