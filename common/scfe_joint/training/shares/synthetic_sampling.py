"""Draws from the generator's outputs under shares, and opens each draw to Bob alone.

Every random number is the sum, mod 1, of one from Alice and one from Bob. So neither knows it, nor does
the helper, and the same secrets give the same draws.
"""

import math

import numpy as np
from pydantic import Field

from scfe_core.limits import MAX_CATEGORIES, MAX_SYNTHETIC_ROWS
from scfe_core.type_aliases import Floats, Ints
from scfe_joint.training.shares.metrics import FEWEST_FOR_A_COLUMN, MAX_SCORED_ROWS
from scfe_mpc.computation_task import Task
from scfe_mpc.engine_interface import Engine
from scfe_mpc.fixed_point import FRACTION_BITS, ONE, from_fixed, to_fixed, zeros
from scfe_mpc.pseudorandom_stream import Stream

_LEAST_DEVIATION = 0.05
_UNIFORMS_PER_NORMAL = 12
"""Their sum has variance one, and is close to normal (Irwin and Hall, 1927)."""


class Deviation(Task):
    """How much noise a number's draws get. It stays shared, since it could be made to be about one person.

    It is the mean absolute held-out error, scaled to a normal's standard deviation, and kept between 0.05 and
    the labels' own, which is one.
    """

    rows: int = Field(ge=1, le=MAX_SCORED_ROWS)

    def deal(self, engine: Engine) -> None:
        self.run(engine, zeros(self.rows), None)

    def run(self, engine: Engine, outputs: Ints, labels: Floats | None) -> Ints:
        """Only Bob has `labels`. If too few of them are known, he makes the result one."""
        engine.announce(self)
        weights, fixed = zeros(self.rows), 0
        if labels is not None:
            is_known, outputs = np.isfinite(labels), outputs - to_fixed(np.nan_to_num(labels))
            if is_known.sum() >= FEWEST_FOR_A_COLUMN:
                weights = to_fixed(math.sqrt(math.pi / 2) * is_known / is_known.sum(), 32)
            else:
                fixed = ONE << 32
        mean = engine.multiply(2 * engine.relu(outputs) - outputs, weights).sum(keepdims=True) + fixed
        return engine.truncate_into(
            mean, 32, engine.constant(to_fixed(_LEAST_DEVIATION)), engine.constant(ONE)
        )


class DrawValue(Task):
    rows: int = Field(ge=1, le=MAX_SYNTHETIC_ROWS)

    def deal(self, engine: Engine) -> None:
        self.run(engine, zeros(self.rows), zeros(1), None)

    def run(self, engine: Engine, means: Ints, deviation: Ints, private: Stream | None) -> Floats:
        engine.announce(self)
        sums = _uniform(engine, private, _UNIFORMS_PER_NORMAL, self.rows).sum(axis=0)
        noise = sums - engine.constant(_UNIFORMS_PER_NORMAL * ONE // 2)
        draws = means + engine.truncate(engine.multiply(deviation, noise))
        return from_fixed(engine.open(draws, "sample", ("bob",)))


class DrawChoice(Task):
    rows: int = Field(ge=1, le=MAX_SYNTHETIC_ROWS)
    size: int = Field(ge=1, le=MAX_CATEGORIES + 2)
    takes_likeliest: bool

    def deal(self, engine: Engine) -> None:
        self.run(engine, zeros(self.rows, self.size), None)

    def run(self, engine: Engine, weights: Ints, private: Stream | None) -> Ints:
        """Inverts the cumulative weights at a uniform point."""
        engine.announce(self)
        if self.takes_likeliest:
            weights = ONE * engine.at_least_zero(weights - engine.constant(ONE), FRACTION_BITS + 1).share
        cumulative = np.cumsum(weights, axis=1)
        point = engine.multiply(_uniform(engine, private, self.rows, 1), cumulative[:, -1:])
        is_past = engine.at_least_zero(point - ONE * cumulative, 2 * FRACTION_BITS + 7)
        return engine.open(is_past.share.sum(axis=1), "sample", ("bob",))


def _uniform(engine: Engine, private: Stream | None, *shape: int) -> Ints:
    own = private.words(*shape) & (ONE - 1) if private else zeros(*shape)
    return own - ONE * engine.at_least_zero(own - engine.constant(ONE), FRACTION_BITS).share
