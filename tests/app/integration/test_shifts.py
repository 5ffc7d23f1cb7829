"""Which changes of a column `refresh` takes for gross."""

import numpy as np
import pytest

from scfe_core.tables.column_encoding import Column
from scfe_joint.data.drift.gross_shifts import column_shift

AMOUNTS = np.random.default_rng(0).lognormal(3, 0.5, 400)
MOSTLY_ZERO = AMOUNTS * (np.arange(400) < 60)
BLANK = np.full(400, np.nan)


@pytest.mark.parametrize(
    ("old", "new", "is_gross"),
    [
        (AMOUNTS, AMOUNTS * 2, True),
        (AMOUNTS, AMOUNTS / 12, True),
        (AMOUNTS, AMOUNTS * 0, True),
        (AMOUNTS, BLANK, True),
        (MOSTLY_ZERO, MOSTLY_ZERO * 100, True),
        (AMOUNTS, AMOUNTS * 1.9, False),
        (AMOUNTS, AMOUNTS + 100, False),
        (AMOUNTS, np.append(AMOUNTS, 1e12), False),
        (BLANK, BLANK, False),
        (1.0 * (AMOUNTS > 50), 1.0 * (AMOUNTS > 30), False),
    ],
)
def test_numbers(old, new, is_gross):
    assert bool(column_shift(Column(name="x", kind="number"), old, new)) == is_gross


def test_categories_have_shifted_only_if_no_label_is_known():
    column, old = Column(name="x", kind="category", categories=("a", "b")), np.tile([0.0, 1.0], 5)
    assert column_shift(column, old, old + 2)
    assert not column_shift(column, old, old + 1)
    assert not column_shift(column, old[:9], old[:9] + 2)  # so few would single someone out
