"""The Split-NN's training and inference: inputs, weights, activations and gradients exist only as shares."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from pydantic import Field

from scfe_core.tables.column_encoding import INPUT_BOUND
from scfe_core.type_aliases import Ints
from scfe_joint.families.deep.shares.network_layout import WEIGHT_BITS, Layout
from scfe_joint.model.shares import softmax
from scfe_joint.model.shares.logits_to_outputs import OUTPUT_BITS
from scfe_joint.model.shares.sgd_schedule import GRADIENT_LIMIT, MOMENTUM, Schedule
from scfe_mpc.computation_task import Task
from scfe_mpc.engine_interface import Bits, Engine, Masked
from scfe_mpc.fixed_point import FRACTION_BITS, ONE, matmul, to_fixed, zeros

MASTER_BITS = 2 * FRACTION_BITS
"""Weights are updated at twice their precision in use, or small steps would round to nothing."""
LOWEST_SCORE = -3.0
"""A held-out R² below it means that training has failed."""
_RATE_BITS = 24
_LOGIT_GAP_BITS = OUTPUT_BITS + FRACTION_BITS + 1


class Batch(NamedTuple):
    inputs: Ints
    labels: Ints
    """Fixed-point for a value, and zeros and ones for a choice."""
    label_weights: Ints
    """Whole numbers, which are zero where a label is missing."""


class Training(Task):
    layout: Layout
    schedule: Schedule

    def deal(self, engine: Engine) -> None:
        labels = zeros(self.schedule.batch_size, self.layout.outputs)
        batch = Batch(zeros(self.schedule.batch_size, self.layout.width), labels, labels)
        self.run(engine, zeros(self.layout.size), (batch for _ in range(self.schedule.steps)))

    def run(self, engine: Engine, master: Ints, batches: Iterable[Batch]) -> tuple[Ints, Ints]:
        """Shares of the trained weights, and of a one if they have diverged. They are then all zero."""
        engine.announce(self)
        scales = self.layout.rate_scales()
        limit = int(to_fixed(GRADIENT_LIMIT * self.schedule.batch_size, MASTER_BITS))
        velocity = np.zeros_like(master)
        for step, batch in enumerate(batches):
            gradient = engine.clip(_gradient(engine, self.layout, engine.truncate(master), batch), limit)
            rates = self.schedule.rate(step) * scales
            velocity = engine.truncate(
                to_fixed(MOMENTUM, _RATE_BITS) * velocity
                - to_fixed(rates / self.schedule.batch_size, _RATE_BITS) * gradient
                - to_fixed(rates * self.schedule.decay, _RATE_BITS) * master,
                _RATE_BITS,
            )
            master = master + velocity
        weights = engine.truncate(master)
        is_sound = _is_sound(engine, self.layout, weights)
        return engine.multiply(is_sound, weights), engine.constant(1) - is_sound


class DivergenceCheck(Task):
    """Opens one bit to Alice, for both networks together: whether training has failed."""

    def deal(self, engine: Engine) -> None:
        self.run(engine, zeros(1), zeros(1))

    def run(self, engine: Engine, diverged_networks: Ints, score: Ints) -> bool:
        """Both are shares: of how many networks have diverged, and of the model's held-out R² or AUC."""
        engine.announce(self)
        is_useful = engine.at_least_zero(score - engine.constant(to_fixed(LOWEST_SCORE))).share
        has_failed = engine.at_least_zero(diverged_networks - is_useful, 2).share
        return bool(engine.open(has_failed, "divergence", ("alice",))[0])


class Inference(Task):
    layout: Layout
    rows: int = Field(ge=1, le=1 << 19)
    first_head: int = Field(ge=0)
    stop_head: int = Field(ge=1)

    def deal(self, engine: Engine) -> None:
        self.run(engine, zeros(self.layout.size), zeros(self.rows, self.layout.width))

    def run(self, engine: Engine, weights: Ints, inputs: Ints) -> Ints:
        engine.announce(self)
        layout = self.layout
        wanted = slice(layout.spans[self.first_head].start, layout.spans[self.stop_head - 1].stop)
        outputs = engine.truncate(_forward(engine, layout, weights, inputs).outputs[:, wanted])
        sizes = [
            head.size for head in layout.heads[self.first_head : self.stop_head] if head.kind == "choice"
        ]
        if sizes:
            is_choice = layout.is_choice[wanted]
            outputs[:, is_choice] = softmax.exponentials(
                engine, outputs[:, is_choice], sizes, _LOGIT_GAP_BITS
            )
        return outputs


