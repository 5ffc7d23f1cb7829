"""The Split-NN's logits for many pairs of a row of Alice's and a row of Bob's."""

import numpy as np

from scfe_core.type_aliases import Ints
from scfe_joint.families.deep.shares.network_layout import Layout
from scfe_joint.families.deep.shares.split_net_training import upper_layers
from scfe_joint.model.shares.candidate_scorer_interface import LOGIT_BITS, PartialScores
from scfe_joint.model.shares.logits_to_outputs import logit_count
from scfe_mpc.engine_interface import Engine, Owner
from scfe_mpc.fixed_point import FRACTION_BITS, matmul


class DeepPartialScores(PartialScores):
    """The first layer is a sum of the two parties' parts. There is one member."""

    shape_type = Layout

    def __init__(self, engine: Engine, layout: Layout, weights: Ints) -> None:
        self._engine, self._layout = engine, layout
        self._bias = layout.matrices(weights)[0][-1] << FRACTION_BITS
        self._first, *self._later = engine.mask(*layout.matrices(weights))

    def weigh(self, owner: Owner, inputs: Ints) -> Ints:
        own_rows = self._first[self._layout.inputs_of(owner)]
        return self._engine.product(matmul, self._engine.mask_own(owner, inputs), own_rows)

    def join(self, hers: Ints, his: Ints, first: Ints, second: Ints) -> Ints:
        sums = (hers[:, first] + his[:, second] + self._bias).reshape(-1, len(self._bias))
        outputs = self._engine.truncate(upper_layers(self._engine, self._layout, sums, self._later)[0])
        logits = np.diff(outputs) if logit_count(self._layout.classes) < outputs.shape[1] else outputs
        return np.asarray(logits.reshape(len(hers), len(first), 1, -1) << (LOGIT_BITS - FRACTION_BITS))
