"""Trains one party's part of a plain Split-NN in torch."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from scfe_core.config.node_configs import Device
from scfe_core.torch_setup import one_thread, torch_device
from scfe_core.type_aliases import Floats, Tick
from scfe_core.wire.peer_link import Link
from scfe_joint.families.deep.shares.network_layout import Layout
from scfe_joint.families.deep.split_net_interface import Secrets, label_weight
from scfe_joint.model.predictor_interfaces import Examples
from scfe_joint.model.shares.sgd_schedule import GRADIENT_LIMIT, MOMENTUM, Schedule
from scfe_mpc.engine_interface import Owner
from scfe_mpc.pseudorandom_stream import Stream


def train(
    layout: Layout,
    side: Owner | None,
    peer: Link | None,
    examples: Examples,
    schedule: Schedule,
    stream: Stream,
    secrets: Secrets,
    device: Device,
    tick: Tick,
) -> Floats:
    """This party's weights, with zeros where the peer's are. Each party draws those that it holds."""
    place = torch_device(device)

    def tensor(array: NDArray[np.floating]) -> torch.Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=place)

    is_own = _ownership(layout, side)
    parts_drawn = [layout.initial_weights(own) * _ownership(layout, owner) for owner, own in secrets.items()]
    weights = tensor(np.sum(parts_drawn, axis=0)).requires_grad_()
    scales, velocity = tensor(layout.rate_scales() * is_own), torch.zeros_like(weights)
    weight = label_weight(examples)
    with one_thread():
        for step, rows in enumerate(schedule.batches(len(examples), stream)):
            tick(step / schedule.steps)
            parts = torch.split(weights, [height * width for height, width in layout.shapes])
            first, *later = (part.view(shape) for part, shape in zip(parts, layout.shapes, strict=True))
            activations = tensor(examples.encode(examples.values[rows])) @ first[layout.inputs_of(side)]
            shape = tuple(activations.shape)
            if examples.labels is not None:
                received = peer.receive_array("activations", np.float32, shape) if peer else np.zeros(shape)
                theirs = tensor(received).requires_grad_()
                loss = _loss(layout, activations + theirs + first[-1], later, tensor(examples.labels(rows)))
                gradient, for_peer = torch.autograd.grad(weight * loss, [weights, theirs])
                if peer:
                    peer.send_array("gradients", _finite(for_peer))
            elif peer:
                peer.send_array("activations", _finite(activations))
                from_peer = tensor(peer.receive_array("gradients", np.float32, shape))
                (gradient,) = torch.autograd.grad(activations, [weights], from_peer)
            with torch.no_grad():
                velocity *= MOMENTUM
                clipped = gradient.clamp(-GRADIENT_LIMIT, GRADIENT_LIMIT)
                velocity -= schedule.rate(step) * scales * (clipped + schedule.decay * weights)
                weights += velocity
    return weights.detach().cpu().numpy().astype(np.float64)


def _ownership(layout: Layout, side: Owner | None) -> Floats:
    is_own = np.full(layout.size, float(side in (layout.label_owner, None)))
    first = layout.matrices(is_own)[0]
    first[:-1] = 0
    first[layout.inputs_of(side)] = 1
    return is_own


def _loss(
    layout: Layout, merged: torch.Tensor, later: list[torch.Tensor], labels: torch.Tensor
) -> torch.Tensor:
    sums, shortcut = merged[:, : layout.hidden[0]], merged[:, layout.hidden[0] :]
    for matrix in later:
        sums = sums.clamp(min=0) @ matrix[:-1] + matrix[-1]  # passes a gradient at zero, as on shares
    outputs = sums + shortcut
    losses = [
        functional.cross_entropy(outputs[:, span], labels[:, span].nan_to_num())
        if head.kind == "choice"
        else ((outputs[:, span] - labels[:, span].nan_to_num()) * labels[:, span].isfinite()).square().mean()
        / 2
        for head, span in zip(layout.heads, layout.spans, strict=True)
    ]
    return torch.stack(losses).sum()


def _finite(values: torch.Tensor) -> NDArray[np.float32]:
    """The wire refuses infinities as a peer's fault. Divergence is found, and named, after the last step."""
    return values.detach().nan_to_num().cpu().numpy()
