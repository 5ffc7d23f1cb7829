"""Keeps a row consistent when some of its values are replaced: the columns that depend on them follow."""

from collections.abc import Sequence

import numpy as np

from scfe_core.structure.relations.relation_checks import Arithmetic, BoundRelation, OneHot, Pairing
from scfe_core.tables.table import are_equal
from scfe_core.type_aliases import Bools, Floats


def recompute_derived(relations: Sequence[BoundRelation], rows: Floats) -> Floats:
    """The rows with each derived column computed from its parts. A division by zero leaves the old value."""
    equations = [(own, own.derived) for own in relations if own.derived is not None]
    for _ in equations:  # a derived column may be a part of another
        before = rows
        for relation, derived in equations:
            forced = relation.force(rows, derived)
            rows = np.where(relation.is_known(rows)[:, None] & ~np.isnan(forced), forced, rows)
        if are_equal(before, rows).all():
            break
    return rows


def update_dependents(
    relations: Sequence[BoundRelation], before: Floats, rows: Floats, is_given: Bools
) -> tuple[Floats, Bools]:
    """The rows with their dependent columns updated, and the cells that should have followed but could not.

    `before` holds the rows without the given values, and `is_given` marks those, which never change. Any
    relation with a `derived` column takes part through its `force`, whatever computes that column.
    """
    relations = [own for own in relations if own.is_equation or not isinstance(own, Arithmetic)]
    rows, is_stuck = rows.copy(), np.zeros(rows.shape, bool)
    for _ in relations:  # a derived column may be a part of another
        start = rows.copy()
        for relation in relations:
            for at in relation.at:
                others = [other for other in relation.at if other != at]
                is_due = ~is_given[:, at] & ~are_equal(before[:, others], rows[:, others]).all(axis=1)
                is_due[is_due] = _is_determined(relation, rows[is_due], at)
                if is_due.any():
                    rows[is_due] = relation.force(rows[is_due], at)
        if are_equal(start, rows).all():
            break
    for relation in relations:
        if not isinstance(relation, Pairing):
            is_broken = relation.holds(before) & ~relation.holds(rows)
            is_stuck[:, relation.at] |= is_broken[:, None] & ~is_given[:, relation.at]
    return rows, is_stuck


def _is_determined(relation: BoundRelation, rows: Floats, at: int) -> Bools:
    """Where the relation leaves no choice about the new value of this column."""
    if at == relation.derived:
        return np.ones(len(rows), bool)
    if isinstance(relation, Pairing):
        (other,) = set(relation.at) - {at}
        partners = [len(relation.partners(at, own)) for own in rows[:, other]]
        return np.asarray(~relation.holds(rows) & np.equal(partners, 1))
    return ~relation.holds(rows) & (isinstance(relation, OneHot) or len(relation.at) == 2)
