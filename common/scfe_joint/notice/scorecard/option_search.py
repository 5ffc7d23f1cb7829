"""Finds a scorecard's options from the gains of the offered settings. page/scorecard.js does the same.

Each set of actions gets its cheapest sure plan or, failing that, the one that meets the goal by most. A set
is out if a smaller one within it does as well, so every change of an option is needed. A set's plans extend
those of the set without its last action, of which only the Pareto front of cost and gain is kept. The work is
bounded by 2^_MOST_ACTIONS fronts of `_MOST_PLANS`.
"""

import functools
import math
import operator
from collections.abc import Collection, Iterable
from typing import NamedTuple

from scfe_joint.notice.scorecard.offered_changes import Action, OfferedChanges, Setting
from scfe_joint.result_types import Counterfactual

_SURE, _MET, _SHORT = range(3)
_MOST_ACTIONS, _MOST_PLANS = 10, 32
_LEAST_SHARE = 8
"""Each change gives at least this fraction of an option's gain. With less, noise fills the last gap."""
_ROUNDING = 128
"""Covers the difference between the sum of the gains and the model's own fixed-point arithmetic."""
_WIDENING, _QUARTERS = 2, 4
"""The members' spread is widened so many times `margin`, rounded to quarters."""


class _Combination(NamedTuple):
    cost: int
    progress: int
    """The gain, counted towards the goal."""
    least: int
    """The least progress of one of its settings."""
    gains: tuple[int, ...]
    settings: tuple[Setting, ...]


def find_options(
    card: OfferedChanges, barred: Collection[str] = (), required: Collection[str] = ()
) -> tuple[tuple[Counterfactual, ...], bool]:
    """The options that change no `barred` column, or else the nearest. Also returns whether it is certain
    that no combination of the other settings reaches the goal.

    The `required` columns fail a knock-out rule, which every setting of their actions clears. The search
    starts from the cheapest of those, and if that is enough it is the only option.
    """
    if not required:
        return _options(card, barred)
    actions, start = list(card.actions), dict[tuple[str, ...], Setting]()
    for at, action in enumerate(actions):
        allowed = [own for own in action.settings if not any(column in barred for column in own.changes)]
        if allowed and any(column in required for column in action.columns):
            first = start[action.columns] = min(allowed, key=lambda own: own.cost)
            further = (
                Setting(
                    changes=own.changes, cost=own.cost - first.cost, gains=_sum(own.gains, first.gains, -1)
                )
                for own in allowed
            )
            actions[at] = Action(columns=action.columns, settings=tuple(further))
    if not set(required) <= {column for columns in start for column in columns}:
        return (), True
    gains = functools.reduce(_sum, (own.gains for own in start.values()))
    options, is_out_of_reach = tuple[Counterfactual, ...](), False
    if (tier := _tier(card, _Combination(0, 0, 0, gains, ()))) == _SHORT:
        moved = card.model_copy(update={"actions": tuple(actions), "members": _sum(card.members, gains)})
        options, is_out_of_reach = _options(moved, barred)
    alone = Counterfactual(
        **card.prediction(sum(gains)), changes={}, sure=tier == _SURE, reaches_goal=tier != _SHORT
    )

    def completed(option: Counterfactual) -> Counterfactual:
        kept = (own.changes for columns, own in start.items() if option.changes.keys().isdisjoint(columns))
        return option.model_copy(update={"changes": functools.reduce(operator.or_, (*kept, option.changes))})

    return tuple(map(completed, options or (alone,))), is_out_of_reach


def _sum(first: Iterable[int], second: Iterable[int], sign: int = 1) -> tuple[int, ...]:
    return tuple(a + sign * b for a, b in zip(first, second, strict=True))


def _options(card: OfferedChanges, barred: Collection[str]) -> tuple[tuple[Counterfactual, ...], bool]:
    now = sum(card.members)
    sign, need = (1, card.low - now) if now - card.low < card.high - now else (-1, now - card.high)
    helpful = [
        [
            _Combination(own.cost, sign * sum(own.gains), sign * sum(own.gains), own.gains, (own,))
            for own in action.settings
            if sign * sum(own.gains) > 0 and not any(column in barred for column in own.changes)
        ]
        for action in card.actions
    ]
    is_out_of_reach = sum(max((own.progress for own in steps), default=0) for steps in helpful) < need
    # A change that only some members find helpful is usually noise, and so the last resort.
    agreed = [
        [own for own in steps if all(sign * p > 0 for p in _widened(card, own.gains))] for steps in helpful
    ]
    chosen = _search(card, agreed)
    if not is_out_of_reach and all(tier == _SHORT for tier, _ in chosen):
        chosen = [(_MET, plan) for tier, plan in _search(card, helpful) if tier != _SHORT] or chosen
    options = (
        Counterfactual(
            **card.prediction(sum(plan.gains)),
            changes={name: change for own in plan.settings for name, change in own.changes.items()},
            sure=tier == _SURE,
            reaches_goal=tier != _SHORT,
        )
        for tier, plan in chosen
    )
    return tuple(options), is_out_of_reach


