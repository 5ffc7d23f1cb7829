"""What `validate` prints as JSON, and what the Python API returns."""

from pathlib import Path
from typing import Literal

from scfe_joint.result_types import Result, Traffic


class Bin(Result):
    people: int
    predicted: float
    observed: float
    interval: tuple[float, float]
    """95%, of `observed`."""


class Approvals(Result):
    """At the goal under `decision`. An outcome is bad if it is not what that goal is after."""

    rate: float
    bad_rate: float
    bad_among_approved: float | None
    bad_among_declined: float | None


class Figures(Result):
    people: int
    joint: float | None
    alice_alone: float | None
    """AUC for classes, and R² for a number. None where all have the same outcome."""
    benchmark: float | None = None
    """The same for the column that `against` names."""
    mean_prediction: float | None
    """The number, or the chance of the class that `calibration` is about. None for many classes."""
    approvals: Approvals | None


class Group(Figures):
    name: str
    members: tuple[str, ...] = ()
    """For `(others)`, the groups that were pooled in it."""
    ratio: float | None
    """Its approval rate over the highest of any group."""


class Validation(Figures):
    model: str
    request: str
    on: Literal["held out", "newer"]
    metric: Literal["auc", "r2"]
    joint: float
    alice_alone: float
    gain: float
    gain_interval: tuple[float, float]
    """95%, for this model and other people like these."""
    against: str | None = None
    benchmark_gain: float | None = None
    benchmark_gain_interval: tuple[float, float] | None = None
    gini: float | None
    ks: float | None
    """For two classes."""
    calibration: dict[str, tuple[Bin, ...]]
    """From low to high, by the class whose chance it is, or by the outcome's name."""
    goal: str | None
    by: str | None
    groups: tuple[Group, ...]
    approval_ratio: float | None
    """The lowest group's approval rate over the highest's."""
    held_out: Figures | None
    score_drift: float | None
    column_drift: dict[str, float] | None
    """For newer people: the held-out figures beside theirs, and population stability indices."""
    seconds: float
    traffic: Traffic


class IssuedReport(Result):
    """All that Alice learns of a sealed model report."""

    model: str
    request: str
    file: Path
    code: str | None
    """Only under Bob's `allow_inspection`."""
    seconds: float
    traffic: Traffic
