"""An opened notice, as `scfe open` prints it and the Python API returns it."""

import datetime
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from scfe_core.errors import InputError
from scfe_core.text_normalisation import fold
from scfe_core.type_aliases import Cell, Kind
from scfe_joint.notice.scorecard.offered_changes import OfferedChanges
from scfe_joint.notice.scorecard.option_search import find_options
from scfe_joint.report.formatting import is_set
from scfe_joint.result_types import Caption, Counterfactual, Explanation, Prediction, Result, Traffic

Side = Literal["alice", "bob"]


class HeldFact(Result):
    column: str
    label: str
    unit: str
    kind: Kind
    value: Cell
    is_state: bool
    """Whether the value is a number that stands for a state, such as -9."""
    held_by: Side
    decimals: int = 0
    """The fewest that are shown."""
    words: dict[str, str] = Field(default_factory=dict)
    """What is shown in place of a value."""
    is_flag: bool = False
    """Whether values without `words` are shown as yes and no."""
    group: str = ""
    choice: str = ""
    """For a flag of a one-hot group: the group's label, and what its line says when this flag is set."""
    follows: tuple[str, ...] = ()
    """The columns that this one is derived from, or is a near copy of."""
    compared: Literal["", "lower", "higher"] = ""
    """Whether an amount is lower or higher than for most people."""


class Reason(HeldFact):
    reason: str | None = None
    """For a knock-out rule, its owner's text."""


class GoalBounds(Result):
    """Bounds on the outcome, or on the probability of a class. A class alone must be the likeliest."""

    goal_class: str | None
    goal_low: float | None
    goal_high: float | None


class Holder(Result):
    name: str
    contact: str


class Notice(Explanation):
    """Every change has `from` and `to`. A text that a party left out is empty.

    So are `summary`, `captions` and `warnings`: `facts` has the labels, and warnings are for operators.
    """

    reasons: tuple[Reason, ...]
    """Any knock-out rules, and then the columns that most held the person back, strongest first."""
    goal_met: bool
    decision_met: bool | None = None
    decision_goal: GoalBounds | None = None
    """What the decision requires. The options are for the notice's own goal, which may be another."""
    decision_if_met: str | None
    date: datetime.date
    target_label: str
    target_unit: str
    facts: tuple[HeldFact, ...]
    holders: dict[Side, Holder]
    """A letter from Alice's own model has only her."""
    legal: str
    target_decimals: int = 0
    target_words: dict[str, str] = Field(default_factory=dict)
    target_is_flag: bool = False
    gives_advice: bool = True
    """False if no column was declared changeable, so that the notice has reasons alone."""
    scorecard: OfferedChanges | None = None
    """For that kind of model: what each offered change is worth. The options were found from it."""
    out_of_reach: bool = False
    """Whether it is certain that no combination of a scorecard's offered changes reaches the goal."""

    def caption(self, column: str) -> Caption:
        if column != self.target:
            return super().caption(column)
        flags = {own: yes_or_no(own) for own in self.probabilities or () if self.target_is_flag}
        return Caption(label=self.target_label, unit=self.target_unit, words=flags | self.target_words)

    def without(self, *columns: str) -> Self:
        """With only the options that change none of these. Each is a column's name or label, or the label
        of a one-hot group. A scorecard's options are found anew."""
        barred: set[str] = set()
        for name in columns:
            named = [
                f for f in self.facts if fold(name) in map(fold, (f.column, f.label, f.group or f.label))
            ]
            if not named:
                known = ", ".join(fact.column for fact in self.facts)
                raise InputError(f"this notice has no column `{name}`", f"its columns are {known}")
            barred.update(member.column for fact in named for member in self.line_of(fact))
        if self.scorecard and barred and self.gives_advice and not self.goal_met:
            found, is_certain = find_options(
                self.scorecard, barred, [own.column for own in self.reasons if own.reason]
            )
            why = why_fewer(found, self.scorecard.k, is_certain=is_certain) or ""
            reason = f"The search left out {', '.join(columns)}. {why}".strip()
            return self.model_copy(
                update={"counterfactuals": found, "out_of_reach": is_certain, "reason": reason}
            )
        options = tuple(own for own in self.counterfactuals if barred.isdisjoint(own.changes))
        if len(options) == len(self.counterfactuals):
            return self
        reason = (
            f"Options that do not change {', '.join(columns)}: {len(options)} of {len(self.counterfactuals)}."
        )
        return self.model_copy(update={"counterfactuals": options, "reason": reason})

    def line_of(self, fact: HeldFact) -> list[HeldFact]:
        """The facts that a reader sees as one with this: its one-hot group, or itself alone."""
        if not fact.group:
            return [fact]
        return [f for f in self.facts if (f.group, f.held_by) == (fact.group, fact.held_by)]


def yes_or_no(flag: Cell) -> str:
    return "Yes" if is_set(flag) else "No"


def why_fewer(
    options: Sequence[Counterfactual],
    k: int,
    *,
    is_certain: bool,
    is_met: bool = False,
    gives_advice: bool = True,
) -> str | None:
    if is_met:
        return "The prediction already meets the goal."
    if not gives_advice:
        return "This notice gives reasons alone: no column is declared as one that may change."
    if is_certain:
        return "It is certain that no combination of the offered changes reaches the goal."
    if not any(own.reaches_goal for own in options):
        return "No change that was tried reaches the goal within the constraints."
    return None if len(options) == k else "No further option was found."


class PersonsCode(Result):
    id: str
    code: str


class NamedReason(Result):
    """A reason without the person's value. One column stands for all that state the same fact."""

    column: str
    label: str
    held_by: Side
    reason: str | None = None
    """For a knock-out rule of Alice's, her text."""


class NoticeAnswer(Prediction):
    """All that Alice learns of a notice."""

    request: str
    reasons: tuple[NamedReason, ...] | None = None
    """Empty unless the person is declined. None if Bob does not release them."""
    code: str | None = Field(None, exclude_if=lambda code: code is None)
    """Only for a notice that fell back: it opens the file, and Alice must give it to the person."""


class IssuedNotice(NoticeAnswer):
    file: Path
    printed: Path | None = None
    """The letter to post, if one was asked for."""
    seconds: float
    traffic: Traffic
