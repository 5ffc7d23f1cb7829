"""Keeps a row consistent when some of its values are replaced: the columns that depend on them follow."""

from collections.abc import Sequence

import numpy as np

from scfe_core.structure.relations import Arithmetic, OneHot, Pairing, Tie
from scfe_core.tables.table import are_equal
from scfe_core.type_aliases import Bools, Floats


def follow_given(ties: Sequence[Tie], before: Floats, rows: Floats, is_given: Bools) -> tuple[Floats, Bools]:
    """The rows with their dependent columns updated, and the cells that should have followed but could not.

    `before` holds the rows without the given values, and `is_given` marks those, which never change. Any
    relation with a `derived` column takes part through its `force`, whatever computes that column.
    """
    ties = [tie for tie in ties if not isinstance(tie, Arithmetic) or tie.is_equation]
    rows, is_stuck = rows.copy(), np.zeros(rows.shape, bool)
    for _ in ties:  # a derived column may be a part of another
        start = rows.copy()
        for tie in ties:
            for at in tie.at:
                others = [other for other in tie.at if other != at]
                is_due = ~is_given[:, at] & ~are_equal(before[:, others], rows[:, others]).all(axis=1)
                is_due[is_due] = _is_determined(tie, rows[is_due], at)
                if is_due.any():
                    rows[is_due] = tie.force(rows[is_due], at)
        if are_equal(start, rows).all():
            break
    for tie in ties:
        if not isinstance(tie, Pairing):
            is_broken = tie.holds(before) & ~tie.holds(rows)
            is_stuck[:, tie.at] |= is_broken[:, None] & ~is_given[:, tie.at]
    return rows, is_stuck


def _is_determined(tie: Tie, rows: Floats, at: int) -> Bools:
    """Where the relation leaves no choice about the new value of this column."""
    if at == tie.derived:
        return np.ones(len(rows), bool)
    if isinstance(tie, Pairing):
        (other,) = set(tie.at) - {at}
        partners = [len(tie.partners(at, own)) for own in rows[:, other]]
        return np.asarray(~tie.holds(rows) & np.equal(partners, 1))
    return ~tie.holds(rows) & (isinstance(tie, OneHot) or len(tie.at) == 2)
