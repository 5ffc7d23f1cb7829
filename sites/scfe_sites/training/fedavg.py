"""The coordinator's arithmetic in FedAvg (McMahan and others, 2017)."""

from collections.abc import Sequence
from math import ceil

import numpy as np

from scfe_core.type_aliases import Floats
from scfe_sites.data.schema import PublicSchema, Rows
from scfe_sites.training.differential_privacy.noise_schedule import Pace
from scfe_sites.training.fastshap_losses import objective
from scfe_sites.training.local_step import local_step
from scfe_sites.training.networks import STAGES, Net, Stage, encode, layer_sizes

_FALLING = (1, 0.75, 0.5, 0.125)
_WARM_UP = {"surrogate": Pace(600, 256, 0.004), "explainer": Pace(800, 64, 0.004)}


def first_net(schema: PublicSchema, stage: Stage, seed: int) -> Net:
    return Net.initial(layer_sizes(schema, stage), np.random.default_rng([seed, STAGES.index(stage)]))


def average(nets: Sequence[Net], rows: Sequence[int]) -> Net:
    """Weighted by each site's number of rows."""
    weights = np.average([net.weights for net in nets], axis=0, weights=rows)
    return Net(nets[0].sizes, weights.astype(np.float32))


def warm_start(schema: PublicSchema, stage: Stage, teacher: Net, synthetic: Floats, seed: int) -> Net:
    """Where the sites start a later stage. It learns from what they have released, so it costs no epsilon."""
    unlabelled = Rows(synthetic, np.zeros(len(synthetic), np.int64))
    return train_alone(schema, stage, teacher, unlabelled, _WARM_UP[stage], np.random.default_rng(seed), seed)


def train_alone(
    schema: PublicSchema,
    stage: Stage,
    teacher: Net | None,
    rows: Rows,
    pace: Pace,
    rng: np.random.Generator,
    seed: int = 0,
) -> Net:
    """Trains a new net in one place and without privacy, with a learning rate that falls."""
    net, goal = first_net(schema, stage, seed), objective(schema, stage, teacher)
    inputs, steps = encode(schema, rows.values), ceil(pace.steps / len(_FALLING))
    for share in _FALLING:
        part = Pace(steps, min(pace.batch_size, len(rows)), pace.learning_rate * share)
        net = local_step(net, inputs, rows.labels, goal, part, None, rng)
    return net
