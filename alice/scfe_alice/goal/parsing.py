"""A goal as the user types it, and as the margins that Alice enters under shares. It never leaves her."""

import math
import re
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from scfe_core.config.loading import as_text
from scfe_core.errors import InputError
from scfe_core.text_normalisation import fold, normalise
from scfe_core.type_aliases import Bools, Floats, Ints
from scfe_joint.goal.shares.goal_check import Margins, no_margins
from scfe_joint.goal.shares.personal_goal import MAX_RATE
from scfe_joint.model.outcome_encoding import Outcome
from scfe_joint.model.shares.logits_to_outputs import OUTPUT_BITS
from scfe_mpc.fixed_point import FRACTION_BITS, ONE

_BOUND = re.compile(r"([+-]?(?:\d+(?:\.\d+)?|\.\d+)(?:e[+-]?\d+)?)(%?)", re.ASCII | re.IGNORECASE)
_VALUE_FORMS = "write +10%..+15%, 200000..250000, ..120 or 120.., with a point for decimals"
_PROBABILITY_SCALE = 1 << 24
_BEYOND_ANY_OUTPUT = 2.0 ** (OUTPUT_BITS + FRACTION_BITS + 1)


class _Bound(NamedTuple):
    number: float
    is_percent: bool

    def at(self, prediction: float) -> float:
        return prediction + abs(prediction) * self.number / 100 if self.is_percent else self.number


@dataclass(frozen=True)
class Target:
    """A goal for one person. With a class but no bound, that class must be the likeliest."""

    outcome: Outcome
    code: int | None
    low: float | None
    high: float | None
    is_relative: bool = False

    @property
    def _is_class_alone(self) -> bool:
        return self.low is None and self.high is None

    def is_met(self, outputs: Ints) -> Bools:
        if self._is_class_alone:
            return np.asarray(outputs.argmax(axis=1) == self.code)
        numbers = self.outcome.numbers(outputs)[:, self.code or 0]
        return (numbers >= _or(self.low, -math.inf)) & (numbers <= _or(self.high, math.inf))

    @property
    def only_falls(self) -> bool:
        """Whether everyone who misses the goal lies above it."""
        return self.high is not None and (self.low is None or (self.code is not None and self.low == 0))

    def must_fall(self, person: Ints) -> bool:
        return self.high is not None and self.outcome.numbers(person[None])[0, self.code or 0] > self.high

    def margins_for(self, person: Ints) -> Margins:
        """A person who meets the goal already gets margins that nothing passes: the protocol then runs as
        usual, and Bob cannot tell this from a goal that is out of reach."""
        if not self.is_met(person[None])[0]:
            return self.margins
        slopes, offsets = no_margins(len(person))
        return Margins(slopes, offsets - 1)

    @property
    def margins(self) -> Margins:
        """Rounded inwards, so whatever passes also meets the goal as shown."""
        outputs = len(self.outcome.classes) or 1
        slopes, offsets = no_margins(outputs)
        if self.code is None:
            bounds = np.array([_or(self.low, -math.inf), _or(self.high, math.inf)])
            with np.errstate(over="ignore"):
                scaled = (bounds - self.outcome.centre) / self.outcome.scale * ONE
            low, high = np.clip(scaled, -_BEYOND_ANY_OUTPUT, _BEYOND_ANY_OUTPUT)
            slopes[0], offsets[:] = (1, -1), (-math.floor(low + 1.01), math.ceil(high - 1.01))
        elif self._is_class_alone:
            slopes -= np.eye(outputs, dtype=np.int64)
            slopes[self.code] += 1
            offsets[np.arange(outputs) != self.code] = -1
        else:
            slopes[:, 0] = -math.ceil(_or(self.low, 0) * _PROBABILITY_SCALE)
            slopes[:, 1] = math.floor(_or(self.high, 1) * _PROBABILITY_SCALE)
            slopes[self.code, :2] += (_PROBABILITY_SCALE, -_PROBABILITY_SCALE)
        return Margins(slopes, offsets)

    def promising(self, outcomes: Floats, *, must_fall: bool) -> Bools:
        """Which synthetic outcomes lie on the goal's side of the person's prediction."""
        if self.code is not None:
            return np.asarray((outcomes == self.code) != must_fall)
        return outcomes <= _or(self.high, math.inf) if must_fall else outcomes >= _or(self.low, -math.inf)


