from dataclasses import dataclass
from itertools import product

import numpy as np
import pytest

from scfe_sites.data.bins import Bins
from scfe_sites.data.schema import PublicSchema
from scfe_sites.explanations import rule_search, trepan
from scfe_sites.explanations.glocalx import merge_pair
from scfe_sites.explanations.rule_search import MAX_CONDITIONS, global_rules
from scfe_sites.explanations.rules import (
    LabelledRows,
    Rule,
    RuleList,
    bits_of,
    conditions,
    covers,
    hull,
    without,
)
from scfe_sites.training.differential_privacy.noisy_histograms import count_rows, synthetic_rows
from tests.support.sites import SCHEMA, rows

BINS = Bins.of(SCHEMA)
VALUES = rows(3000, seed=1).values
PLACES = BINS.place(VALUES)
AGE, INCOME, PLAN, JOINED = range(4)


def span(first, last):
    return bits_of(range(first, last + 1))


@dataclass
class Oracle:
    predict: object
    schema: PublicSchema = SCHEMA


@pytest.mark.parametrize(
    ("premise", "text", "truth"),
    [
        ({AGE: span(0, 4)}, "age <= 30", VALUES[:, AGE] <= 30),
        ({AGE: span(5, 9)}, "30 < age <= 45", (VALUES[:, AGE] > 30) & (VALUES[:, AGE] <= 45)),
        ({INCOME: span(13, 24)}, "income > 60", VALUES[:, INCOME] > 60),
        ({INCOME: span(13, 25)}, "(income > 60 or income is blank)", ~(VALUES[:, INCOME] <= 60)),
        ({INCOME: span(0, 24)}, "income is not blank", VALUES[:, INCOME] >= 0),
        ({PLAN: 0b0011}, "plan is {basic, plus}", VALUES[:, PLAN] < 2),
        ({PLAN: 0b1011}, "plan is not pro", VALUES[:, PLAN] != 2),
        ({JOINED: span(0, 12)}, "joined <= 2021-12-31", VALUES[:, JOINED] <= 18992),
    ],
)
def test_a_rule_prints_what_it_does_in_the_columns_own_units(premise, text, truth):
    assert conditions(premise, BINS) == [text]
    assert (covers(premise, PLACES) == truth).all()


def test_values_drawn_from_a_bin_fall_in_it():
    assert (BINS.place(BINS.draw(PLACES, np.random.default_rng(0))) == PLACES).all()


@pytest.mark.parametrize("m", [1, 2, 3])
def test_an_m_of_n_test_equals_its_conjunctions_and_opposes_its_negation(m):
    test = trepan.Test(m, ((AGE, span(0, 9)), (INCOME, span(13, 24)), (PLAN, 0b100)))
    holds = test.holds(PLACES)
    assert (np.any([covers(premise, PLACES) for premise in test.premises()], axis=0) == holds).all()
    assert (test.negation(BINS).holds(PLACES) == ~holds).all()


def test_trepan_finds_a_two_of_three_concept_in_one_split():
    def two_of_three(values):
        met = [values[:, AGE] > 54, values[:, INCOME] > 60, values[:, PLAN] == 2]
        return (np.sum(met, axis=0) >= 2).astype(np.int64)

    leaves = trepan.grow_tree(Oracle(two_of_three), VALUES[:200], np.random.default_rng(0))
    assert [(leaf.path[0].m, len(leaf.path[0].conditions), len(leaf.path)) for leaf in leaves] == [
        (2, 3, 1)
    ] * 2
    assert all(len(leaf.places) == 1000 and leaf.path[0].holds(leaf.places).all() for leaf in leaves)
    assert RuleList.measured(trepan.tree_rules(leaves), 0, PLACES, two_of_three(VALUES)).fidelity == 1


def test_a_model_with_one_answer_gets_no_rules():
    rng, constant = np.random.default_rng(0), Oracle(lambda values: np.ones(len(values), np.int64))
    theory = trepan.tree_rules(trepan.grow_tree(constant, VALUES, rng))
    merged = global_rules([theory, theory], constant, VALUES, people=3000, max_rules=20, rng=rng)
    assert (merged.rules, merged.default, merged.fidelity, merged.coverage) == ((), 1, 1, 0)


