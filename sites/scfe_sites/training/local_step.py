"""A site's step of FedAvg: a plain function from weights to weights, with or without DP-SGD."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from scfe_core.torch_setup import one_thread
from scfe_core.type_aliases import Ints
from scfe_sites.training.differential_privacy.gaussian_noise import os_uniform
from scfe_sites.training.differential_privacy.noise_schedule import Pace, Privacy
from scfe_sites.training.fastshap_losses import Batch, Objective
from scfe_sites.training.networks import Net, Singles


def local_step(
    net: Net,
    inputs: Singles,
    labels: Ints,
    objective: Objective,
    pace: Pace,
    privacy: Privacy | None,
    rng: np.random.Generator,
) -> Net:
    """`rng` draws the masks, and without privacy the batches. Private batches and noise come from the OS."""
    module = as_module(net)
    descend = _descent(module, pace, privacy)
    with one_thread():
        for _ in range(pace.steps):
            if privacy:
                rows = np.flatnonzero(os_uniform(len(inputs)) < privacy.sample_rate)
            else:
                rows = rng.choice(len(inputs), pace.batch_size, replace=False)
            descend(objective(inputs[rows], labels[rows], rng))
    return Net(net.sizes, parameters_to_vector(module.parameters()).detach().numpy())


def _descent(module: torch.nn.Module, pace: Pace, privacy: Privacy | None) -> Callable[[Batch], None]:
    if privacy:
        from scfe_sites.training.differential_privacy import dp_sgd  # Opacus takes seconds to import

        return dp_sgd.PrivateDescent(module, pace, privacy)
    optimizer = torch.optim.Adam(module.parameters(), pace.learning_rate, fused=True)

    def descend(batch: Batch) -> None:
        optimizer.zero_grad()
        torch.autograd.backward(batch.losses(module(torch.from_numpy(batch.inputs))).mean())
        optimizer.step()

    return descend


def as_module(net: Net) -> torch.nn.Module:
    layers = [(torch.nn.ReLU(), torch.nn.Linear(*sizes)) for sizes in pairwise(net.sizes)]
    module = torch.nn.Sequential(*[part for layer in layers for part in layer][1:])
    vector_to_parameters(torch.tensor(net.weights), module.parameters())
    return module