@dataclass(frozen=True)
class Goal:
    text: str = field(compare=False)
    outcome: Outcome
    code: int | None
    low: _Bound | None = None
    high: _Bound | None = None

    @property
    def is_relative(self) -> bool:
        return any(bound and bound.is_percent for bound in (self.low, self.high))

    @property
    def asks_for_less(self) -> bool:
        """Of a relative goal."""
        return self.high is not None and self.high.is_percent and self.high.number < 0

    def promising(self, outcomes: Floats) -> Bools:
        """Which synthetic outcomes lie on the goal's side, for a person whose prediction is unknown."""
        if not self.is_relative:
            return self.target().promising(outcomes, must_fall=self.target().only_falls)
        return np.asarray((outcomes > np.median(outcomes)) != self.asks_for_less)

    def target(self, person: Ints | None = None) -> Target:
        """Only a relative goal needs the person's outputs."""
        prediction = math.nan if person is None else float(self.outcome.numbers(person[None])[0, 0])
        low, high = (bound and bound.at(prediction) for bound in (self.low, self.high))
        return Target(self.outcome, self.code, low, high, self.is_relative)


def parse_goal(goal: object, outcome: Outcome) -> Goal:
    """A class may be given as Python holds it, such as False or 1."""
    text = normalise(as_text(goal)).replace("\N{MINUS SIGN}", "-")
    if not outcome.classes:
        return Goal(text, outcome, None, *_parse_range(text))
    label, _, bounds = text.rpartition(":")
    if not label or fold(text) in map(fold, outcome.classes):
        return Goal(text, outcome, class_code(text, outcome))
    return Goal(text, outcome, class_code(label, outcome), *_parse_range(bounds, label))


def class_code(of_class: object, outcome: Outcome) -> int:
    label, folded = as_text(of_class), [fold(known) for known in outcome.classes]
    if fold(label) not in folded:
        hint = f"its classes are {', '.join(outcome.classes)}" if folded else "it is a number"
        raise InputError(f"`{label}` is not a class of `{outcome.column.name}`", hint)
    return folded.index(fold(label))


def _parse_range(text: str, label: str = "") -> tuple[_Bound | None, _Bound | None]:
    """With the `label` of a class, the range is of its probability."""
    prefix = label and f"{label}:"
    goal = f"the goal `{prefix}{text}`"
    forms = f"write a class, or a class and its probability, as in {prefix}0.3.." if label else _VALUE_FORMS
    parts = [part.strip().replace(" %", "%") for part in text.split("..")]
    matches = [_BOUND.fullmatch(part) for part in parts]
    if len(parts) != 2 or "..." in text or not any(parts) or [*map(bool, matches)] != [*map(bool, parts)]:
        raise InputError(f"{goal} is not a range", forms)
    low, high = (match and _Bound(float(match[1]), bool(match[2])) for match in matches)
    if any(bound and abs(bound.number) > 1e100 for bound in (low, high)):
        raise InputError(f"{goal} has a number that is too large")
    if not label and any(own and own.is_percent and abs(own.number) > 100 * MAX_RATE for own in (low, high)):
        raise InputError(f"{goal} asks for a change of more than {MAX_RATE:,.0%}", "give a number instead")
    if label:
        low, high = (b and _Bound(b.number / 100 if b.is_percent else b.number, False) for b in (low, high))
        if any(sign in text for sign in ("+", "..-")) or any(
            b and not 0 <= b.number <= 1 for b in (low, high)
        ):
            raise InputError(f"{goal} is not a range of probabilities, from 0 to 1", forms)
    if low and high and low.is_percent == high.is_percent and low.number > high.number:
        raise InputError(f"{goal} is empty", f"put the lower end first: {prefix}{parts[1]}..{parts[0]}")
    return low, high


def _or(bound: float | None, default: float) -> float:
    return default if bound is None else bound
