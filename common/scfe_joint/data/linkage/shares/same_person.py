"""Spoils an answer unless Alice's and Bob's rows are the same person, which is so if any of their keys agree.

Alice's hashes and Bob's negated ones are shares of their differences. A difference is zero if both it and its
negative are at least zero. Neither party learns a hash, or which keys agreed. Bob does not learn whether any
did, and to Alice a spoilt answer looks like the random shares that he sends when he withholds one.
"""

import numpy as np
from pydantic import Field

from scfe_core.limits import MAX_IDS_PER_REQUEST
from scfe_core.type_aliases import Ints
from scfe_mpc.computation_task import Task
from scfe_mpc.engine_interface import Engine
from scfe_mpc.fixed_point import zeros

HASH_BITS = 56


class SamePerson(Task):
    rows: int = Field(ge=1, le=MAX_IDS_PER_REQUEST)
    keys: int = Field(ge=1, le=12)
    words: int = Field(ge=1, le=1 << 10)

    def deal(self, engine: Engine) -> None:
        rows = self.rows
        self.run(engine, zeros(rows, self.keys), zeros(rows, self.words), zeros(rows, 1 + self.words))

    def run(self, engine: Engine, differences: Ints, answers: Ints, noise: Ints) -> Ints:
        """Shares of a zero and then the answer, in each row where some difference is zero.

        The other rows have the `noise` added, of which each party draws its own share.
        """
        engine.announce(self)
        signs = engine.at_least_zero(np.stack([differences, -differences]), HASH_BITS).share
        agreeing = signs.sum(axis=(0, 2)) - engine.constant(self.keys)
        is_other = engine.at_least_zero(-agreeing, 4).share
        checked = np.hstack([zeros(self.rows, 1), answers])
        return np.asarray(checked + engine.keep(is_other[:, None], noise))
