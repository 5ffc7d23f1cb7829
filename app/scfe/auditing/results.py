"""The audit's results, and how guesses become a score with an interval."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from scfe_core.config.sections.study import Candidates, ModelKind, Protection, Release, Reveal
from scfe_core.statistics.bootstrap import interval, resampled
from scfe_core.type_aliases import Floats, Ints
from scfe_joint.results import Result
from scfe_mpc.engine import Owner

RESAMPLES = 1000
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
    """With its 95% interval."""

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


class Telling(Result):
    """How well those who were trained on can be told from those who were held out."""

    auc: Estimate
    """A guess has 0.5."""
    control: Estimate
    """One half of the held-out people against the other."""

    @property
    def is_leak(self) -> bool:
        return self.auc.low > 0.5 and self.auc.value >= _LEAST_AUC


class Membership(Telling):
    """By a trace that a person leaves in the model."""

    trace: Trace
    found: float
    """The share of those who were trained on that is named, where 1% of the others are named wrongly."""


class Copying(Telling):
    """By a person's distance to the nearest synthetic row."""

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

    kind: ModelKind = "deep"
    protection: Protection
    candidates: Candidates
    reveal: dict[Owner, Reveal]
    k: int
    allow_attributions: bool
    allow_pool: bool
    max_queries: int
    require_consent: bool = False
    guessed_ids: int = 0
    """How many IDs Alice can test for being Bob's in a period."""
    allow_open_explanations: bool = True
    release: Release = "prediction"
    goal: str | None = None
    """Of the decisions and notices."""
    has_helper: bool = True


class Check(Result):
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
    checked: Check
    findings: tuple[str, ...] = ()
    seconds: float


class Errors(NamedTuple):
    """Squared, for each person: of the attack, of the baseline, and of these people's own mean."""

    attack: Floats
    baseline: Floats
    spread: Floats


def squared_errors(truth: Floats, guesses: Floats) -> Floats:
    return np.asarray(np.square(truth - guesses).sum(axis=1))


def errors_of(truth: Floats, attack: Floats, baseline: Floats) -> Errors | None:
    """None where these people leave nothing to guess."""
    if not len(truth) or not np.ptp(truth, axis=0).any():
        return None
    return Errors(attack, baseline, squared_errors(truth, truth.mean(axis=0)))


def figures_of(attack: Attack, members: Errors | None, control: Errors | None) -> list[Figure]:
    """One figure, or none if a group leaves nothing to guess."""
    if members is None or control is None:
        return []
    scores, baselines = _resampled_scores(members)
    return [
        Figure(
            **attack.model_dump(),
            score=estimate(scores),
            baseline=estimate(baselines),
            gain=estimate(scores - baselines),
            control=estimate(_resampled_scores(control)[0]),
        )
    ]


def resamples(count: int, rng: np.random.Generator) -> Ints:
    """The people as they are, and then bootstrap samples of them."""
    return np.array(list(resampled([np.arange(count)], RESAMPLES, rng)))


@lru_cache(4)
def _usual_resamples(count: int) -> Ints:
    """Hundreds of figures concern the same two groups of people."""
    return resamples(count, np.random.default_rng(0))


def estimate(values: Floats) -> Estimate:
    """From a statistic of each of `resamples`."""
    low, high = interval(values)
    return Estimate(value=round(values[0], 4), low=round(low, 4), high=round(high, 4))


def chance_smaller(these: Floats, those: Floats) -> Estimate:
    """The chance that one of these is smaller than one of those: an AUC. A tie counts half."""
    rng, chances = np.random.default_rng(0), []
    for one, other in zip(resamples(len(these), rng), resamples(len(those), rng), strict=True):
        ordered, values = np.sort(these[one]), np.sort(those[other])
        smaller = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
        chances.append(smaller.mean() / 2 / len(these))
    return estimate(np.array(chances))


def most_exposed(figures: Iterable[Figure]) -> Figure | None:
    return max(figures, key=lambda figure: (figure.is_leak, figure.gain.value), default=None)


def _resampled_scores(errors: Errors) -> tuple[Floats, Floats]:
    people = _usual_resamples(len(errors.spread))
    attack, baseline, spread = (part[people].sum(axis=1) for part in errors)
    return 1 - attack / spread, 1 - baseline / spread
