"""What every step needs of a Split-NN, whichever way it is protected."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scfe_core.errors import TrainingError
from scfe_core.type_aliases import Floats, Ints, Tick
from scfe_joint.families.deep.shares.network_layout import Layout
from scfe_joint.model.predictor_interfaces import Examples, Scorer
from scfe_joint.model.shares.sgd_schedule import Schedule
from scfe_mpc.engine_interface import Owner
from scfe_mpc.fixed_point import to_fixed
from scfe_mpc.pseudorandom_stream import Stream

_ACTIVATIONS_PER_CHUNK = 1 << 19

Weights = NDArray[Any]
"""One party's part of the flat weight vector. The two parts add up to the whole."""
Secrets = Mapping[Owner, Stream]
"""What the initial weights are drawn from. A party has its own alone, and a clear twin needs both.

With public initial weights and next to no training, a prediction would be a known function of Bob's values.
"""


class SplitNet(Scorer):
    def __init__(self, layout: Layout, weights: Weights) -> None:
        self.layout = self.shape = layout
        self.weights = weights

    @abstractmethod
    def fit(
        self, examples: Examples, schedule: Schedule, stream: Stream, secrets: Secrets, tick: Tick
    ) -> Ints:
        """`stream` is public, and gives the batches. Returns a share of one if training has diverged."""

    @abstractmethod
    def forward(self, inputs: Floats, heads: range) -> Ints:
        """Fixed-point shares of these heads' outputs.

        A choice's outputs are its probabilities, scaled so that the largest is one.
        """

    def inputs(self, side: Owner, encoded: Floats) -> Ints:
        return to_fixed(encoded)

    def predict(self, examples: Examples, tick: Tick = lambda _: None, heads: range | None = None) -> Ints:
        layout = self.layout
        rows = max(64, _ACTIVATIONS_PER_CHUNK // (sum(layout.hidden) + layout.outputs + layout.width // 4))
        heads = heads or range(len(layout.heads))
        return np.vstack([self.forward(inputs, heads) for inputs in examples.encoded_chunks(rows, tick)])


def label_weight(examples: Examples) -> int:
    """Of a row that has an outcome. If few do, a batch is in effect smaller, and this gives it the learning
    rate of a batch of that size."""
    return 1 if examples.has_outcome is None else round(float(examples.has_outcome.mean()) ** -0.5)


def diverged() -> TrainingError:
    return TrainingError(
        "training diverged, so no model was saved",
        "lower `learning_rate` under `study.network` or `study.generator_network`",
    )
