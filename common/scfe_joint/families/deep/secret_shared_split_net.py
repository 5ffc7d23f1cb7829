"""The Split-NN on shares."""

from collections.abc import Iterator

import numpy as np

from scfe_core.type_aliases import Floats, Ints, Tick
from scfe_joint.families.deep.shares.network_layout import Layout
from scfe_joint.families.deep.shares.split_net_training import MASTER_BITS, Batch, Inference, Training
from scfe_joint.families.deep.split_net_interface import Secrets, SplitNet, Weights, label_weight
from scfe_joint.model.predictor_interfaces import Examples
from scfe_joint.model.shares.sgd_schedule import Schedule
from scfe_mpc.engine_interface import Engine, Owner
from scfe_mpc.fixed_point import ONE, to_fixed, zeros
from scfe_mpc.pseudorandom_stream import Stream


class SealedNet(SplitNet):
    """A party's inputs enter as its own share, beside a share of zero: each use masks them afresh."""

    def __init__(
        self, layout: Layout, engine: Engine, side: Owner | None, weights: Weights | None = None
    ) -> None:
        super().__init__(layout, zeros(layout.size) if weights is None else weights)
        self._engine = engine
        self._side = side

    def fit(
        self, examples: Examples, schedule: Schedule, stream: Stream, secrets: Secrets, tick: Tick
    ) -> Ints:
        start = zeros(self.layout.size)
        for secret in secrets.values():  # each party's share has half the variance
            start += to_fixed(self.layout.initial_weights(secret) / np.sqrt(2), MASTER_BITS)

        weight = label_weight(examples)

        def batches() -> Iterator[Batch]:
            for step, rows in enumerate(schedule.batches(len(examples), stream)):
                tick(step / schedule.steps)
                yield self._batch(examples, rows, weight)

        task = Training(layout=self.layout, schedule=schedule)
        self.weights, has_diverged = task.run(self._engine, start, batches())
        return has_diverged

    def forward(self, inputs: Floats, heads: range) -> Ints:
        task = Inference(layout=self.layout, rows=len(inputs), first_head=heads.start, stop_head=heads.stop)
        return task.run(self._engine, self.weights, self._share_of(inputs))

    @property
    def shared_weights(self) -> Ints:
        return self.weights

    def _share_of(self, inputs: Floats) -> Ints:
        share = zeros(len(inputs), self.layout.width)
        share[:, self.layout.inputs_of(self._side)] = to_fixed(inputs)
        return share

    def _batch(self, examples: Examples, rows: Ints, weight: int) -> Batch:
        inputs = self._share_of(examples.encode(examples.values[rows]))
        if examples.labels is None:
            return Batch(inputs, zeros(len(rows), self.layout.outputs), zeros(len(rows), self.layout.outputs))
        labels = examples.labels(rows)
        scaled = np.nan_to_num(labels) * np.where(self.layout.is_choice, 1, ONE)
        return Batch(inputs, to_fixed(scaled, 0), np.isfinite(labels) * weight)
