"""What Alice tells the person beside her shares. A field that is added needs a default, for older files."""

import datetime
from collections.abc import Mapping
from typing import Literal, Self

from pydantic import Field

from scfe_core.config.sections.data import ColumnRule, words_for
from scfe_core.config.sections.study import Candidates
from scfe_core.type_aliases import Record
from scfe_joint.model.outcome import Outcome
from scfe_joint.notice.format.envelope import Cover
from scfe_joint.notice.format.facts import PartyFacts, fewest_decimals, is_flag, rule_for
from scfe_joint.notice.format.scorecard_payload import DeviceSearch
from scfe_joint.report.formatting import readable
from scfe_joint.results import Traffic


class Question(Record):
    """What Alice asked, and how the model's outputs are read."""

    target: str
    label: str
    unit: str
    classes: tuple[str, ...]
    centre: float
    scale: float
    goal: str
    goal_class: str | None
    goal_low: float | None
    goal_high: float | None
    candidates: Candidates
    are_percentages: tuple[bool, bool] = (False, False)
    """Whether each bound is a change in percent of the person's prediction, which Alice may not know."""
    decimals: int = 0
    words: dict[str, str] = Field(default_factory=dict)
    is_flag: bool = False
    """These three are for the outcome what a `Fact` has for a column."""

    @classmethod
    def of(
        cls,
        outcome: Outcome,
        rules: Mapping[str, ColumnRule],
        goal: str,
        code: int | None,
        bounds: tuple[float | None, float | None],
        candidates: Candidates,
        are_percentages: tuple[bool, bool] = (False, False),
    ) -> Self:
        """`goal` is the goal as typed, and `code` its class. The outcome itself must stay behind: its knots
        and bounds are other people's values."""
        rule = rule_for(rules, outcome.column.name)
        return cls(
            target=outcome.column.name,
            label=rule.label or readable(outcome.column.name),
            unit=rule.unit or "",
            classes=outcome.classes,
            centre=outcome.centre,
            scale=outcome.scale,
            goal=goal,
            goal_class=None if code is None else outcome.classes[code],
            goal_low=bounds[0],
            goal_high=bounds[1],
            candidates=candidates,
            are_percentages=are_percentages,
            decimals=fewest_decimals(outcome.column, rule.unit or ""),
            words={own: words for own in outcome.classes if (words := words_for(rule.values, own))},
            is_flag=bool(outcome.classes) and is_flag(outcome.column),
        )


class Verdict(Record):
    """Alice's decision: her words for its two sides, the goal that it requires, and how it fell."""

    met: str
    unmet: str
    is_met: Literal[0, 1] | None = None
    """A digit, so that both have one length. With None, the question's goal is the decision's too."""
    goal_class: str | None = None
    goal_low: float | None = None
    goal_high: float | None = None


class AlicesPart(Cover):
    date: datetime.date
    question: Question
    holding: PartyFacts
    verdicts: Verdict | None
    legal: str
    seconds: float
    traffic: Traffic
    live: bool = False
    rows_as_of: datetime.datetime | None = None
    wording: dict[str, str] = Field(default_factory=dict)
    search: DeviceSearch | None = None
    """For a scorecard."""
