"""What the families share in which each party makes features alone, and only linear weights are shared."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np

from scfe_core.config.node_configs import DataPartyConfig
from scfe_core.state.atomic_files import Arrays
from scfe_core.tables.column_encoding import Schema
from scfe_core.type_aliases import Ints, Tick
from scfe_joint.families.common.regression_generator import train_generator
from scfe_joint.families.common.shares.ensemble_training import Prior
from scfe_joint.families.interface import Family, Parts
from scfe_joint.model.predictor_interfaces import Examples, Generator, Scorer
from scfe_joint.model.public_setup import Setup
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.protocol.job_context import Party
from scfe_mpc.engine_interface import BOTH, Engine, Owner

_LOCAL_SHARE = 0.6  # of the training step's progress


class LocalPart(NamedTuple):
    """What one party makes alone: what it stores, and then its arguments to the training on shares."""

    own: Arrays
    alices: Any
    bobs: Any
    """Each party's features, which are zeros at its peer."""
    labels: Ints
    has_outcome: Ints
    prior: Prior


class LinearFamily(Family):
    task: Any
    """The training on shares. Its `run` takes a `LocalPart`'s arguments, and returns the weights."""

    @abstractmethod
    def local_part(
        self,
        side: Owner,
        config: DataPartyConfig,
        schema: Schema,
        training: Examples,
        rng: np.random.Generator,
        tick: Tick,
    ) -> LocalPart: ...

    def train(self, party: Party, model: Model, training: Examples, tick: Tick) -> Arrays:
        rng = party.state.rng("bottom", model.manifest.inputs)
        own, *arguments = self.local_part(
            party.side, party.config, model.schema, training, rng, lambda done: tick(_LOCAL_SHARE * done)
        )
        weights = self.task.run(
            party.engine, *arguments, lambda done: tick(1 - (1 - _LOCAL_SHARE) * (1 - done))
        )
        return own | {"weights": weights}

    def train_generator(self, party: Party, model: Model, training: Examples, tick: Tick) -> Generator:
        return train_generator(party, model, training, tick)


class LinearScorer(Scorer):
    chunk_rows: int

    def __init__(self, setup: Setup, shape: Any, parts: Parts, engine: Engine) -> None:
        self.shape, self._setup, self._parts, self._engine = shape, setup, parts, engine

    @abstractmethod
    def _infer(self, hers: Ints, his: Ints) -> Ints:
        """Shares of the outputs, from each party's `inputs`."""

    @property
    def shared_weights(self) -> Ints:
        return np.asarray(np.sum([own["weights"] for own in self._parts.values()], axis=0))

    def predict(self, examples: Examples, tick: Tick = lambda _: None) -> Ints:
        """A party's rows have its own columns alone. Only a clear twin's have Alice's and then Bob's."""
        chunks, her_width = [], self._setup.width("alice") if "alice" in self._parts else 0
        for encoded in examples.encoded_chunks(self.chunk_rows, tick):
            chunks.append(self._infer(*map(self.inputs, BOTH, np.hsplit(encoded, [her_width]))))
        return np.vstack(chunks)
