"""Explanations as one page for a non-specialist. The sentences are in `explanation.html.j2`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Self

from scfe_joint.report import formatting
from scfe_joint.report.html_pages import TEMPLATES, write_page
from scfe_joint.result_types import Change, Counterfactual, Direction, Explanation

Shown = Literal["changed", "direction", "values"]


_MARGIN = 0.15
"""Room beyond the outermost marks, as a share of the distance between them."""


@dataclass(frozen=True)
class Scale:
    """The line on which a prediction, its goal and its options are drawn. It measures the outcome or, for a
    goal that names a class, that class's probability."""

    of_class: str | None
    ends: tuple[float, float]
    goal: tuple[float, float] | None
    """None where the goal is to be the likeliest of several classes, which is no stretch of the line."""
    digits: int

    @classmethod
    def of(cls, explanation: Explanation) -> Self:
        label, low, high = explanation.goal_class, explanation.goal_low, explanation.goal_high
        bounds = [bound for bound in (low, high) if bound is not None]
        present = formatting.measure(explanation, label)
        marks = [*bounds, *(formatting.measure(option, label) for option in explanation.counterfactuals)]
        if label is None:
            least, most = min([present, *marks]), max([present, *marks])
            margin = _MARGIN * (most - least) or abs(present) or 1
            ends = (least - margin, most + margin)
        else:
            ends = (0, 1)
        goal: tuple[float, float] | None = None
        if bounds:
            goal = (ends[0] if low is None else low, ends[1] if high is None else high)
        elif len(explanation.probabilities or ()) == 2:
            goal = (0.5, 1)
        return cls(label, ends, goal, formatting.digits_for(explanation))

    def measure(self, result: Explanation | Counterfactual) -> float:
        return formatting.measure(result, self.of_class)

    def place(self, value: float) -> float:
        """In percent of the line's length."""
        start, end = self.ends
        return round(100 * (value - start) / (end - start), 1)

    def text(self, value: float) -> str:
        return (formatting.number if self.of_class is None else formatting.chance)(value, self.digits)


class _Person(NamedTuple):
    explanation: Explanation
    scale: Scale
    goal: str
    unit: str
    sureness: str | None
    withheld: dict[Shown, list[str]]
    """The other party's columns in the options, by what is shown of each."""


def write_report(explanations: Sequence[Explanation], path: Path) -> None:
    people = [_person(explanation) for explanation in explanations]
    write_page(
        TEMPLATES / "explanation.html.j2", path, people=people, formatting=formatting, direction=_direction
    )


def _person(explanation: Explanation) -> _Person:
    scale = Scale.of(explanation)
    shown: dict[str, Shown] = {}
    for option in explanation.counterfactuals:
        for name, change in option.changes.items():
            if not change.is_own:
                shown[name] = (
                    "values" if change.to is not None else "direction" if change.direction else "changed"
                )
    withheld: dict[Shown, list[str]] = {}
    for name, level in shown.items():
        withheld.setdefault(level, []).append(name)
    unit = formatting.target_unit(explanation)
    goal = formatting.goal_of(explanation, scale.digits)
    return _Person(explanation, scale, goal, unit, formatting.sureness(explanation), withheld)


def _direction(change: Change) -> Direction | None:
    if isinstance(change.from_, int | float) and isinstance(change.to, int | float):
        return "up" if change.to > change.from_ else "down"
    return change.direction