def test_the_hull_holds_both_rules_and_a_cut_loses_just_the_overlap():
    premises = [
        {AGE: span(2, 6), PLAN: 0b001},
        {AGE: span(10, 14), PLAN: 0b100, JOINED: span(0, 9)},
        {AGE: span(5, 11)},
    ]
    assert hull(premises[0], premises[1], BINS) == {AGE: span(2, 14), PLAN: 0b101}
    for one, other in product(premises, repeat=2):
        rest = sum(covers(part, PLACES) for part in without(one, other, BINS)) > 0
        assert (rest == covers(one, PLACES) & ~covers(other, PLACES)).all()


def test_merging_joins_rules_that_agree_and_cuts_the_less_faithful_of_a_conflict():
    labelled = LabelledRows(PLACES, (PLACES[:, AGE] >= 12).astype(np.int64))
    one = [Rule(premise={AGE: span(12, 20)}, label=1)]
    other = [Rule(premise={AGE: span(16, 24)}, label=1), Rule(premise={AGE: span(0, 14)}, label=0)]
    assert merge_pair(one, other, BINS, labelled) == [
        Rule(premise={AGE: span(12, 24)}, label=1),
        Rule(premise={AGE: span(0, 11)}, label=0),
    ]


@pytest.mark.parametrize("max_rules", [3, 20])
def test_merged_rules_imitate_the_model_on_new_rows(model, max_rules):
    rng, sites = np.random.default_rng(0), [rows(400, seed).values for seed in (2, 3, 4)]
    theories = [trepan.tree_rules(trepan.grow_tree(model, values, rng)) for values in sites]
    synthetic = synthetic_rows(model, sum(count_rows(model, values, None) for values in sites), 5000, rng)
    merged = global_rules(theories, model, synthetic, people=1200, max_rules=max_rules, rng=rng)
    measured = RuleList.measured(merged.rules, merged.default, PLACES, model.predict(VALUES))
    assert len(merged.rules) <= max_rules
    assert all(len(rule.premise) <= MAX_CONDITIONS for rule in merged.rules)
    assert measured.majority < 0.6
    assert measured.fidelity > (0.92 if max_rules == 20 else 0.82)


@pytest.mark.parametrize("has_own_tree", [False, True])
def test_the_list_mends_the_wrong_thresholds_and_needless_conditions_of_the_sites(has_own_tree, monkeypatch):
    def truth(values):
        return ((values[:, AGE] > 54) & (values[:, PLAN] != 2)).astype(np.int64)

    theory = [Rule(premise={AGE: span(16, 24), JOINED: span(0, 20)}, label=1)]
    if has_own_tree:
        theory = []
    else:
        monkeypatch.setattr(rule_search, "tree_rules", lambda leaves: [])
    found = global_rules(
        [theory, theory], Oracle(truth), VALUES, people=3000, max_rules=1, rng=np.random.default_rng(0)
    )
    assert found.fidelity == 1
    assert [conditions(rule.premise, BINS) for rule in found.rules] == [["age > 54", "plan is not pro"]]


def test_synthetic_rows_keep_the_share_of_an_answer_that_independent_columns_seldom_give():
    class Diagonal(Oracle):
        def probabilities(self, values):
            return np.eye(2)[self.predict(values)]

    model = Diagonal(lambda values: (np.abs(values[:, AGE] - values[:, INCOME]) < 3).astype(np.int64))
    values = VALUES.copy()
    values[:1500, INCOME] = values[:1500, AGE]
    synthetic = synthetic_rows(model, count_rows(model, values, None), 2000, np.random.default_rng(0))
    assert model.predict(synthetic).mean() == pytest.approx(model.predict(values).mean(), abs=0.04)
    assert len(np.unique(np.nan_to_num(synthetic), axis=0)) > 1600


def test_synthetic_rows_do_not_copy_the_noise_of_the_histograms(model):
    exact, rng = count_rows(model, VALUES, None), np.random.default_rng(0)
    real = np.bincount(PLACES[:, JOINED]) / len(PLACES)

    def distance():
        synthetic = synthetic_rows(model, exact + rng.normal(0, 60, exact.shape), 3000, rng)
        return np.abs(np.bincount(BINS.place(synthetic)[:, JOINED], minlength=len(real)) / 3000 - real).sum()

    assert np.mean([distance() for _ in range(8)]) < 0.43  # 0.50 if the counts are taken as they are


def test_histograms_of_mere_noise_still_give_rows(model):
    synthetic = synthetic_rows(model, count_rows(model, VALUES[:30], 500), 200, np.random.default_rng(0))
    assert synthetic.shape == (200, 4)
    assert ((synthetic[:, AGE] >= 18) & (synthetic[:, AGE] <= 90)).all()
