"""Alice's goal in the space of logits, where the search works."""

import math
from typing import NamedTuple

import numpy as np

from scfe_alice.goal.parsing import Goal, Target
from scfe_core.config.sections.study_and_policy import Search
from scfe_core.type_aliases import Floats, Ints
from scfe_joint.families.family_by_name import family_of
from scfe_joint.goal.shares.goal_inequalities import EncodedGoal, blank_goal
from scfe_joint.goal.shares.personal_goal import (
    MAX_OUTPUT,
    RATE_BITS,
    GoalInput,
    RelativeBounds,
    blank_goal_input,
)
from scfe_joint.model.predictor_interfaces import Scorer
from scfe_joint.model.shares.candidate_scorer_interface import LOGIT_BITS
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.search.candidates.candidates_for_a_person import SearchInput
from scfe_joint.search.constraints.column_rules import Rules
from scfe_mpc.fixed_point import ONE, to_fixed

_FAR = 2.0**16
"""Past any logit that matters. A goal beyond it fails the exact check of the finalists."""
_ROUNDING = 2.0**-11
_BLEND = 16
"""The rival classes' weights count in sixteenths."""


class _Bound(NamedTuple):
    """The inequalities that stand for one end of the goal, where `logits @ normals >= levels`."""

    normals: Floats
    levels: Floats
    unit: float = 1


def explanation_inputs(
    target: Target, model: Model, scorer: Scorer, rules: Rules, row: int, person: Ints, search: Search
) -> tuple[SearchInput, EncodedGoal]:
    """Alice's inputs to the search, for a person whose outputs she knows."""
    must_fall = target.must_fall(person)
    rooms = _rooms(target, model, scorer, search.margin)
    promising = target.promising(model.synthetic[:, -1], must_fall=must_fall)
    encoded = _encoded(target, scorer, rooms, must_fall=must_fall, person=person)
    return SearchInput("alice", model, rules, row, promising), encoded


def goal_input(goal: Goal, model: Model, scorer: Scorer, margin: float) -> GoalInput:
    """For a notice, where she knows nobody's outputs. `PersonalGoal` fits it to each person on shares."""
    relative = blank_goal_input(model.setup.classes).relative
    if goal.is_relative:
        target, relative = _relative(goal, margin * family_of(model.setup).robust_margin(model.trained))
        rooms = np.full(3, _ROUNDING)
    else:
        target = goal.target()
        rooms = _rooms(target, model, scorer, margin)
    falls = target.only_falls, target.high is not None
    below, above = (_encoded(target, scorer, rooms, must_fall=own) for own in falls)
    return GoalInput(below, above, relative)


def _relative(goal: Goal, room: float) -> tuple[Target, RelativeBounds]:
    """The parts of a relative goal that stand still, and those that move with the prediction."""
    outcome = goal.outcome
    whole = outcome.centre / outcome.scale
    centre = min(max(whole, -MAX_OUTPUT), MAX_OUTPUT)  # beyond this, no prediction changes its sign
    follows = np.array([bool(end and end.is_percent) for end in (goal.low, goal.high)])
    rates = follows * np.array([end.number / 100 if end else 0 for end in (goal.low, goal.high)])
    inwards = np.array([1, -1]) * (2 + np.abs(rates)) / ONE  # covers the rounding on shares
    moving = outcome.centre + outcome.scale * (rates * (abs(whole) - abs(centre)) + inwards)
    far = outcome.centre + outcome.scale * np.array([-_FAR, _FAR])
    standing = [end.number if end else own for end, own in zip((goal.low, goal.high), far, strict=True)]
    low, high = np.clip(np.where(follows, moving, standing), *far).tolist()
    return Target(outcome, None, low, high, is_relative=True), RelativeBounds(
        follows=follows.astype(np.int64),
        rates=to_fixed(rates, RATE_BITS),
        centre=to_fixed(np.array([centre])),
        width=to_fixed(np.array([(high - low) / outcome.scale])),
        is_two_sided=np.array([goal.low is not None and goal.high is not None], np.int64),
        room=to_fixed(np.array([room])),
    )


