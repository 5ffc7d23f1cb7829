"""The paper's Split-NN: activations and gradients cross in the clear, and expose both parties' data.

The labels' owner holds the bias and every layer above the first. Only training needs torch.
"""

import numpy as np

from scfe_core.config.node_configs import Device
from scfe_core.type_aliases import Floats, Ints, Tick
from scfe_core.wire.frames import Message
from scfe_core.wire.peer_link import Link
from scfe_joint.families.deep.shares.network_layout import WEIGHT_BITS, Layout
from scfe_joint.families.deep.split_net_interface import Secrets, SplitNet, Weights, diverged
from scfe_joint.model.predictor_interfaces import Examples
from scfe_joint.model.shares.logits_to_outputs import OUTPUT_BITS
from scfe_joint.model.shares.sgd_schedule import Schedule
from scfe_mpc.engine_interface import Engine, Owner
from scfe_mpc.fixed_point import from_fixed, to_fixed, zeros
from scfe_mpc.pseudorandom_stream import Stream


class Soundness(Message):
    is_sound: bool


class PlainNet(SplitNet):
    """Without a side and a peer, it is the same network in one piece."""

    def __init__(
        self,
        layout: Layout,
        peer: Link | None,
        side: Owner | None,
        weights: Weights | None = None,
        device: Device = "cpu",
    ) -> None:
        super().__init__(layout, np.zeros(layout.size) if weights is None else weights)
        self._peer = peer
        self._side = side
        self._device = device

    def fit(
        self, examples: Examples, schedule: Schedule, stream: Stream, secrets: Secrets, tick: Tick
    ) -> Ints:
        """Plain mode hides nothing, so divergence is an error at once."""
        from scfe_joint.families.deep.plain_training import train

        self.weights = train(
            self.layout, self._side, self._peer, examples, schedule, stream, secrets, self._device, tick
        )
        is_sound = bool((np.abs(self.weights) < 2**WEIGHT_BITS).all())
        if self._peer:
            self._peer.send(Soundness(is_sound=is_sound))
            is_sound &= self._peer.receive(Soundness).is_sound
        if not is_sound:
            raise diverged()
        return zeros(1)

    def forward(self, inputs: Floats, heads: range) -> Ints:
        """The labels' owner computes the outputs, which are its share. The peer's share is zero."""
        layout = self.layout
        wanted = slice(layout.spans[heads[0]].start, layout.spans[heads[-1]].stop)
        first, *later = layout.matrices(self.weights)
        activations = inputs @ first[layout.inputs_of(self._side)]
        if self._peer and self._side != layout.label_owner:
            self._peer.send_array("activations", activations)
            return zeros(len(inputs), wanted.stop - wanted.start)
        if self._peer:
            activations += self._peer.receive_array("activations", np.float64, activations.shape)
        sums, shortcut = np.hsplit(activations + first[-1], [layout.hidden[0]])
        for matrix in later:
            sums = np.maximum(sums, 0) @ matrix[:-1] + matrix[-1]
        outputs = np.clip(sums + shortcut, 1 - 2**OUTPUT_BITS, 2**OUTPUT_BITS - 1)
        for head, span in zip(layout.heads, layout.spans, strict=True):
            if head.kind == "choice":
                outputs[:, span] = np.exp(outputs[:, span] - outputs[:, span].max(axis=1, keepdims=True))
        return to_fixed(outputs[:, wanted])

    @property
    def shared_weights(self) -> Ints:
        return to_fixed(self.weights)

    def outputs_of(self, engine: Engine, logits: Ints) -> Ints:
        """It was trained through the true exponential, which Alice takes in the clear."""
        classes = self.layout.classes
        if not classes:
            return logits
        opened = from_fixed(engine.open(logits, "activations", ("alice",)))
        opened = np.pad(opened, [(0, 0), (classes - opened.shape[1], 0)])
        return engine.constant(to_fixed(np.exp(opened - opened.max(axis=1, keepdims=True))))

    def lead_for(self, log_odds: float) -> float:
        return log_odds
