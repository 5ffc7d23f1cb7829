"""Whether Alice's and Bob's rows are the same person, which is so if any of their keys agree.

Alice's hashes and Bob's negated ones are shares of their differences. A difference is zero if both it and its
negative are at least zero. Neither party learns a hash, or which or how many keys agreed.
"""

import numpy as np
from pydantic import Field

from scfe_core.limits import MAX_IDS_PER_REQUEST
from scfe_core.type_aliases import Ints
from scfe_mpc.engine import Engine
from scfe_mpc.fixed_point import zeros
from scfe_mpc.task import Task

HASH_BITS = 56


class SamePerson(Task):
    rows: int = Field(ge=1, le=MAX_IDS_PER_REQUEST)
    keys: int = Field(ge=1, le=12)

    def deal(self, engine: Engine) -> None:
        self.run(engine, zeros(self.rows, self.keys))

    def run(self, engine: Engine, differences: Ints) -> Ints:
        """Shares of a one for each row in which some difference is zero."""
        engine.announce(self)
        signs = engine.at_least_zero(np.stack([differences, -differences]), HASH_BITS).share
        equal = signs.sum(axis=(0, 2)) - engine.constant(self.keys)
        return engine.at_least_zero(equal - engine.constant(1), 4).share
