"""What the commands print as JSON, and what the Python API returns."""

import datetime
from typing import TYPE_CHECKING, Any, Literal

from pydantic import ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer

from scfe_core.config.model_families import ModelKind
from scfe_core.config.sections.study_and_policy import Candidates, Protection
from scfe_core.type_aliases import Cell, Record

if TYPE_CHECKING:
    import pandas as pd

Direction = Literal["up", "down"]


class Result(Record):
    model_config = ConfigDict(populate_by_name=True, serialize_by_alias=True, extra="ignore")


class Traffic(Result):
    """On Alice's link to Bob. The helper's messages to Bob come on top."""

    rounds: int
    bytes: int


class ColumnScore(Result):
    metric: Literal["r2", "accuracy"]
    score: float | None
    """None where no score was opened, fewer than 20 held-out people have a value, or theirs are all alike."""


class _ModelSummary(Result):
    model: str
    kind: ModelKind
    protection: Protection
    aligned: int
    metric: Literal["r2", "accuracy"]
    score: float | None
    """Like `auc` and the generator's scores, it is None unless Bob allows validation."""
    auc: float | None
    alice_alone: float | None = None
    """What Alice gets without Bob: AUC for classes, and R² for a number."""
    beats_guess: bool | None = None
    """Whether the model is better than a guess, by AUC or R². If not, it does not become the current one."""
    beats_alice_alone: bool | None = None
    """Both are None where that was not judged, as when the held-out people all have the same outcome."""


class Prepared(_ModelSummary):
    training_rows: int
    held_out_rows: int
    """Both count the people who have an outcome."""
    synthetic_rows: int
    baseline: float | None
    """The accuracy of always answering with the commonest class."""
    absent_classes: tuple[str, ...] = ()
    """Classes that no held-out row has. With only one class left, there is no `auc`."""
    generator: dict[str, ColumnScore]
    """How well each of Bob's columns follows from Alice's, the outcome, and his earlier ones."""
    seconds: float
    steps: dict[str, float]
    """Seconds for each step that had to run."""
    traffic: Traffic
    warnings: tuple[str, ...] = ()


class StoredModel(_ModelSummary):
    created: str
    is_current: bool


class Refreshed(Result):
    model: str
    aligned: int
    added: int
    removed: int
    seconds: float


class Prediction(Result):
    id: str
    model: str
    prediction: float | str | None
    """None where Bob releases only the decision."""
    probabilities: dict[str, float] | None = None
    decision: str | None = None
    """Alice's word for whether the prediction meets the goal under `decision` in her config."""
    goal_met: bool | None = None
    live: bool = False
    rows_as_of: datetime.datetime | None = None
    """When the older of the two parties' rows was read, or its file written."""
    fell_back: bool = False
    """Whether it is from her own experts, without Bob's columns."""
    warnings: tuple[str, ...] = ()

    def __eq__(self, other: object) -> bool:
        """The same answer from rows that were read again is the same answer."""
        aside = {"rows_as_of", "warnings"}
        if not isinstance(other, type(self)):
            return False
        return self.model_dump(exclude=aside) == other.model_dump(exclude=aside)

    def __hash__(self) -> int:
        return hash((self.id, self.model, self.prediction))


class Unanswered(Result):
    id: str
    error: str
    code: str
    """Such as `unknown`, `unreadable`, `withheld`, `spent`, `refused` or `unavailable`."""
    request: str | None = None
    """If it was cut off. Pass it as `repeats` when asking for this ID and the later ones again."""


class Change(Result):
    """One column's change. In JSON it has only the fields that its reader may know."""

    from_: Cell = Field(None, alias="from")
    to: Cell = None
    direction: Direction | None = None
    changed: Literal[True] = True

    @property
    def is_own(self) -> bool:
        """Whether the present value is known too. It is None where the person has none."""
        return "from_" in self.model_fields_set

    @model_serializer(mode="wrap")
    def _known_fields(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        known = {"from" if name == "from_" else name for name in self.model_fields_set}
        return {name: value for name, value in serialise(self).items() if name in known}


class Summary(Result):
    """Of a column's new values, over the options that change it."""

    mean: Cell
    min: Cell
    max: Cell


class Caption(Result):
    """How a column is shown to a reader."""

    label: str
    unit: str = ""
    words: dict[str, str] = Field(default_factory=dict)
    """The owner's `values`: what is shown in place of a label, a class or a number."""


class Counterfactual(Result):
    prediction: float | str
    probabilities: dict[str, float] | None = None
    changes: dict[str, Change]
    sure: bool = False
    """Whether it meets the goal with a margin for the model's own doubt. No option from the pool is."""
    reaches_goal: bool = True
    """False for the best that can be done, where no option reaches the goal."""


class Explanation(Prediction):
    prediction: float | str
    request: str
    target: str
    goal: str
    goal_class: str | None = None
    goal_low: float | None = None
    goal_high: float | None = None
    """The bounds on the outcome, or on the probability of `goal_class`."""
    candidates: Candidates
    counterfactuals: tuple[Counterfactual, ...]
    summary: dict[str, Summary]
    reason: str | None
    """Why there are fewer than were asked for."""
    seconds: float
    traffic: Traffic
    captions: dict[str, Caption] = Field(default_factory=dict)
    """For the outcome and the columns that have a `label`, `unit` or `values` in the reader's own config."""
    undeclared: tuple[str, ...] = ()
    """The columns that these options change, though their owner has set no `change`. A notice would not."""

    def caption(self, column: str) -> Caption:
        return self.captions.get(column) or Caption(label=column)

    def to_frame(self) -> "pd.DataFrame":
        """One row for each change of each option. Each class has a column, such as `probability:yes`."""
        import pandas as pd

        classes = list(self.probabilities or ())
        rows = [
            (
                *(self.id, number, option.prediction, name, change.from_, change.to, change.direction),
                *((option.probabilities or {})[label] for label in classes),
                *(option.sure, self.request, self.model),
            )
            for number, option in enumerate(self.counterfactuals, 1)
            for name, change in option.changes.items()
        ]
        columns = ["id", "option", "prediction", "column", "from", "to", "direction"]
        columns += [*(f"probability:{label}" for label in classes), "sure", "request", "model"]
        return pd.DataFrame(rows, columns=columns)


class Attribution(Result):
    """Shapley values: they add up to the prediction less the background rows' mean prediction.

    For classes they concern the probability of `of_class`. Bob does not know the outcome's scale, so his
    are in its standard deviations.
    """

    id: str
    model: str
    request: str
    values: dict[str, float]
    peer_total: float
    is_exact: bool
    """Whether every coalition of columns was tried. Otherwise orders of the columns were sampled."""
    prediction: float | None = None
    of_class: str | None = None
    rows_as_of: datetime.datetime | None = None
