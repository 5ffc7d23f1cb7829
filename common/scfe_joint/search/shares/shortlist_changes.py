"""The search's first stage: each move set is tried with the other party's columns unchanged, and the most
useful of each size are kept. Nothing is opened."""

from typing import NamedTuple

import numpy as np

from scfe_core.type_aliases import Ints
from scfe_joint.goal.shares.goal_inequalities import GoalDistance, are_negative, is_any
from scfe_joint.search.shares.candidate_layout import STEPS, MoveSets
from scfe_mpc.engine_interface import Engine
from scfe_mpc.fixed_point import zeros

_RANK = 1 << 54
"""Above any real progress, so that a set's standing decides before its progress does."""
_ENOUGH, _PADDED, _EXTENDS_ENOUGH, _UNUSABLE = 1, -2, -8, -64
PROBES = range(1, STEPS, 2)
"""The steps at which a set is asked whether it is enough alone."""
_LEAST_SHARE = 10
"""Each move of a set should add a tenth or so to the progress of the others."""


class Matches(NamedTuple):
    """Both parties' sets in one list, Alice's first. A set competes with its own party's of its size."""

    parents: Ints
    has_parent: Ints
    origins: Ints
    groups: list[Ints]
    quotas: list[int]
    pairs: Ints
    """The earlier and the later set of every two that compete."""

    @classmethod
    def of(cls, hers: MoveSets, his: MoveSets) -> "Matches":
        largest = max(hers.parents.shape[1], his.parents.shape[1])
        sides = [(hers, 0), (his, len(hers.sizes))]
        parents = [
            np.pad(r.parents, [(0, 0), (0, largest - r.parents.shape[1])]) + start for r, start in sides
        ]
        groups = [
            np.flatnonzero(r.sizes == size) + start for r, start in sides for size in range(len(r.quotas))
        ]
        return cls(
            np.vstack(parents),
            (np.arange(largest) < np.append(hers.sizes, his.sizes)[:, None]).astype(np.int64),
            np.repeat([0, len(hers.sizes)], [len(hers.sizes), len(his.sizes)]),
            groups,
            [*hers.quotas, *his.quotas],
            np.hstack([group[np.stack(np.triu_indices(len(group), 1))] for group in groups]),
        )

    def same_columns(self, changes: list[Ints]) -> Ints:
        """For each pair, whether both sets change the same columns. Each party knows that of its own."""
        sets = [
            bytes([side]) + row.tobytes() if row.any() else None
            for side, own in enumerate(changes)
            for row in own
        ]
        set_with = {own: at for at, own in enumerate(sets) if own}
        labels = np.array([set_with[own] if own else at for at, own in enumerate(sets)])
        return np.asarray(np.equal(*labels[self.pairs]), np.int64)


def shortlist(
    engine: Engine,
    matches: Matches,
    distance: GoalDistance,
    logits: Ints,
    is_usable: Ints,
    is_outlier: Ints,
    is_same: Ints,
) -> tuple[Ints, Ints]:
    """A row for each place on the two lists, with a one at its set, or none if no set is left for it.

    Also returns which sets are still usable: those in which every move helps by every member, either over all
    the steps together or at the last. Most steps are small, so their sum alone would miss a move that helps
    only once it is complete, as paying off an overdraft does.

    `logits` is by (set, step, member, logit). `is_same` says which pairs change the same columns.
    """
    one = engine.constant(1)
    margins, progress, by_member = engine.together(
        lambda: distance.near_margins(logits[:, PROBES]),
        lambda: distance.progress(logits.sum(axis=2)),
        lambda: distance.member_progress(np.stack([logits.sum(axis=1), logits[:, -1]], axis=1)),
    )
    gains = engine.keep(one - is_outlier, progress - progress[matches.origins]).sum(axis=1)
    additions = _LEAST_SHARE * gains[:, None] - (_LEAST_SHARE + 1) * gains[matches.parents]
    helps = by_member[:, None] - by_member[matches.parents] - one
    is_missed, is_padding, is_doubted = are_negative(engine, margins, additions, helps)
    doubts = (is_doubted.sum(axis=-1) * matches.has_parent[..., None]).sum(axis=1)
    is_useless, is_short = engine.together(
        lambda: is_any(engine, doubts + (one - is_usable)[:, None], helps[0, :, 0].size + 1),
        lambda: is_any(engine, is_missed.sum(axis=-1) + is_outlier[:, PROBES], margins.shape[-1] + 1),
    )
    is_usable, is_enough = is_any(
        engine, np.stack([(one - own).sum(axis=-1) for own in (is_useless, is_short)]), len(PROBES)
    )
    flaws = _PADDED * is_padding + _EXTENDS_ENOUGH * is_enough[matches.parents]
    standing = _ENOUGH * is_enough + (flaws * matches.has_parent).sum(axis=1)
    standing += _UNUSABLE * (one - is_usable)
    return _best_distinct(engine, matches, gains + _RANK * standing, is_same), is_usable


def _best_distinct(engine: Engine, matches: Matches, scores: Ints, is_same: Ints) -> Ints:
    earlier, later = matches.pairs
    has_earlier_won = engine.at_least_zero(scores[earlier] - scores[later])

    def losses_to(as_earlier: Ints, as_later: Ints) -> Ints:
        """For each set, the sum over those that beat it."""
        sums = zeros(len(scores))
        of_winners, of_losers = engine.together(
            lambda: engine.gate(has_earlier_won, as_earlier), lambda: engine.gate(has_earlier_won, as_later)
        )
        np.add.at(sums, later, of_winners)
        np.add.at(sums, earlier, as_later - of_losers)
        return sums

    most = max(map(len, matches.groups))
    is_repeat = is_any(engine, losses_to(is_same, is_same), most)
    is_first = engine.constant(1) - is_repeat
    places = losses_to(is_first[earlier], is_first[later]) + most * is_repeat
    steps = np.arange(max(matches.quotas) + 1)[:, None]
    is_past = engine.at_least_zero(places - engine.constant(steps), (2 * most).bit_length()).share
    is_at = is_past[:-1] - is_past[1:]
    rows = np.arange(len(scores))
    return np.vstack(
        [
            is_at[:quota] * np.isin(rows, group)
            for group, quota in zip(matches.groups, matches.quotas, strict=True)
        ]
    )
