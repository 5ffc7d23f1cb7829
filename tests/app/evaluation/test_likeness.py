import numpy as np
import pytest
from scipy.stats import f_oneway, spearmanr
from scipy.stats.contingency import association, crosstab

from scfe.evaluation.evaluated_model import JoinedModel
from scfe.evaluation.measures.synthetic_fidelity import (
    associations,
    column_fits,
    correlations,
    detection_auc,
    hellinger,
    rank_gap,
)
from scfe.evaluation.measures.synthetic_utility import usefulness
from scfe_core.tables.column_encoding import Schema, fit_column
from scfe_core.tables.table import Field


def mixed(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    first = rng.normal(size=rows)
    three = np.digitize(first + rng.normal(size=rows), [-0.5, 0.5])
    values = np.column_stack(
        [first, rng.normal(size=rows) / 4 - first, three, three + rng.integers(0, 2, rows)]
    )
    fields = [Field(name=name, kind="number", decimals=3) for name in "xy"]
    fields += [Field(name=name, kind="category", labels=tuple("abcd")) for name in "uv"]
    return Schema(columns=tuple(map(fit_column, fields, values.T))), values


def with_bob_shuffled(subject):
    rows = subject.real.copy()
    rows[:, subject.is_bobs] = np.random.default_rng(0).permutation(rows[:, subject.is_bobs])
    return rows


def test_hellinger_distance():
    assert hellinger(np.array([0.5, 0.5]), np.array([0.5, 0.5])) == 0
    assert hellinger(np.array([1.0, 0.0]), np.array([0.0, 1.0])) == pytest.approx(1)
    assert hellinger(np.array([1.0, 0.0]), np.array([0.25, 0.75])) == pytest.approx(0.5**0.5)


def test_associations_equal_their_textbook_forms():
    schema, values = mixed()
    matrix, (x, y, u, v) = associations(schema, values), values.T
    f = f_oneway(*(x[u == code] for code in range(3))).statistic
    assert matrix[0, 1] == pytest.approx(np.corrcoef(x, y)[0, 1])
    assert matrix[0, 2] == pytest.approx(np.sqrt(2 * f / (2 * f + len(x) - 3)))
    assert matrix[2, 3] == pytest.approx(association(crosstab(u, v).count))
    assert np.diag(matrix) == pytest.approx(1)


def test_constant_and_empty_columns_have_no_association():
    schema, values = mixed()
    values[:, 1], values[:, 2] = np.nan, 1
    assert not associations(schema, values)[1:3].any()


def test_detection_finds_broken_dependence_and_nothing_in_a_true_sample():
    (schema, real), (_, other) = mixed(), mixed(seed=1)
    assert detection_auc(schema, real, other) == pytest.approx(0.5, abs=0.07)
    assert detection_auc(schema, real, np.random.default_rng(0).permuted(other, axis=0)) > 0.85


def test_shuffling_bobs_rows_shows_across_the_parties_only(regression):
    subject = JoinedModel.of(regression)
    sources = {"real": subject.real, "synthetic": with_bob_shuffled(subject)}
    gaps = correlations(subject, sources).gaps["synthetic"]
    assert (gaps["alice"].largest, gaps["bob"].largest) == pytest.approx((0, 0), abs=1e-9)
    assert gaps["across"].largest > 0.5
    assert "income" in gaps["across"].pair
    assert all(fit.hellinger["synthetic"] == 0 for fit in column_fits(subject, sources))
    real, shuffled = (usefulness(subject, rows).held_out["r2"] for rows in sources.values())
    assert real > shuffled + 0.1


def test_lost_missing_values_count_in_the_hellinger_distance(regression):
    subject = JoinedModel.of(regression)
    complete = subject.real[~np.isnan(subject.real).any(axis=1)]
    fits = {fit.name: fit for fit in column_fits(subject, {"real": subject.real, "synthetic": complete})}
    present = len(complete) / len(subject.real)
    assert fits["visits"].hellinger["synthetic"] == pytest.approx(np.sqrt(1 - np.sqrt(present)))
    assert fits["joined"].bins[0].startswith("2020-01")


def test_the_rank_gap_is_spearmans_and_ignores_a_change_of_scale(regression):
    subject = JoinedModel.of(regression)
    income, shuffled = subject.twin.people.position("income"), subject.real.copy()
    shuffled[:, income] = np.random.default_rng(0).permutation(shuffled[:, income])
    before, after = (spearmanr(rows[:, income], rows[:, 0]).statistic for rows in (subject.real, shuffled))
    gap = rank_gap(subject, subject.real, shuffled)
    assert (gap.largest, gap.pair) == (pytest.approx(abs(before - after)), ("age", "income"))
    stretched = subject.real.copy()
    stretched[:, income] **= 5
    assert rank_gap(subject, subject.real, stretched).largest == pytest.approx(0, abs=1e-9)