class _Pass(NamedTuple):
    outputs: Ints
    """Not yet truncated."""
    matrices: list[Masked]
    layer_inputs: list[Masked]
    is_active: list[Bits]


def _forward(engine: Engine, layout: Layout, weights: Ints, inputs: Ints) -> _Pass:
    ones = engine.constant(np.full((len(inputs), 1), ONE))
    first_input, *matrices = engine.mask(np.hstack([inputs, ones]), *layout.matrices(weights))
    outputs, layer_inputs, is_active = upper_layers(
        engine, layout, engine.product(matmul, first_input, matrices[0]), matrices[1:]
    )
    return _Pass(outputs, matrices, [first_input, *layer_inputs], is_active)


def upper_layers(
    engine: Engine, layout: Layout, first_sums: Ints, matrices: list[Masked]
) -> tuple[Ints, list[Masked], list[Bits]]:
    """The outputs, not yet truncated, then each layer's inputs, and which of them are active."""
    ones = engine.constant(np.full((len(first_sums), 1), ONE))
    sums, shortcut = np.hsplit(first_sums, [layout.hidden[0]])
    layer_inputs, is_active = [], []
    for matrix in matrices:
        truncated, sign = engine.truncate_with_sign(sums)
        is_active.append(sign)
        layer_inputs += engine.mask(np.hstack([engine.gate(sign, truncated), ones]))
        sums = engine.product(matmul, layer_inputs[-1], matrix)
    return sums + shortcut, layer_inputs, is_active


def _gradient(engine: Engine, layout: Layout, weights: Ints, batch: Batch) -> Ints:
    """Summed over the batch, at the master weights' precision."""
    forward = _forward(engine, layout, weights, batch.inputs)
    (top,) = engine.mask(_errors(engine, layout, engine.truncate(forward.outputs), batch))
    errors, gradients = top, []
    for layer in reversed(range(1, len(forward.matrices))):
        gradients.append(engine.product(matmul, forward.layer_inputs[layer].view(np.transpose), errors))
        without_bias = forward.matrices[layer].view(lambda matrix: matrix[:-1].T)
        passed_back = engine.truncate(engine.product(matmul, errors, without_bias))
        (errors,) = engine.mask(engine.gate(forward.is_active[layer - 1], passed_back))
    with_shortcut = Masked.side_by_side(errors, top)
    gradients.append(engine.product(matmul, forward.layer_inputs[0].view(np.transpose), with_shortcut))
    return np.concatenate([gradient.reshape(-1) for gradient in reversed(gradients)])


def _errors(engine: Engine, layout: Layout, outputs: Ints, batch: Batch) -> Ints:
    errors = outputs - batch.labels
    if sizes := [head.size for head in layout.heads if head.kind == "choice"]:
        is_choice = layout.is_choice
        weights = softmax.exponentials(engine, outputs[:, is_choice], sizes, _LOGIT_GAP_BITS)
        errors[:, is_choice] = softmax.gradient(engine, weights, batch.labels[:, is_choice], sizes)
    if layout.label_owner == "alice" or any(head.has_gaps for head in layout.heads):
        errors = engine.multiply(errors, batch.label_weights)
    return errors


def _is_sound(engine: Engine, layout: Layout, weights: Ints) -> Ints:
    """A share of whether the weights are so small that no input can ever overflow.

    Inputs are bounded, so a pass with the weights' sizes bounds every activation. It runs on whole
    numbers, rounded up, and cannot itself overflow until after one of its checks has failed.
    """
    sizes = 2 * engine.relu(weights) - weights
    margins = [engine.constant((ONE << WEIGHT_BITS) - 1) - sizes]
    bounds = engine.constant(np.full((1, layout.width), INPUT_BOUND))
    shortcut = None
    for matrix in layout.matrices(sizes):
        sums = engine.matmul(np.hstack([bounds, engine.constant([[1]])]), matrix)
        bounds = engine.truncate(sums) + engine.constant(1)
        margins.append(engine.constant(1 << (OUTPUT_BITS - 2)) - bounds[0])  # room to add the shortcut
        if shortcut is None:
            bounds, shortcut = np.hsplit(bounds, [layout.hidden[0]])
    passed = engine.at_least_zero(np.concatenate(margins)).share
    return engine.at_least_zero(passed.sum(keepdims=True) - engine.constant(len(passed)), 32).share
