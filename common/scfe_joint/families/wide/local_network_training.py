"""Trains the five members' networks side by side. Importing this module imports torch."""

import math

import numpy as np
import torch
from torch.nn import functional

from scfe_core.config.node_configs import Device
from scfe_core.torch_setup import one_thread, torch_device
from scfe_core.type_aliases import Floats, Ints, Tick
from scfe_joint.families.common.features.basis_functions import InputKinds
from scfe_joint.families.wide.local_models import Nets
from scfe_joint.model.shares.candidate_scorer_interface import MEMBERS

_HIDDEN = (64, 32)
_BATCH_ROWS = 256
_PEAK_RATE = 0.01
_WARM_UP = 0.1
_SLOPE_ROWS = 1000


def train_nets(
    encoded: Floats,
    labels: Floats,
    classes: int,
    inputs: InputKinds,
    device: Device,
    rng: np.random.Generator,
    tick: Tick,
) -> tuple[Nets, Floats]:
    """The networks, and the second moments of their slopes by the free inputs."""
    rows, width = encoded.shape
    place = torch_device(device)

    def tensor(values: Floats | Ints) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.float32, device=place)

    all_inputs, all_labels, signs = tensor(encoded), tensor(labels), tensor(inputs.sign[:, None])
    is_free = 1 - signs[:, 0].abs()
    active = max(1, len(set(inputs.column[inputs.is_free])))
    matrices = [
        tensor(matrix).requires_grad_()
        for matrix in (
            _initial(width, _HIDDEN[0], active, rng) * np.append(inputs.is_free, 1)[:, None],
            _initial(*_HIDDEN, _HIDDEN[0], rng),
            _initial(_HIDDEN[1], labels.shape[1], 4 * _HIDDEN[1], rng),
            np.zeros((MEMBERS, width, labels.shape[1])),
        )
    ]
    *layers, shortcut = matrices

    def forward(batch: torch.Tensor) -> torch.Tensor:
        hidden = batch * is_free
        for matrix in layers:
            sums = torch.baddbmm(matrix[:, -1:], hidden, matrix[:, :-1])
            hidden = sums.relu()
        return sums.baddbmm(batch, shortcut)

    decay = (8 if classes or rows <= 500 else 1) / rows
    optimiser = torch.optim.Adam(matrices, betas=(0.9, 0.99), eps=1e-5, weight_decay=decay, fused=True)
    seen = [np.flatnonzero(np.arange(rows) % MEMBERS != member) for member in range(MEMBERS)]
    steps, batch_rows = int(np.clip(rows / 8, 200, 2000)), min(_BATCH_ROWS, rows)
    with one_thread():
        for step in range(steps):
            tick(done := (step + 0.5) / steps)
            optimiser.param_groups[0]["lr"] = _PEAK_RATE * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
            batch = torch.as_tensor(np.stack([rng.choice(own, batch_rows) for own in seen]), device=place)
            optimiser.zero_grad()
            loss = _loss(forward(all_inputs[batch]), all_labels[batch], classes) / batch_rows
            loss.backward()  # type: ignore[no-untyped-call]
            optimiser.step()
            with torch.no_grad():
                shortcut.masked_fill_(shortcut * signs < 0, 0)
        probes = all_inputs[:_SLOPE_ROWS].repeat(MEMBERS, 1, 1).requires_grad_()
        moments = np.zeros((width, width))
        for logit in forward(probes).unbind(-1):
            slopes = (torch.autograd.grad(logit.sum(), probes, retain_graph=True)[0] * is_free).flatten(0, 1)
            moments += (slopes.T @ slopes).cpu().numpy() / len(slopes)
    return Nets(*(matrix.detach().cpu().numpy().astype(np.float64) for matrix in matrices)), moments


def _initial(before: int, after: int, active: int, rng: np.random.Generator) -> Floats:
    weights = rng.uniform(-1, 1, (MEMBERS, before + 1, after)) * math.sqrt(3 / active)
    weights[:, -1] = 0
    return weights


def _loss(scores: torch.Tensor, labels: torch.Tensor, classes: int) -> torch.Tensor:
    if classes > 2:
        return -(scores.log_softmax(-1) * labels).sum()
    if classes:
        return functional.binary_cross_entropy_with_logits(scores, labels, reduction="sum")
    return (scores - labels).square().sum() / 2