def _rooms(target: Target, model: Model, scorer: Scorer, margin: float) -> Floats:
    """How far inside the goal an option lies that is sure, that is central, and that just meets it."""
    quarter = _width(target, scorer) / 4
    room = min(margin * family_of(model.setup).robust_margin(model.trained), quarter)
    rooms = np.array([room, quarter if quarter < math.inf else room, 0])
    return np.asarray(rooms + _ROUNDING)


def _encoded(
    target: Target, scorer: Scorer, rooms: Floats, *, must_fall: bool, person: Ints | None = None
) -> EncodedGoal:
    """The `person`'s outputs, where Alice knows them, tell which of many classes are the rivals."""
    if target.code is None:
        ends = [_from_number(target, bound, sign) for bound, sign in ((target.low, 1), (target.high, -1))]
    else:
        ends = _from_chances(target, target.code, scorer, person)
    goal = blank_goal(len(target.outcome.classes))
    for end, places in zip(ends, (slice(-1), slice(-1, None)), strict=True):
        if end:
            goal.normals[:, places] = end.normals
            goal.offsets[:, places] = to_fixed(-end.levels - end.unit * rooms[:, None], LOGIT_BITS)
    near = slice(-1, None) if must_fall else slice(-1)
    width = goal.normals[:, near].shape[1]
    goal.near_normals[:, :width], goal.near_offsets[:width] = goal.normals[:, near], goal.offsets[0, near]
    goal.is_relative[0], goal.shown[target.code or 0] = target.is_relative, -1 if must_fall else 1
    return goal._replace(margins=target.margins)


def _from_number(target: Target, bound: float | None, sign: int) -> _Bound | None:
    if bound is None:
        return None
    level = (bound - target.outcome.centre) / target.outcome.scale
    return _Bound(np.array([[sign]]), np.clip([sign * level], -_FAR, _FAR))


def _from_chances(target: Target, code: int, scorer: Scorer, person: Ints | None) -> list[_Bound | None]:
    """A chance is not linear in more than two logits. It is high enough if each rival stays within its
    part of what is left, and by Jensen's inequality low enough if a blend of the rivals leads."""
    classes = len(target.outcome.classes)
    rivals = np.delete(np.arange(classes), code)
    leads = (np.eye(classes)[:, [code]] - np.eye(classes)[:, rivals])[classes == 2 :]
    if target.low is None and target.high is None:
        return [_Bound(leads, np.zeros(len(rivals))), None]
    parts = np.full(len(rivals), 1 / len(rivals))
    if person is not None and person[rivals].any():
        parts = (parts + person[rivals] / person[rivals].sum()) / 2
    low = high = None
    if target.low:
        low = _Bound(
            leads, np.array([scorer.lead_for(_log_odds(target.low) - math.log(part)) for part in parts])
        )
    if target.high is not None and target.high < 1:
        blend = np.diff(np.round(_BLEND * np.cumsum(parts)), prepend=0)
        levels = [scorer.lead_for(_log_odds(target.high) - math.log(max(own, 1) / _BLEND)) for own in blend]
        high = _Bound(-leads @ blend[:, None], -np.array([blend @ levels]), _BLEND)
    return [low, high]


def _width(target: Target, scorer: Scorer) -> float:
    """In logits. A goal that is open at one end has no middle."""
    if target.low is None or target.high is None:
        return math.inf
    if target.code is None:
        width = (target.high - target.low) / target.outcome.scale
        return max(width, 0) if width < _FAR else math.inf
    if target.low == 0 or target.high == 1:
        return math.inf
    return scorer.lead_for(_log_odds(target.high)) - scorer.lead_for(_log_odds(target.low))


def _log_odds(chance: float) -> float:
    chance = min(max(chance, 1e-6), 1 - 1e-6)
    return math.log(chance / (1 - chance))
