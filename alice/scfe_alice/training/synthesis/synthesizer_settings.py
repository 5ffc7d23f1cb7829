"""What every synthesizer is told beside the rows."""

from typing import NamedTuple

import numpy as np

from scfe_core.config.node_configs import Device


class Fitting(NamedTuple):
    epochs: int | None
    """None leaves it to the synthesizer."""
    device: Device
    rng: np.random.Generator
