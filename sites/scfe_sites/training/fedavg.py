"""The coordinator's arithmetic in FedAvg (McMahan and others, 2017)."""

from collections.abc import Sequence

import numpy as np

from scfe_core.type_aliases import Floats
from scfe_sites.data.schema import PublicSchema
from scfe_sites.training.differential_privacy.noise_schedule import Pace
from scfe_sites.training.local_step import train_alone
from scfe_sites.training.networks import STAGES, Net, Stage, encode, layer_sizes
from scfe_sites.training.objectives import objective

_WARM_UP = {"surrogate": Pace(600, 256, 0.004), "explainer": Pace(800, 64, 0.004)}


def first_net(schema: PublicSchema, stage: Stage, seed: int) -> Net:
    return Net.initial(layer_sizes(schema, stage), np.random.default_rng([seed, STAGES.index(stage)]))


def average(nets: Sequence[Net], rows: Sequence[int]) -> Net:
    """Weighted by each site's number of rows."""
    weights = np.average([net.weights for net in nets], axis=0, weights=rows)
    return Net(nets[0].sizes, weights.astype(np.float32))


def warm_start(schema: PublicSchema, stage: Stage, teacher: Net, synthetic: Floats, seed: int) -> Net:
    """Where the sites start a later stage. It learns from what they have released, so it costs no epsilon."""
    inputs, unused_labels = encode(schema, synthetic), np.zeros(len(synthetic), np.int64)
    goal, rng = objective(schema, stage, teacher), np.random.default_rng(seed)
    return train_alone(first_net(schema, stage, seed), inputs, unused_labels, goal, _WARM_UP[stage], rng)
