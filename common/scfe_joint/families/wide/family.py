"""The wide model: each party makes its features alone, and only a linear top is trained on shares."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from scfe_core.config.parties import DataPartyConfig
from scfe_core.state.files import Arrays
from scfe_core.tables.schema import Schema
from scfe_core.type_aliases import Floats, Ints, Tick
from scfe_core.wire.link import Link
from scfe_joint.families.common.boosted_trees import expert_rows
from scfe_joint.families.common.features.basis_functions import Inputs, Ordinals
from scfe_joint.families.common.regression_generator import train_generator
from scfe_joint.families.common.serialisation import arrays_of, from_arrays
from scfe_joint.families.common.shares.ensemble_training import MAX_TOP_ROWS, Prior
from scfe_joint.families.common.shares.ridge_solver import capacity_bits
from scfe_joint.families.interface import Family, Parts, own_inputs
from scfe_joint.families.wide.alice_features import AliceBottom
from scfe_joint.families.wide.bob_features import BobBottom
from scfe_joint.families.wide.shares.top_model import (
    FACTORS,
    TopInference,
    TopInputs,
    TopShape,
    blank_top_inputs,
)
from scfe_joint.families.wide.shares.top_model_training import TopTraining
from scfe_joint.model.metadata import Setup
from scfe_joint.model.monotone_effects import effects_of
from scfe_joint.model.predictor import Examples, Generator, Scorer
from scfe_joint.model.shares.link_function import logit_count
from scfe_joint.model.storage.store import Model
from scfe_joint.protocol.party import Party
from scfe_mpc.engine import BOTH, Engine, Owner
from scfe_mpc.fixed_point import to_fixed, zeros

_ALICE_FEATURES, _BOB_FEATURES, _PRODUCTS = 45, 256, 208
_ROWS_PER_FEATURE = 4
_LOCAL_SHARE = 0.6  # of the training step's progress
_CHUNK_ROWS = 4096
_BOTTOMS = {"alice": AliceBottom, "bob": BobBottom}


class Bottom(NamedTuple):
    """What one party makes alone: the part that it stores, and its inputs to the top's training."""

    own: Arrays
    alices: TopInputs
    bobs: TopInputs
    labels: Ints
    has_outcome: Ints
    prior: Prior


class Wide(Family):
    room_in_log_odds, room_in_errors = 0.25, 0.14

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

    def train(self, party: Party, model: Model, training: Examples, tick: Tick) -> Arrays:
        rng = party.state.rng("bottom", model.manifest.inputs)
        own, hers, his, labels, has_outcome, prior = self.bottom(
            party.side, party.config, model.schema, training, rng, lambda done: tick(_LOCAL_SHARE * done)
        )
        weights = TopTraining(shape=self.shape, rows=min(len(training), MAX_TOP_ROWS)).run(
            party.engine,
            hers,
            his,
            labels,
            has_outcome,
            prior,
            lambda done: tick(1 - (1 - _LOCAL_SHARE) * (1 - done)),
        )
        return {"weights": weights, **own}

    def bottom(
        self,
        side: Owner,
        config: DataPartyConfig,
        schema: Schema,
        training: Examples,
        rng: np.random.Generator,
        tick: Tick,
    ) -> Bottom:
        shape, rows, effects = self.shape, min(len(training), MAX_TOP_ROWS), effects_of(config, schema)
        inputs, ordinals = Inputs.of(schema, effects), Ordinals.of(schema, effects)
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
            fitted, half, prior = AliceBottom.fit(
                shape, ordinals(encoded), outcomes, len(known), inputs, config.device, rng, tick
            )
            hers.features[known], hers.factors[known] = half
            labels[known] = to_fixed(outcomes[: len(known)])
            # Her features were scaled for her own rows, and the top divides its sums by all the rows.
            prior.penalty[:] >>= capacity_bits(rows) - capacity_bits(len(known))
        else:
            encoded = ordinals(training.encode(training.values[:rows]))
            fitted, prior = BobBottom.fit(shape, encoded, inputs, rng)
            his = fitted.top_inputs(encoded)
        own = arrays_of(ordinals, "ordinals") | arrays_of(fitted, "bottom")
        return Bottom(own, hers, his, labels, has_outcome, prior)

    def predictor(self, parts: Parts, engine: Engine, peer: Link | None) -> Scorer:
        return _Top(self.setup, self.shape, parts, engine)

    def train_generator(self, party: Party, model: Model, training: Examples, tick: Tick) -> Generator:
        return train_generator(party, model, training, tick)

    def alone(self, own: Arrays, training: Examples, held_out: Examples, tick: Tick) -> Floats:
        bottom: AliceBottom = from_arrays(AliceBottom, own, "bottom")
        return bottom.alone(from_arrays(Ordinals, own, "ordinals")(held_out.encode(held_out.values)))


_last_read: dict[Owner, tuple[Arrays, Ordinals, AliceBottom | BobBottom]] = {}


def _read(side: Owner, own: Arrays) -> tuple[Ordinals, AliceBottom | BobBottom]:
    """A node asks one model again and again, and a bottom builds its look-up tables at first use."""
    last = _last_read.get(side)
    if last is None or last[0] is not own:
        last = own, from_arrays(Ordinals, own, "ordinals"), from_arrays(_BOTTOMS[side], own, "bottom")
        _last_read[side] = last
    return last[1:]


class _Top(Scorer):
    shape: TopShape

    def __init__(self, setup: Setup, shape: TopShape, parts: Parts, engine: Engine) -> None:
        super().__init__(setup.heads, "alice")
        self.shape, self._engine = shape, engine
        self.weights = np.sum([own["weights"] for own in parts.values()], axis=0)
        self._bottoms = {side: _read(side, own) for side, own in parts.items()}
        self._own_inputs = own_inputs(setup, parts)

    def predict(self, examples: Examples, tick: Tick = lambda _: None) -> Ints:
        chunks = []
        for start in range(0, len(examples), _CHUNK_ROWS):
            tick(start / len(examples))
            encoded = examples.encode(examples.values[start : start + _CHUNK_ROWS])
            halves = (self._half(side, encoded[:, self._own_inputs.get(side, slice(0))]) for side in BOTH)
            chunks.append(
                TopInference(shape=self.shape, rows=len(encoded)).run(self._engine, self.weights, *halves)
            )
        return np.vstack(chunks)

    @property
    def shared_weights(self) -> Ints:
        return np.asarray(self.weights)

    def inputs(self, side: Owner, encoded: Floats) -> Ints:
        return np.hstack(self._half(side, encoded))

    def _half(self, side: Owner, encoded: Floats) -> TopInputs:
        if side not in self._bottoms:
            return blank_top_inputs(len(encoded), self.shape.inputs(side) - FACTORS)
        ordinals, bottom = self._bottoms[side]
        return bottom.top_inputs(ordinals(encoded))
