"""The search's last stage: it checks the finalists in the units that are shown, and keeps those that pass."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from scfe_core.limits import MAX_CLASSES, MAX_COLUMNS, MAX_K
from scfe_core.type_aliases import Ints
from scfe_joint.goal.shares.goal_inequalities import EncodedGoal, blank_goal, is_any
from scfe_joint.search.shares.candidate_layout import LARGEST_SET
from scfe_joint.search.shares.finalists import KEY_BITS, Finalists, best_avoiding
from scfe_mpc.computation_task import Task
from scfe_mpc.engine_interface import Engine
from scfe_mpc.fixed_point import zeros
from scfe_mpc.ranking.oblivious_top_k import OnShares, precedes

_LEAST_SHARE, _LEAST_SHARE_OF_CHANCE = 10, 18
"""Undoing a change must lose a tenth of the gain. A probability levels off, which hides part of what the last
change adds, so there a twentieth will do, and a little for rounding."""
_MOST_FAULTS = 127
_INDEX_BITS = (2 * MAX_K).bit_length()
OPTION_KEY_BITS = KEY_BITS + 2 + _INDEX_BITS


class Options(NamedTuple):
    """A row for each finalist, in no order. No two keys are equal, and those that exist have the least."""

    exists: Ints
    is_sure: Ints
    keys: Ints
    outputs: Ints
    words: Ints


class FinalistCheck(Task):
    finalists: int = Field(ge=1, le=2 * MAX_K)
    undone: int = Field(ge=1, le=2 * LARGEST_SET)
    classes: int = Field(ge=0, le=MAX_CLASSES)
    columns: int = Field(ge=1, le=2 * MAX_COLUMNS)

    def deal(self, engine: Engine) -> None:
        count, each = self.finalists, zeros(self.finalists)
        nothing = zeros(count, 1 + self.undone, self.classes or 1)
        values, is_undone = zeros(count, self.columns), zeros(count, self.undone)
        finalists = Finalists(
            each,
            each,
            each,
            each,
            each,
            values,
            values,
            nothing,
            is_undone,
            nothing[0, 0],
            nothing[0, 0],
            zeros(3),
            values[0],
        )
        self.run(engine, finalists, blank_goal(self.classes))

    def run(self, engine: Engine, finalists: Finalists, goal: EncodedGoal) -> tuple[Options, Ints]:
        """The finalists hold outputs in place of logits. Also returns whether the person meets the goal as
        they are. They then get no option, after the same steps as anyone else.

        The best option comes first, then the best that avoids each of its columns, and then the others. Only
        those of the first two kinds may be unsure, and they must be central if any option is. Where none
        passes, the last resort is the only option.
        """
        engine.announce(self)
        one, whole = engine.constant(1), finalists.logits[:, 0]
        margins = (
            engine.matmul(np.vstack([whole, finalists.person]), goal.margins.slopes) + goal.margins.offsets
        )
        shares_of_gain = engine.multiply(
            finalists.is_undone, self._past_least_share(engine, finalists, goal.shown)
        )
        margins = np.hstack([margins, np.pad(shares_of_gain, [(0, 1), (0, 0)])])
        faults, own = np.split((one - engine.at_least_zero(margins).share).sum(axis=1), [-1])
        faults += finalists.faults
        checked = [faults, *(faults + one - flag for flag in (finalists.is_sure, finalists.is_central)), own]
        flags = is_any(engine, np.concatenate(checked), _MOST_FAULTS)
        (is_valid, is_sure, is_central), is_unmet = one - flags[:-1].reshape(3, -1), flags[-1:]
        has_any, has_central = is_any(
            engine, np.stack([is_valid, is_central]).sum(1, keepdims=True), len(whole)
        )
        is_fit = is_valid + engine.keep(has_central, is_central - is_valid)
        is_before = precedes(OnShares(engine, KEY_BITS + 1), finalists.keys + ((one - is_fit) << KEY_BITS))
        is_needed = engine.keep(is_fit, best_avoiding(engine, is_before, finalists.changes))
        is_unsure = engine.keep(is_needed, one - is_sure) + engine.keep(
            one - has_any, finalists.is_last_resort
        )
        exists = engine.keep(is_unmet, is_sure + is_unsure)
        keys = finalists.keys + ((2 * (one - exists) + one - is_needed) << KEY_BITS)
        keys = (keys << _INDEX_BITS) + engine.constant(np.arange(self.finalists))
        return _with_start(
            engine, Options(exists, is_sure, keys, whole, finalists.words), finalists, is_unmet
        )

    def _past_least_share(self, engine: Engine, finalists: Finalists, shown: Ints) -> Ints:
        """Not negative where undoing a change loses enough. A probability is a class's output over the
        sum of all, and multiplying out the three sums saves dividing."""
        outputs = np.vstack([finalists.logits.reshape(-1, len(shown)), finalists.person])
        values = engine.matmul(outputs, shown[:, None])[:, 0]
        sums = outputs.sum(axis=1) if self.classes else engine.constant(np.ones(len(outputs)))

        def roles(flat: Ints) -> Ints:
            """The finalist's, the variant's and the person's, for every variant."""
            each = flat[:-1].reshape(self.finalists, -1)
            return np.stack(np.broadcast_arrays(each[:, :1], each[:, 1:], flat[-1]))

        others = engine.multiply(roles(sums)[[1, 2, 0]], roles(sums)[[2, 0, 1]])
        whole, undone, person = engine.multiply(roles(values), others)
        share = _LEAST_SHARE_OF_CHANCE if self.classes else _LEAST_SHARE
        return np.asarray(share * (whole - undone) - (whole - person))


def _with_start(
    engine: Engine, options: Options, finalists: Finalists, is_unmet: Ints
) -> tuple[Options, Ints]:
    """Where clearing the knock-outs is enough, or nothing else helps, that is the only option. It takes the
    first row. Also returns whether the person meets the goal and fails no rule. `is_unmet` is about the
    search's start, and no other option exists unless it is one."""
    one, others = engine.constant(1), options.exists.sum(keepdims=True)
    is_failing, is_stuck, is_unsure = is_any(engine, finalists.start_faults, 255)[:, None]
    faults = np.concatenate([others + one - is_failing + is_stuck, is_unmet + is_failing])
    is_given, is_met = (one - is_any(engine, faults, len(options.exists) + 2))[:, None]
    rows = np.column_stack(options)
    start = np.concatenate(
        [one, one - is_unsure, zeros(1), finalists.person, finalists.start_words], axis=None
    )
    rows[0] += engine.keep(is_given, start - rows[0])
    outputs, words = np.hsplit(rows[:, 3:], [len(finalists.person)])
    return Options(rows[:, 0], rows[:, 1], rows[:, 2], outputs, words), is_met
