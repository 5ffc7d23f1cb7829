"""What `scfe evaluate --json` prints. docs/evaluation.md defines each figure."""

from typing import Literal

from pydantic import Field

from scfe_core.config.model_families import ModelKind
from scfe_core.config.sections.study_and_policy import Candidates, Protection
from scfe_core.type_aliases import Cell, Kind
from scfe_joint.result_types import Result

Source = Literal["real", "central", "synthetic"]
"""Training rows; synthetic rows from one holder of all the columns; the two parties' synthetic rows."""
Method = Candidates | Literal["real", "central"]
Scores = dict[str, float | None]
"""`r2`, `mae` and `rmse`, or `auc` and `accuracy`. The first is the main one."""


class ModelScores(Result):
    metric: Literal["r2", "auc"]
    joint: Scores
    alice_alone: Scores
    guess: Scores
    absent_classes: tuple[str, ...] = ()
    """Classes that no held-out row has."""
    gain: float
    gain_interval: tuple[float, float]
    """What Bob's columns add to `metric`, with the 95% interval that `validate` gives."""


class ColumnFit(Result):
    name: str
    owner: Literal["alice", "bob"]
    kind: Kind
    hellinger: dict[Source, float]
    bins: tuple[Cell, ...]
    """A category's labels, or the lower edge of each bin. The last bin, None, holds the missing values."""
    shares: dict[Source, tuple[float, ...]]


class Gap(Result):
    """The absolute differences from the real correlations, over pairs of columns."""

    mean: float
    largest: float
    pair: tuple[str, str]


class Correlations(Result):
    gaps: dict[Source, dict[str, Gap]]
    """Within `alice`, within `bob` if he has several columns, and `across`."""
    rank_gaps: dict[Source, Gap]
    """Across the parties, with each number replaced by its rank."""
    matrices: dict[Source, list[list[float]]] = Field(exclude=True)


class Usefulness(Result):
    """A support vector machine that was trained on one source's rows."""

    rows: int
    cross_validation: float
    cross_validation_spread: float
    held_out: Scores


class SyntheticScores(Result):
    columns: tuple[ColumnFit, ...]
    correlations: Correlations
    trained_on: dict[Source, Usefulness]
    detection_auc: dict[Source, float]


class Quality(Result):
    """Of one method's counterfactuals. A figure is None where there are too few to give it."""

    found: int
    people_with_any: float
    people_with_all: float
    meets_goal: float | None
    keeps_constraints: float | None
    mean_l0: float | None
    median_l1: float | None
    median_l2: float | None
    median_neighbour_distance: float | None
    mean_change_sets: float | None
    mean_spread: float | None
    changes: list[list[float]] = Field(exclude=True)
    """Each counterfactual's distance from its person, column by column."""


class Advice(Result):
    """Shares of the options, unless named otherwise. A figure is None where it cannot be known."""

    options: int
    people_with_any: float
    people_with_three: float
    median_gain: float | None
    """For a number, as a share of the person's prediction."""
    meets_goal: float | None
    keeps_rules: float | None
    sure: float | None
    has_idle_change: float | None
    contains_better: float | None
    has_change_for_margin: float | None
    columns_changed: float | None
    """The mean."""
    half_gain_under_trees: float | None
    wrong_way_under_trees: float | None
    survives_retraining: float | None
    survives_as_asked_anew: float | None
    """For a goal in percent, which the retrained model then counts from its own prediction."""

    @classmethod
    def means(cls) -> list[str]:
        """The figures that are a mean over the options."""
        return list(cls.model_fields)[list(cls.model_fields).index("meets_goal") :]


class CounterfactualScores(Result):
    people: int
    k: int
    goal: str
    real_neighbour_distance: float
    methods: dict[Method, Quality]
    advice: Advice
    """Of the `sparse` options."""


class Evaluation(Result):
    model: str
    kind: ModelKind
    protection: Protection
    target: str
    training_rows: int
    held_out_rows: int
    synthetic_rows: int
    scores: ModelScores
    synthetic: SyntheticScores
    counterfactuals: CounterfactualScores
    seconds: float
