"""Where and how torch runs. Importing this module imports torch, which takes seconds."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from scfe_core.config.node_configs import Device
from scfe_core.errors import InputError


def torch_device(device: Device) -> torch.device:
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError(
            "the config asks for `device: cuda`, but torch finds no GPU",
            "install a CUDA build of torch, or set `device: cpu`",
        )
    return torch.device(device)


@contextmanager
def one_thread() -> Iterator[None]:
    """Runs torch on one thread: small nets are faster so, and sums do not depend on the core count."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
