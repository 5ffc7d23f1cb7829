"""Alice's `decision`: the goal that a prediction must meet, and her words for its two sides."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scfe_alice.goal.parsing import Goal, parse_goal
from scfe_core.config.sections.decision_and_letter import Decision
from scfe_core.errors import InputError
from scfe_core.tables.table import Table
from scfe_joint.model.outcome_encoding import Outcome


@dataclass(frozen=True)
class DecisionRule:
    decision: Decision
    goal: Goal

    @classmethod
    def of(cls, decision: Decision | None, outcome: Outcome) -> Self | None:
        if decision is None:
            return None
        try:
            goal = parse_goal(decision.goal, outcome)
        except InputError as error:
            raise InputError(f"`decision.goal`: {error.message}", error.hint) from None
        if goal.is_relative:
            raise InputError(
                "`decision.goal` is relative, so it would decide alike for everyone",
                "give bounds in the outcome's own units",
            )
        return cls(decision, goal)

    def word(self, *, is_met: bool) -> str:
        return self.decision.met if is_met else self.decision.unmet


def check_decision(decision: Decision | None, target: Table | None) -> None:
    """Raises if the `decision` does not fit the outcome column, so that no training is spent on a typo."""
    if decision and target:
        DecisionRule.of(decision, Outcome.fit(target.fields[0], target.values[~np.isnan(target.values)]))
