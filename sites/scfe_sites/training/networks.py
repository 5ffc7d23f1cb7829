"""The three networks of FastSHAP++ as plain NumPy values: only training needs torch."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from scfe_core.type_aliases import Bools, Floats, Ints
from scfe_sites.data.schema import PublicSchema

Singles = NDArray[np.float32]
Stage = Literal["model", "surrogate", "explainer"]
STAGES: tuple[Stage, ...] = ("model", "surrogate", "explainer")
TEACHER: Mapping[Stage, Stage] = {"surrogate": "model", "explainer": "surrogate"}
"""The finished network from which each later stage learns."""
_HIDDEN: Mapping[Stage, tuple[int, ...]] = {
    "model": (64, 32),
    "surrogate": (128, 128),
    "explainer": (128, 128),
}


def layer_sizes(schema: PublicSchema, stage: Stage) -> tuple[int, ...]:
    columns, classes = len(schema.columns), len(schema.classes)
    inputs = schema.encoder.width + (columns if stage == "surrogate" else 0)
    return inputs, *_HIDDEN[stage], classes * (columns if stage == "explainer" else 1)


def weight_count(sizes: tuple[int, ...]) -> int:
    return sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))


@dataclass(frozen=True)
class Net:
    """A ReLU network. `weights` holds each layer's matrix and then its bias, in torch's order."""

    sizes: tuple[int, ...]
    weights: Singles

    @classmethod
    def initial(cls, sizes: tuple[int, ...], rng: np.random.Generator) -> Self:
        net = cls(sizes, np.zeros(weight_count(sizes), np.float32))
        *hidden, (last, _) = net.layers()
        for matrix, _ in hidden:
            matrix[:] = rng.normal(0, matrix.shape[1] ** -0.5, matrix.shape)
        last[:] = rng.normal(0, 0.1 * last.shape[1] ** -0.5, last.shape)
        return net

    def layers(self) -> Iterator[tuple[Singles, Singles]]:
        start = 0
        for inputs, outputs in pairwise(self.sizes):
            bias = start + inputs * outputs
            yield self.weights[start:bias].reshape(outputs, inputs), self.weights[bias : bias + outputs]
            start = bias + outputs

    def __call__(self, inputs: Singles) -> Singles:
        for depth, (matrix, bias) in enumerate(self.layers()):
            if depth:
                np.maximum(inputs, 0, out=inputs)
            inputs = inputs @ matrix.T
            inputs += bias
        return inputs

    def probabilities(self, inputs: Singles) -> Singles:
        logits = self(inputs)
        odds: Singles = np.exp(logits - logits.max(axis=-1, keepdims=True))
        odds /= odds.sum(axis=-1, keepdims=True)
        return odds


def encode(schema: PublicSchema, values: Floats) -> Singles:
    return schema.encoder.encode(values).astype(np.float32)


@dataclass(frozen=True)
class Classifier:
    schema: PublicSchema
    net: Net

    def probabilities(self, values: Floats) -> Singles:
        return self.net.probabilities(encode(self.schema, values))

    def predict(self, values: Floats) -> Ints:
        answers: Ints = self.probabilities(values).argmax(axis=1)
        return answers


def masked(schema: PublicSchema, inputs: Singles, masks: Bools) -> Singles:
    """The surrogate's input: the kept columns' inputs, then the mask. A one-hot column goes as a whole."""
    kept = inputs * masks[..., schema.column_of_input]
    signs = np.broadcast_to(masks, (*kept.shape[:-1], masks.shape[-1])) - np.float32(0.5)
    return np.concatenate([kept, signs], axis=-1, dtype=np.float32)


@dataclass(frozen=True)
class Game:
    """The surrogate's game: the class probabilities expected when only some columns are known."""

    schema: PublicSchema
    surrogate: Net

    def worth(self, inputs: Singles, masks: Bools) -> Singles:
        """Rows and masks broadcast against each other."""
        both = masked(self.schema, inputs, masks)
        return self.surrogate.probabilities(both.reshape(-1, both.shape[-1])).reshape(
            *both.shape[:-1], len(self.schema.classes)
        )

    def worth_of_none(self) -> Singles:
        nobody = np.zeros(self.schema.encoder.width, np.float32)
        return self.worth(nobody, np.zeros(len(self.schema.columns), bool))

    def worth_of_all(self, inputs: Singles) -> Singles:
        return self.worth(inputs, np.ones(len(self.schema.columns), bool))


def as_shapley_values(outputs: Any, total: Any) -> Any:
    """From the explainer's outputs to values by row, column and class, as NumPy arrays or torch tensors.

    What one class gains the others lose, and a row's values sum to its `total`. The net gives values times
    the number of columns, because on a wide table they are too small to learn.
    """
    columns, classes = outputs.shape[1] // total.shape[1], total.shape[1]
    raw = outputs.reshape(len(outputs), columns, classes)
    raw = raw - raw.mean(2)[:, :, None]
    return (raw + (total - raw.mean(1))[:, None]) / columns
