"""What each stage of FastSHAP++ minimises.

Every record gives one network input and one loss, however many masks it is paired with. So clipping a
record's gradient bounds all of its influence.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from scfe_core.type_aliases import Bools, Ints
from scfe_sites.data.schema import PublicSchema
from scfe_sites.training.networks import Game, Net, Singles, Stage, as_shapley_values, masked

MASKS_PER_RECORD = 32


@dataclass(frozen=True)
class Batch:
    inputs: Singles
    losses: Callable[[torch.Tensor], torch.Tensor]
    """From the network's outputs to one loss per record."""


Objective = Callable[[Singles, Ints, np.random.Generator], Batch]
"""From some records' inputs and labels to their batch."""


def objective(schema: PublicSchema, stage: Stage, teacher: Net | None) -> Objective:
    if teacher is None:
        return _classify
    return partial(_imitate if stage == "surrogate" else _explain, schema, teacher)


def _classify(inputs: Singles, labels: Ints, rng: np.random.Generator) -> Batch:
    return Batch(inputs, lambda logits: cross_entropy(logits, torch.from_numpy(labels), reduction="none"))


def _imitate(schema: PublicSchema, model: Net, inputs: Singles, _: Ints, rng: np.random.Generator) -> Batch:
    """KL divergence from the model's output (up to a constant), with a random share of columns hidden."""
    masks = rng.random((len(inputs), len(schema.columns))) < rng.random((len(inputs), 1))
    wanted = torch.from_numpy(model.probabilities(inputs))
    return Batch(masked(schema, inputs, masks), partial(cross_entropy, target=wanted, reduction="none"))


def shapley_masks(rows: int, columns: int, rng: np.random.Generator) -> Bools:
    """Complementary pairs of masks, with size k as likely as 1 / (k (d - k))."""
    sizes = np.arange(1, columns)
    odds = 1 / (sizes * (columns - sizes))
    shape = (rows, MASKS_PER_RECORD // 2)
    drawn = rng.choice(sizes, (*shape, 1), p=odds / odds.sum())
    masks = rng.random((*shape, columns)).argsort(axis=2) < drawn
    return np.concatenate([masks, ~masks], axis=1)


def _explain(schema: PublicSchema, teacher: Net, inputs: Singles, _: Ints, rng: np.random.Generator) -> Batch:
    """The least-squares problem whose solution is the Shapley values."""
    game, columns = Game(schema, teacher), len(schema.columns)
    masks, baseline = shapley_masks(len(inputs), columns, rng), game.worth_of_none()
    gains = torch.from_numpy(game.worth(inputs[:, None], masks) - baseline)
    total = torch.from_numpy(game.worth_of_all(inputs) - baseline)

    def losses(outputs: torch.Tensor) -> torch.Tensor:
        errors: torch.Tensor = torch.from_numpy(masks).float() @ as_shapley_values(outputs, total) - gains
        # The factor makes a gradient's size, and so the clip norm, independent of the table's width.
        return columns * errors.square().sum(dim=2).mean(dim=1)

    return Batch(inputs, losses)
