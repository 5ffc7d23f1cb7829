"""Synthetic rows keep all that the real ones do."""

import numpy as np
import pandas as pd
import pytest

from scfe_alice.training.synthesis.synthesizers import synthesize
from scfe_core.structure.relations.synthetic_repair import repair_rows
from tests.support.structure import CASES, fitted, table_of
from tests.support.tables import load


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_and_blurred_loans_become_possible(seed):
    schema, _, real = fitted(load(CASES / "loans.csv", target="approved").table)
    rng, before = np.random.default_rng(seed), real.to_frame()
    rows = rng.permuted(real.values, axis=0)
    for name in ("salary", "rooms", "months_since_late"):
        rows[:, real.position(name)] *= rng.uniform(0.9, 1.1, len(rows))
    after = schema.synthetic_table(repair_rows(schema, rows)).to_frame()
    assert (after.total_income == after.salary + after.bonus).all()
    assert (after.cards_open <= after.cards_total).all() and (after.job_start <= after.job_end).all()
    homes = ["home_rent", "home_own", "home_mortgage"]
    assert (after[homes].astype(int).sum(axis=1) == 1).all()
    assert np.allclose(after[homes].astype(int).mean(), before[homes].astype(int).mean(), atol=0.08)
    assert (after.salary % 500 == 0).all() and set(after.rooms) <= set(before.rooms)
    assert after.months_since_late.min() == -7
    assert (after.months_since_late < 0).sum() == (before.months_since_late == -7).sum()
    assert after.age.isna().sum() == before.age.isna().sum()


def test_rows_that_are_possible_stay_as_they_are():
    schema, _, real = fitted(load(CASES / "loans.csv", target="approved").table)
    assert np.array_equal(repair_rows(schema, real.values), real.values, equal_nan=True)


def test_a_division_by_zero_takes_another_rows_values():
    a, b = np.random.default_rng(0).integers(0, 9, (2, 200))
    schema = fitted(table_of(a=a, b=b, ratio=(a / np.maximum(b, 1)).round(2)), relations=["ratio = a / b"])[0]
    a, b, ratio = repair_rows(schema, np.column_stack([a, b, a * 0.0])).T
    assert np.allclose(ratio, a / b, atol=0.006)


def test_the_synthesizer_keeps_codes_and_spreads_no_mistyped_cell():
    savings = pd.read_csv(CASES / "one-outlier.csv").savings.to_numpy(copy=True)
    savings[:3] = savings.max() + np.arange(3)  # more than the quantiles hide
    arrears = np.resize(pd.read_csv(CASES / "codes.csv").arrears, len(savings))
    schema, _, real = fitted(table_of(savings=savings, arrears=arrears))
    rng = np.random.default_rng(0)
    rows = synthesize(schema, real.values, 2000, method="chain", epochs=1, device="cpu", rng=rng, tick=print)
    assert rows[:, 0].max() <= savings[savings < 1e6].max()
    assert set(rows[:, 1]) == {-9, 1, 2, 3, 4, 5, 6}
