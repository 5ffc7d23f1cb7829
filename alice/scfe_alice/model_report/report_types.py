"""A model report: what Alice writes into it, and what its reader gets."""

from scfe_alice.model_report.model_description import Description
from scfe_alice.validation.result_types import Validation
from scfe_alice.validation.validate import AlicesFigures
from scfe_core.type_aliases import Cell
from scfe_joint.notice.format.encrypted_envelope import Cover
from scfe_joint.notice.result_types import Notice
from scfe_joint.result_types import Result, Traffic
from scfe_joint.validation.effect_curve_points import PartyPoints


class AlicesReport(Cover):
    description: Description
    figures: AlicesFigures
    points: PartyPoints
    classes: tuple[str, ...]
    curve_class: int
    goal_sign: int
    letters: tuple[str, ...]
    """Whole notice files, which open with the report's code."""
    seconds: float
    traffic: Traffic


class CurvePoint(Result):
    value: Cell
    label: str
    people: int
    is_ordered: bool
    effect: float
    """Beside the average person: in log-odds for classes, and otherwise in the outcome's unit."""
    spread: float
    """The standard deviation of the effect among the ensemble's models."""


class Flag(Result):
    column: str
    text: str


class ModelReport(Validation):
    description: Description
    withheld: int
    """The people who have opted out or been erased at Bob since the last alignment. His half is blank."""
    flags: tuple[Flag, ...]
    importance: dict[str, float]
    """Each column's share, the largest first."""
    labels: dict[str, str]
    """Each column's label, with its unit."""
    curves_of: str
    """What a higher effect means."""
    curves: dict[str, tuple[CurvePoint, ...]]
    reason_people: int
    reason_counts: dict[str, int]
    """For how many of those synthetic people a letter would name each column as a reason."""
    samples: tuple[Notice, ...]
