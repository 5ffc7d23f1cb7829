"""What each stage of FastSHAP++ minimises.

Every record gives one network input and one loss, however many masks it is paired with. So clipping a
record's gradient bounds all of its influence.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from scfe_core.type_aliases import Bools, Ints
from scfe_sites.data.schema import PublicSchema
from scfe_sites.training.networks import Game, Net, Singles, Stage, masked

MASKS_PER_RECORD = 32


@dataclass(frozen=True)
class Batch:
    inputs: Singles
    losses: Callable[[torch.Tensor], torch.Tensor]
    """From the network's outputs to one loss per record."""


class Objective(Protocol):
    def __call__(self, inputs: Singles, labels: Ints, rng: np.random.Generator) -> Batch: ...


def objective(schema: PublicSchema, stage: Stage, teacher: Net | None) -> Objective:
    if teacher is None:
        return _classify
    return _Imitate(schema, teacher) if stage == "surrogate" else _Explain(Game(schema, teacher))


def _classify(inputs: Singles, labels: Ints, rng: np.random.Generator) -> Batch:
    return Batch(inputs, lambda logits: cross_entropy(logits, torch.from_numpy(labels), reduction="none"))


@dataclass(frozen=True)
class _Imitate:
    """KL divergence from the model's output (up to a constant), with a random share of columns hidden."""

    schema: PublicSchema
    model: Net

    def __call__(self, inputs: Singles, labels: Ints, rng: np.random.Generator) -> Batch:
        masks = rng.random((len(inputs), len(self.schema.columns))) < rng.random((len(inputs), 1))
        wanted = torch.from_numpy(self.model.probabilities(inputs))
        return Batch(
            masked(self.schema, inputs, masks), lambda logits: cross_entropy(logits, wanted, reduction="none")
        )


def shapley_masks(rows: int, columns: int, rng: np.random.Generator) -> Bools:
    """Complementary pairs of masks, with size k as likely as 1 / (k (d - k))."""
    sizes = np.arange(1, columns)
    odds = 1 / (sizes * (columns - sizes))
    shape = (rows, MASKS_PER_RECORD // 2)
    drawn = rng.choice(sizes, (*shape, 1), p=odds / odds.sum())
    masks = rng.random((*shape, columns)).argsort(axis=2) < drawn
    return np.concatenate([masks, ~masks], axis=1)


@dataclass(frozen=True)
class _Explain:
    """The least-squares problem whose solution is the Shapley values."""

    game: Game

    def __call__(self, inputs: Singles, labels: Ints, rng: np.random.Generator) -> Batch:
        columns, classes = len(self.game.schema.columns), len(self.game.schema.classes)
        masks = shapley_masks(len(inputs), columns, rng)
        baseline = self.game.worth_of_none()
        gains = torch.from_numpy(self.game.worth(inputs[:, None], masks) - baseline)
        total = torch.from_numpy(self.game.worth_of_all(inputs) - baseline)

        def losses(outputs: torch.Tensor) -> torch.Tensor:
            raw = outputs.reshape(len(inputs), columns, classes)
            raw = raw - raw.mean(dim=2, keepdim=True)
            values = (raw + (total - raw.mean(dim=1))[:, None]) / columns  # as in `Explainer`
            errors = torch.from_numpy(masks).float() @ values - gains
            # The factor makes a gradient's size, and so the clip norm, independent of the table's width.
            return columns * errors.square().sum(dim=2).mean(dim=1)

        return Batch(inputs, losses)