def _search(card: OfferedChanges, actions: list[list[_Combination]]) -> list[tuple[int, _Combination]]:
    actions = sorted(filter(None, actions), key=lambda steps: -max(own.progress for own in steps))
    actions = actions[:_MOST_ACTIONS]
    found, short, now = [], [], sum(card.members)
    fronts, tiers = [list[_Combination]()], [_SHORT]
    for mask in range(1, 1 << len(actions)):
        last = mask.bit_length() - 1
        tier = min(tiers[mask ^ 1 << at] for at in range(last + 1) if mask >> at & 1)
        plans = []
        if tier != _SURE and mask.bit_count() <= card.max_changes:
            earlier = fronts[mask ^ 1 << last]
            plans = actions[last]
            if mask != 1 << last:
                plans = [_joined(a, b) for a in earlier for b in plans]
            overshoot = card.high - now if now < card.low else now - card.low
            plans = sorted((p for p in plans if p.progress <= overshoot), key=lambda p: (p.cost, -p.progress))
        balanced = [(_tier(card, own), own) for own in plans if _LEAST_SHARE * own.least >= own.progress]
        if balanced:
            own_tier, best = min(
                balanced, key=lambda own: (own[0], 0 if own[0] == _SURE else -own[1].progress)
            )
            if own_tier < tier:
                found.append((tier := own_tier, best.cost, mask, best))
            short.append(best)
        fronts.append(_front(plans))
        tiers.append(tier)
    if not found:
        return [(_SHORT, max(short, key=lambda own: own.progress))] if short else []
    found.sort(key=lambda own: own[:3])
    # Beside a solid option, one that only grazes the goal is poor advice. Ruling columns out brings it back.
    with_room = range(card.low + (card.room or 0), card.high - (card.room or 0) + 1)
    found = [own for own in found if now + sum(own[3].gains) in with_room] or found
    avoiding = [next((own for own in found if not own[2] >> at & 1), found[0]) for at in range(len(actions))]
    needed = [own for own in found if own is found[0] or own in avoiding]
    kept = [*needed, *(own for own in found if own[0] == _SURE and own not in needed)][: card.k]
    return [(own[0], own[3]) for own in found if own in kept]


def _joined(first: _Combination, second: _Combination) -> _Combination:
    return _Combination(
        first.cost + second.cost,
        first.progress + second.progress,
        min(first.least, second.least),
        _sum(first.gains, second.gains),
        first.settings + second.settings,
    )


def _front(plans: list[_Combination]) -> list[_Combination]:
    """Those that beat every cheaper one, evenly thinned. `plans` come cheapest first."""
    front: list[_Combination] = []
    for plan in plans:
        if not front or plan.progress > front[-1].progress:
            front.append(plan)
    if len(front) <= _MOST_PLANS:
        return front
    return [front[at * (len(front) - 1) // (_MOST_PLANS - 1)] for at in range(_MOST_PLANS)]


def _tier(card: OfferedChanges, plan: _Combination) -> int:
    now = sum(card.members)
    if not card.low + _ROUNDING <= now + sum(plan.gains) <= card.high - _ROUNDING:
        return _SHORT
    # A relative goal moves with the prediction, so the members' doubt about that does not count.
    parts = plan.gains if card.is_relative else [a + b for a, b in zip(card.members, plan.gains, strict=True)]
    logits = [own + _QUARTERS * now * card.is_relative for own in _widened(card, parts)]
    room = math.inf if card.room is None else card.room
    is_sure = all(_QUARTERS * (card.low + room) <= own <= _QUARTERS * (card.high - room) for own in logits)
    return _SURE if is_sure else _MET


def _widened(card: OfferedChanges, parts: Iterable[int]) -> list[int]:
    """Each member's own figure, moved away from their mean, in quarters."""
    parts, widening = list(parts), math.floor(_QUARTERS * _WIDENING * card.margin + 0.5)
    return [_QUARTERS * sum(parts) + widening * (len(parts) * own - sum(parts)) for own in parts]
