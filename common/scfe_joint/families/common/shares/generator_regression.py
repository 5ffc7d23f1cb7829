"""The linear models' generator on shares: a ridge regression of each of Bob's columns on Alice's features
F and on his own earlier columns Q.

Each party whitens its own inputs, so F'F and Q'Q are identities, and only K = F'Q is shared. For targets T,
eliminating Alice's weights leaves (I - K'K) w_Q = Q'T - K'F'T, and then w_F = F'T - K w_Q. Bob whitens in
the order of his columns, so a column is kept from the later ones by holding their weights at zero.
"""

from collections.abc import Iterable
from itertools import accumulate
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from scfe_core.limits import MAX_CATEGORIES, MAX_COLUMNS, MAX_SYNTHETIC_ROWS, MAX_WIDTH
from scfe_core.type_aliases import Ints, Record
from scfe_joint.families.common.shares.ensemble_training import MAX_TOP_ROWS
from scfe_joint.families.common.shares.ridge_solver import (
    SYSTEM_BITS,
    WEIGHT_BITS,
    WEIGHT_LIMIT,
    Box,
    capacity_bits,
    descend,
)
from scfe_joint.model.shares.softmax import maxima
from scfe_mpc.computation_task import Task
from scfe_mpc.engine_interface import Engine, Masked, Owner
from scfe_mpc.fixed_point import FRACTION_BITS, ONE, matmul, zeros

MOST_FEATURES = 512
CHUNK_ROWS = 4096
_STEPS = 24
_MOST_OUTPUTS = MAX_WIDTH + MAX_COLUMNS
_VALUE_LIMIT = 8


class ColumnSizes(Record):
    """One of Bob's columns: how many targets it is, and how many inputs to his later ones."""

    targets: int = Field(ge=1, le=MAX_CATEGORIES + 2)
    inputs: int = Field(ge=0, le=MAX_CATEGORIES + 2)


class Chunk(NamedTuple):
    hers: Ints
    his: Ints
    """His inputs, and then his targets."""


class Regression(Task):
    rows: int = Field(ge=1, le=MAX_TOP_ROWS)
    features: int = Field(ge=1, le=MOST_FEATURES)
    columns: Annotated[tuple[ColumnSizes, ...], Field(min_length=1, max_length=MAX_COLUMNS)]

    @property
    def seen(self) -> list[int]:
        """How many of Bob's inputs come before each column, and at last how many there are."""
        return [0, *accumulate(column.inputs for column in self.columns)]

    @property
    def targets(self) -> int:
        return sum(column.targets for column in self.columns)

    def deal(self, engine: Engine) -> None:
        sizes = (min(CHUNK_ROWS, self.rows - start) for start in range(0, self.rows, CHUNK_ROWS))
        chunks = (
            Chunk(zeros(rows, self.features), zeros(rows, self.seen[-1] + self.targets)) for rows in sizes
        )
        self.run(engine, chunks)

    def run(self, engine: Engine, chunks: Iterable[Chunk]) -> tuple[Ints, Ints]:
        """The weights of Alice's features, and of Bob's inputs."""
        engine.announce(self)
        inputs = self.seen[-1]
        sums = zeros(self.features + inputs, inputs + self.targets)
        for chunk in chunks:
            hers, his = engine.mask_own("alice", chunk.hers), engine.mask_own("bob", chunk.his)
            sums[: self.features] += engine.product(matmul, hers.view(np.transpose), his)
            sums[self.features :, inputs:] += matmul(chunk.his[:, :inputs].T, chunk.his[:, inputs:])
        means = engine.truncate(sums, 2 * FRACTION_BITS + capacity_bits(self.rows) - SYSTEM_BITS)
        (across,) = engine.mask(means[: self.features])
        coupling = across[:, :inputs]
        through_alice = engine.truncate(
            engine.product(matmul, coupling.view(np.transpose), across), SYSTEM_BITS
        )
        of_bob = self._solve(engine, through_alice, means[self.features :, inputs:])
        explained = engine.product(matmul, coupling, engine.mask(of_bob)[0])
        of_alice = engine.truncate((means[: self.features, inputs:] << WEIGHT_BITS) - explained, SYSTEM_BITS)
        return of_alice, of_bob

    def _solve(self, engine: Engine, through_alice: Ints, own_moments: Ints) -> Ints:
        inputs = self.seen[-1]
        if not inputs:
            return own_moments
        identity = engine.constant(np.eye(inputs, dtype=np.int64) << SYSTEM_BITS)
        (system,) = engine.mask(identity - through_alice[:, :inputs])
        pulls = (own_moments - through_alice[:, inputs:]) << WEIGHT_BITS
        is_earlier = np.arange(inputs)[:, None] < np.repeat(
            self.seen[:-1], [column.targets for column in self.columns]
        )
        limits = engine.constant(is_earlier * (WEIGHT_LIMIT << WEIGHT_BITS))

        def residual(weights: Masked) -> Ints:
            return pulls - engine.product(matmul, system, weights)

        return descend(engine, residual, np.zeros_like(pulls), Box(-limits, limits), _STEPS)


class WeightedSums(Task):
    """One party's inputs times shared weights, not yet truncated."""

    owner: Owner
    rows: int = Field(ge=1, le=MAX_SYNTHETIC_ROWS)
    inputs: int = Field(ge=0, le=MOST_FEATURES)
    targets: int = Field(ge=1, le=_MOST_OUTPUTS)

    def deal(self, engine: Engine) -> None:
        self.run(engine, zeros(self.rows, self.inputs), zeros(self.inputs, self.targets))

    def run(self, engine: Engine, inputs: Ints, weights: Ints) -> Ints:
        engine.announce(self)
        return engine.product(matmul, engine.mask_own(self.owner, inputs), engine.mask(weights)[0])


class BoundedOutputs(Task):
    """Truncates one column's weighed sums. A class's becomes its weight in a draw, from zero to one."""

    rows: int = Field(ge=1, le=MAX_SYNTHETIC_ROWS)
    values: int = Field(ge=0, le=1)
    classes: int = Field(ge=0, le=MAX_CATEGORIES + 2)
    lifts_likeliest: bool
    """Raises the largest weight to one, by which a draw can tell it."""

    def deal(self, engine: Engine) -> None:
        self.run(engine, zeros(self.rows, self.values + self.classes))

    def run(self, engine: Engine, sums: Ints) -> Ints:
        engine.announce(self)
        is_choice = np.arange(sums.shape[1]) >= self.values
        low, high = np.where(is_choice, [[0], [ONE]], [[-_VALUE_LIMIT * ONE], [_VALUE_LIMIT * ONE]])
        scaled = sums << (FRACTION_BITS - WEIGHT_BITS)
        bounded = engine.truncate_into(scaled, 16, engine.constant(low), engine.constant(high))
        if self.classes and self.lifts_likeliest:
            largest = maxima(engine, bounded[:, is_choice], [self.classes], FRACTION_BITS + 1)
            bounded[:, is_choice] += engine.constant(ONE) - largest
        return bounded
