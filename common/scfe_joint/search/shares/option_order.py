"""Puts the options in order without opening anything, for a notice."""

import numpy as np
from pydantic import Field

from scfe_core.limits import MAX_CLASSES, MAX_COLUMNS, MAX_K
from scfe_core.type_aliases import Ints
from scfe_joint.search.shares.pruning import OPTION_KEY_BITS
from scfe_mpc.computation_task import Task
from scfe_mpc.engine_interface import Engine
from scfe_mpc.fixed_point import zeros
from scfe_mpc.ranking.oblivious_top_k import OnShares, leaders


class OptionOrder(Task):
    finalists: int = Field(ge=1, le=2 * MAX_K)
    k: int = Field(ge=1, le=MAX_K)
    width: int = Field(ge=1, le=2 + MAX_CLASSES + 2 * MAX_COLUMNS)

    def deal(self, engine: Engine) -> None:
        each = zeros(self.finalists)
        self.run(engine, each, each, zeros(self.finalists, self.width), zeros(self.width))

    def run(self, engine: Engine, keys: Ints, exists: Ints, rows: Ints, last: Ints) -> Ints:
        """The best `k` of the `rows` that exist, then rows of zeros up to `k`, and then the row `last`.

        A product's shares are fresh, so neither says anything alone, even where the sum is zero.
        """
        engine.announce(self)
        count, order = min(self.k, self.finalists), zeros(self.k + 1, self.finalists + 1)
        order[:count, :-1] = engine.keep(exists, leaders(OnShares(engine, OPTION_KEY_BITS), keys, count))
        order[-1, -1] = engine.constant(1)
        return engine.matmul(order, np.vstack([rows, last]))
