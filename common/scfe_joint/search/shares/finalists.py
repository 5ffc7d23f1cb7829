"""Picks the best combinations of changes, and tries each again with each of its changes undone."""

from typing import NamedTuple

import numpy as np

from scfe_core.type_aliases import Ints
from scfe_joint.goal.shares.goal_inequalities import MET, SURE, GoalDistance, is_any
from scfe_joint.model.shares.candidate_scorer_interface import PartialScores
from scfe_joint.search.shares.candidate_layout import LOSS_BITS
from scfe_mpc.engine_interface import Engine
from scfe_mpc.ranking.oblivious_top_k import OnShares, gathered, precedes

KEY_BITS = LOSS_BITS + 4


class Finalists(NamedTuple):
    """In no order. A place that no combination took has a fault."""

    keys: Ints
    faults: Ints
    is_sure: Ints
    is_central: Ints
    is_last_resort: Ints
    """One at the best of all, if it meets the goal or at least comes nearer to it."""
    changes: Ints
    words: Ints
    """Both are by changeable column: Alice's, then Bob's."""
    logits: Ints
    """By (finalist, variant). The first variant is whole, and each other has one change undone."""
    is_undone: Ints
    """Which of the other variants exist."""
    person: Ints
    """Where the search starts: the person with their knock-outs cleared."""
    present: Ints
    """The person as they are."""
    start_faults: Ints
    """Three counts: of the parties that knock the person out, of those that cannot clear that, and of the
    reasons why the start is not sure."""
    start_words: Ints


def best_avoiding(engine: Engine, is_before: Ints, changes: Ints) -> Ints:
    """Ones at the best candidate, and for each column at the best that leaves it alone.

    `is_before` is from `precedes`, and `changes` has a row for each candidate.
    """
    one, count = engine.constant(1), len(changes)
    changes = np.pad(changes, [(0, 0), (0, 1)])  # every candidate leaves this last column alone
    is_beaten = is_any(engine, engine.pick(one - changes.T, is_before).T + changes, count + 1)
    return is_any(engine, (one - is_beaten).sum(axis=1), changes.shape[1])


def select_finalists(engine: Engine, keys: Ints, changes: Ints, count: int) -> tuple[Ints, Ints]:
    """A row for each of `count` places, with a one at its combination, and a one at the best of all.

    The best combination that avoids each column is among them. The others are the best of the rest.
    """
    arithmetic, one = OnShares(engine, KEY_BITS), engine.constant(1)
    is_before = precedes(arithmetic, keys)
    is_needed, places = best_avoiding(engine, is_before, changes), is_before.sum(axis=0)
    room = engine.constant(count) - is_needed.sum(keepdims=True) - places + len(keys) * is_needed
    is_kept, is_later = arithmetic.at_least_zero(np.stack([room, places - one]), (2 * len(keys)).bit_length())
    return gathered(arithmetic, is_kept, count), one - is_later


class Variants(NamedTuple):
    """One party's partial scores and values of each finalist."""

    parts: Ints
    is_undone: Ints
    words: Ints


def score_variants(model: PartialScores, hers: Variants, his: Variants) -> tuple[Ints, Ints]:
    """Each finalist's logits, whole and with each change undone, and which of those changes exist."""
    her_count, his_count = hers.parts.shape[1], his.parts.shape[1]
    first = np.pad(np.arange(her_count), (0, his_count - 1))
    second = np.pad(np.arange(1, his_count), (her_count, 0))
    return model.join(hers.parts, his.parts, first, second), np.hstack([hers.is_undone, his.is_undone])


def idle_changes(
    engine: Engine, distance: GoalDistance, logits: Ints, is_sure: Ints, is_undone: Ints
) -> Ints:
    """Counts the changes without which a finalist does as well. In a sure finalist it also counts those on
    whose help the members disagree, which is how a column of noise looks."""
    one, members = engine.constant(1), logits.shape[-2]
    doubters, misses = engine.together(
        lambda: distance.doubters(logits[:, :1] - logits[:, 1:]), lambda: distance.misses(logits[:, 1:])
    )
    is_unsure, is_unmet, is_doubted = is_any(
        engine, np.stack([misses[..., SURE], misses[..., MET], doubters]), members * 20
    )
    if_sure, if_not = one - is_unsure + is_doubted, one - is_unmet
    is_idle = if_not + engine.keep(is_sure[:, None], if_sure - if_not)
    return np.asarray(engine.keep(is_undone, is_idle).sum(axis=1))
