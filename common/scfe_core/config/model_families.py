"""Registers the model families. Each name is a folder in `scfe_joint/families`."""

from typing import Final, Literal

ModelKind = Literal["wide", "scorecard", "deep"]
SPLIT_NN: Final = "deep"
"""The family that takes `protection`, `network` and `generator_network`."""
