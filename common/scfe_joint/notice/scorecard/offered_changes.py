"""What an opened scorecard notice offers. Logits are integers with `GAIN_BITS`, as in page/scorecard.js."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from scfe_core.type_aliases import Ints
from scfe_joint.notice.format.notice_file import Question
from scfe_joint.notice.format.scorecard_payload import DROPPED_BITS, GAIN_BITS, DeviceSearch, ScorecardPayload
from scfe_joint.result_types import Change, Result

_UNIT = 1 << GAIN_BITS
_FAR = 1 << 36
"""Past any logit. Sums of such numbers stay exact in JavaScript."""


class Setting(Result):
    changes: dict[str, Change]
    cost: int
    gains: tuple[int, ...]
    """Each member's part of what it adds to the logit."""


class Action(Result):
    """Columns that change together. Actions share no column, so their gains add up."""

    columns: tuple[str, ...]
    settings: tuple[Setting, ...]


class OfferedChanges(Result):
    actions: tuple[Action, ...]
    members: tuple[int, ...]
    """Each member's part of the person's logit."""
    low: int
    high: int
    room: int | None
    """The logits that meet the goal, and by how much a sure option clears them. With None, none is sure."""
    margin: float
    is_relative: bool
    k: int
    max_changes: int
    classes: tuple[str, ...]
    centre: float
    scale: float

    @classmethod
    def of(
        cls,
        payload: ScorecardPayload,
        search: DeviceSearch,
        question: Question,
        bounds: tuple[float | None, float | None],
        names: Sequence[str],
        changes: Callable[[list[int], Ints], dict[str, Change]],
    ) -> Self:
        """`bounds` are the goal's, and `names` those of all columns. `changes` reads some columns' values."""
        actions = []
        for first in np.flatnonzero(payload.actions == 1 + np.arange(len(payload.actions))):
            rows = np.flatnonzero(payload.actions == 1 + first)
            places = [search.columns[at] for at in rows]
            gains = (payload.gains[rows] >> DROPPED_BITS).sum(axis=0)
            settings = [
                Setting(changes=own, cost=int(payload.costs[first, at]), gains=gains[at].tolist())
                for at in np.flatnonzero(payload.is_offered[first])
                if (own := changes(places, payload.values[rows, at]))
            ]
            if settings:
                actions.append(Action(columns=tuple(names[at] for at in places), settings=tuple(settings)))
        low, high = _logit_bounds(question, *bounds)
        return cls(
            actions=tuple(actions),
            members=(payload.members >> DROPPED_BITS).tolist(),
            low=low,
            high=high,
            room=None if search.room is None else min(math.ceil(search.room * _UNIT), (high - low) // 4),
            is_relative=any(question.are_percentages),
            **search.model_dump(include={"margin", "k", "max_changes"}),
            **question.model_dump(include={"classes", "centre", "scale"}),
        )

    def prediction(self, gain: int) -> dict[str, Any]:
        """The model's answer once the logit has gained this much. The link is `softmax.exponentials`."""
        logit = (sum(self.members) + gain) / _UNIT
        if not self.classes:
            return {"prediction": self.centre + self.scale * logit, "probabilities": None}
        trailing = max(0.0, 1 - abs(logit) / 16)
        for _ in range(4):
            trailing *= trailing
        weights = (trailing, 1) if logit > 0 else (1, trailing)
        chances = {name: weight / (1 + trailing) for name, weight in zip(self.classes, weights, strict=True)}
        return {"prediction": self.classes[logit > 0], "probabilities": chances}


def _logit_bounds(question: Question, low: float | None, high: float | None) -> tuple[int, int]:
    if question.classes:
        ends = [_lead(0.5 if low is None and high is None else low or 0), _lead(1 if high is None else high)]
        ends = ends if question.goal_class == question.classes[1] else [-ends[1], -ends[0]]
    else:
        values = -math.inf if low is None else low, math.inf if high is None else high
        ends = [(value - question.centre) / question.scale for value in values]
    least, most = (min(max(end * _UNIT, -_FAR), _FAR) for end in ends)
    return math.ceil(least), math.floor(most)


def _lead(chance: float) -> float:
    """The logit at which a class has this chance. Unlike powers, square roots round alike everywhere."""
    if chance in (0, 1):
        return math.inf if chance else -math.inf
    root = min(chance, 1 - chance) / max(chance, 1 - chance)
    for _ in range(4):
        root = math.sqrt(root)
    return 16 * (1 - root) if chance > 0.5 else 16 * (root - 1)
