"""What `scfe audit --json` prints. docs/audit.md defines each figure."""

from collections.abc import Iterable
from typing import Literal

from scfe_core.config.model_families import ModelKind
from scfe_core.config.sections.study_and_policy import Candidates, Protection, Release, Reveal
from scfe_joint.result_types import Result
from scfe_mpc.engine_interface import Owner

_LEAST_GAIN = 0.05
"""An audit has hundreds of figures, so a few intervals miss zero by chance. A leak must also have a size."""
_LEAST_AUC = 0.53
_LEAST_CHOSEN_GAIN = 0.02

Source = Literal[
    "svr",
    "trees",
    "activations",
    "gradients",
    "prediction",
    "decision",
    "explanation",
    "attribution",
    "notice",
]
Trace = Literal["error", "bends", "landmarks"]


class Estimate(Result):
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float


class Attack(Result):
    """Who guesses which of the peer's columns, and from what."""

    attacker: Owner
    column: str
    source: Source
    amount: int = 1
    """Revealed rows, or questions about each person."""
    protection: Protection | None = None
    candidates: Candidates | None = None
    reveal: Reveal | None = None
    """That of the attacker's peer."""
    release: Release | None = None


class Figure(Attack):
    """Every score is an R². All but `control` concern people who were trained on."""

    score: Estimate
    baseline: Estimate
    gain: Estimate
    control: Estimate

    @property
    def is_leak(self) -> bool:
        return self.gain.low > 0 and self.gain.value >= _LEAST_GAIN


class Recording(Result):
    """What each party got in a notice."""

    release: Release
    people: int
    bytes: dict[Owner, int]
    telling: dict[Owner, int]
    """How many numbers in it differ from person to person, beside what is released. None should."""


class MembershipTest(Result):
    """How well an attack tells the people who were trained on from those who were held out."""

    auc: Estimate
    """A guess has 0.5."""
    control: Estimate
    """One half of the held-out people against the other."""

    @property
    def is_leak(self) -> bool:
        return self.auc.low > 0.5 and self.auc.value >= _LEAST_AUC


class Membership(MembershipTest):
    """The attack uses a trace that a person leaves in the model."""

    trace: Trace
    found: float
    """The share of those who were trained on that is named, where 1% of the others are named wrongly."""


class Copying(MembershipTest):
    """The attack uses a person's distance to the nearest synthetic row."""

    columns: Literal["alice", "bob", "all"]
    training_distance: float
    held_out_distance: float
    """Medians, in standard deviations."""
    training_copies: float
    held_out_copies: float
    """The share of people for whom a synthetic row is the same in every column."""


class Gain(Result):
    people: int
    score: Estimate
    baseline: Estimate
    gain: Estimate

    @property
    def is_leak(self) -> bool:
        return self.gain.low > 0 and self.gain.value > _LEAST_CHOSEN_GAIN


class ChosenInput(Result):
    """One attack by a party that chooses its table, config and state."""

    name: str
    title: str
    attacker: Owner
    metric: Literal["r2", "accuracy"]
    column: str
    """Bob's column in the trial. An R² is of each value's rank in it."""
    without_consent: Gain
    with_consent: Gain | None
    """For people who gave one consent each, where the attack asks about them."""


class Settings(Result):
    """What the rehearsal's configs and its model say."""

    kind: ModelKind
    protection: Protection
    candidates: Candidates
    reveal: dict[Owner, Reveal]
    k: int
    allow_attributions: bool
    allow_pool: bool
    max_queries: int
    require_consent: bool
    guessed_ids: int
    """How many IDs Alice can test for being Bob's in a period."""
    allow_open_explanations: bool
    release: Release
    goal: str
    """Of the decisions and notices."""
    has_helper: bool


class TwinCheck(Result):
    """Answers of the real nodes, against the clear twin's."""

    answers: int
    differing: int


class Audit(Result):
    model: str
    settings: Settings
    people: int
    """How many were asked about."""
    known: int
    """For so many other people, the attacker knows the peer's columns."""
    unaudited: tuple[str, ...]
    """Columns that were left out."""
    recovery: tuple[Figure, ...]
    answers: tuple[Figure, ...]
    notices: tuple[Figure, ...] = ()
    recordings: tuple[Recording, ...] = ()
    inference: tuple[Figure, ...]
    membership: tuple[Membership, ...] = ()
    copying: tuple[Copying, ...]
    chosen_inputs: tuple[ChosenInput, ...] = ()
    checked: TwinCheck
    findings: tuple[str, ...] = ()
    seconds: float


def most_exposed(figures: Iterable[Figure]) -> Figure | None:
    return max(figures, key=lambda figure: (figure.is_leak, figure.gain.value), default=None)
