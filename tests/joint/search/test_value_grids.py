"""Every step that a party proposes is a person who could exist, and so is every combination of steps."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from scfe_core.config.sections.data_and_columns import ColumnRule
from scfe_core.errors import InputError
from scfe_core.structure.relations.relation_checks import merge_overlapping
from scfe_core.tables.column_encoding import Schema
from scfe_core.tables.table import Table
from scfe_joint.search.candidates.proposed_values import moves
from scfe_joint.search.constraints.column_rules import Rules
from scfe_joint.search.constraints.feasible_set import FeasibleSet, differs
from scfe_joint.search.plausibility.population_statistics import Population
from scfe_joint.search.pool_search import checked_rows
from tests.support.structure import CASES, config_of, fitted, table_of
from tests.support.tables import load

STEPS = 6
EDUCATION = ["school", "bachelor", "master", "doctor"]
LOANS = load(CASES / "loans.csv", target="approved").table


def only(table, name):
    at = table.position(name)
    return type(table)(table.ids, table.fields[at : at + 1], table.values[:, [at]])


def candidates(table, people=12, **keys):
    """Pairs of frames with equal rows: the person, and the person after a random choice of steps."""
    schema, rules, table = fitted(table, **keys)
    rng, before, after = np.random.default_rng(0), [], []
    most = sum(column.width if column.kind == "category" else 2 for column in schema.columns)
    population = Population(schema, table.values, table.values, rules.skipped)
    rules = replace(rules, copies=tuple(merge_overlapping(population.near_copies)))
    for person in table.values[:people]:
        found = moves(population, rules, person, STEPS, 16)
        units = {move.unit for move in found}
        assert len(found) <= most
        assert sum(map(len, units)) == len(set().union(*units))
        rows = np.tile(person, (STEPS * len(found) + 20, 1))
        for at, (unit, steps) in enumerate(found):
            assert steps.shape == (STEPS, len(unit))
            assert differs(steps, person[list(unit)]).any(axis=1).all()
            rows[STEPS * at : STEPS * (at + 1), unit] = steps
        for row in rows[-20:]:
            for at in rng.permutation(len(found))[:5]:
                row[list(found[at].unit)] = found[at].values[rng.integers(STEPS)]
        assert FeasibleSet(schema, rules, person).keeps(rows).all()
        before.append(np.tile(person, (len(rows), 1)))
        after.append(rows)
    return [Table((), table.fields, np.vstack(rows)).to_frame() for rows in (before, after)]


def changes(before, after, name):
    is_changed = (before[name] != after[name]) & before[name].notna()
    assert is_changed.any()
    return before[name][is_changed], after[name][is_changed]


def test_loans_keep_what_their_rows_show():
    before, after = candidates(LOANS)
    assert (after.total_income == after.salary + after.bonus).all()
    assert (after.cards_open <= after.cards_total).all() and (after.job_start <= after.job_end).all()
    assert (after[["home_rent", "home_own", "home_mortgage"]].astype(int).sum(axis=1) == 1).all()
    assert (changes(before, after, "rooms")[1] % 0.5 == 0).all()
    assert (changes(before, after, "salary")[1] % 500 == 0).all()
    assert set(changes(before, after, "region_code")[1]) <= set(LOANS.to_frame().region_code)
    assert after.age[before.age.isna()].isna().all()
    changes(before, after, "home_own")


def test_a_category_with_an_order_can_be_limited_to_going_up_by_one():
    rule = {"order": EDUCATION, "change": "increase", "max_change": 1}
    old, new = changes(*candidates(LOANS, columns={"education": rule}), "education")
    assert set(new.map(EDUCATION.index) - old.map(EDUCATION.index)) == {1}


@pytest.mark.parametrize("keys", [{}, {"relations": ["total = salary + bonus"], "discover": False}])
def test_a_sum_holds_within_a_together_group(keys):
    pay = load(CASES / "pay.csv", target="limit").table
    before, after = candidates(pay, together=[["salary", "bonus", "total"]], **keys)
    assert (after.total == after.salary + after.bonus).all()
    changes(before, after, "total")


def test_a_fixed_total_makes_its_parts_trade():
    before, after = candidates(LOANS, columns={"total_income": {"change": "never"}})
    assert (after.salary + after.bonus == before.total_income).all() and (after.bonus >= 0).all()
    changes(before, after, "salary")


def test_columns_far_from_their_bound_stay_two_changes_and_share_the_room():
    rng = np.random.default_rng(0)
    homes = rng.integers(50, 900, 300)
    table = table_of(homes=homes, people=(homes * rng.uniform(2, 4, 300)).round())
    before, after = candidates(table, relations=["homes <= people"])
    assert (after.homes <= after.people).all()
    assert ((after.homes > before.homes) & (after.people < before.people)).any()


def test_a_code_is_neither_left_nor_reached():
    old, new = changes(*candidates(load(CASES / "codes.csv", target="approved").table, 40), "arrears")
    assert set(old) | set(new) == {1, 2, 3, 4, 5, 6}


def test_a_mistyped_cell_stretches_neither_steps_nor_distances():
    savings = pd.read_csv(CASES / "one-outlier.csv").savings
    table, usual = table_of(savings=savings), savings[savings < savings.max()]
    assert changes(*candidates(table), "savings")[1].between(usual.min(), usual.max()).all()
    assert fitted(table)[0].columns[0].span == pytest.approx(np.ptp(usual))


def test_no_step_lies_in_the_gap_between_two_crowds():
    rng = np.random.default_rng(0)
    table = table_of(
        x=np.where(rng.random(800) < 0.5, rng.uniform(0, 10, 800), rng.uniform(90, 100, 800)).round(1)
    )
    assert not changes(*candidates(table), "x")[1].between(15, 85).any()


@pytest.mark.parametrize(
    ("rule", "holds"),
    [
        ({"step": 250}, lambda old, new: new % 250 == 0),
        ({"max_change": 300}, lambda old, new: abs(new - old) <= 300.001),
        ({"max_change": "10%"}, lambda old, new: abs(new - old) <= 0.100001 * old),
        ({"min": 2000.5, "max": 3000.25}, lambda old, new: new.between(2000.5, 3000.25)),
        ({"change": "decrease"}, lambda old, new: new < old),
        ({"allowed": [1000, 4321]}, lambda old, new: new.isin([1000, 4321])),
    ],
)
def test_a_rule_on_a_number_holds(rule, holds):
    table = only(LOANS, "debts")
    assert not holds(*changes(*candidates(table), "debts")).all()
    assert holds(*changes(*candidates(table, columns={"debts": rule}), "debts")).all()


def test_steps_go_from_near_to_far_and_reach_the_limit():
    schema, rules, table = fitted(only(LOANS, "debts"), columns={"debts": {"max_change": "50%"}})
    up, down = (
        move.values[:, 0]
        for move in moves(
            Population(schema, table.values, table.values), rules, np.array([4000.0]), STEPS, 16
        )
    )
    assert (np.diff(up) > 0).all() and (np.diff(down) < 0).all()
    assert (up[-1], down[-1]) == (6000, 2000)


@pytest.mark.parametrize("seed", range(6))
def test_random_rules_on_chained_relations_hold_in_every_combination(seed):
    rng = np.random.default_rng(seed)
    a, b, c = rng.integers(1, 60, (3, 300))
    internet = rng.choice(["none", "dsl", "fibre"], 300)
    backup = np.where(internet == "none", "no internet", rng.choice(["yes", "no"], 300))
    table = table_of(
        a=a, b=b, c=c, total=a + b, ratio=((a + b) / c).round(3), cap=a + rng.integers(0, 9, 300),
        x=rng.normal(size=300).round(2), y=rng.integers(0, 9, 300), internet=internet, backup=backup,
    )  # fmt: skip
    directions = ["any", "any", "any", "never", "increase", "decrease"]
    before, after = candidates(
        table,
        people=6,
        relations=["ratio = total / c", "total = a + b", "cap >= a", "internet ~ backup"],
        together=[["x", "y"], rng.choice(table.names, 2, replace=False).tolist()],
        columns={name: {"change": str(rng.choice(directions))} for name in table.names[:8]},
    )
    assert (after.total == after.a + after.b).all() and (after.a <= after.cap).all()
    assert np.allclose(after.ratio, after.total / after.c, atol=0.0011)
    assert ((after.internet == "none") == (after.backup == "no internet")).all()
    assert not after.equals(before)


def test_a_dirty_row_is_mended_only_where_it_changes():
    schema, rules, table = fitted(load(CASES / "pay.csv", target="limit").table)
    person = table.values[0] + [0, 0, 7, 0]
    rows = person + np.array([[0, 0, 0, 100], [1000, 0, 1000, 0], [1000, 0, 993, 0]])
    assert FeasibleSet(schema, rules, person).keeps(rows).tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("keys", "valid"),
    [
        ({}, [0, 1, 2, 3]),
        ({"relations": ["a <= b"]}, [0, 1, 2]),
        ({"columns": {"a": {"codes": [-9]}}}, [0, 1, 3]),
        ({"columns": {"a": {"step": 2}}}, [0, 3]),
        ({"columns": {"a": {"max_change": "50%"}}}, [0, 1]),
        ({"columns": {"size": {"order": ["s", "m", "l"], "change": "increase"}}}, [0, 2, 3]),
    ],
)
def test_the_pool_of_a_model_without_structure_heeds_the_config(keys, valid):
    table = table_of(a=[4, 5, -9, 20] * 5, b=[9] * 20, size=["m", "s", "l", "m"] * 5)
    rules = Rules.of(config_of(**keys), table)
    is_valid = checked_rows(Schema.fit(table), rules, table.values[0], table.values[:4])[1]
    assert np.flatnonzero(is_valid).tolist() == valid


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"relations": ["salary <= spending"]}, "`spending`, which is not among this party's columns"),
        ({"relations": ["salary = 2 * education"]}, "`education`, which is a category"),
        ({"columns": {"education": {"change": "increase"}}}, "without an `order`"),
        ({"columns": {"education": {"order": ["school", "college"]}}}, "`college` is in the order of"),
        ({"columns": {"education": {"order": EDUCATION, "max_change": "5%"}}}, "no percentage"),
        ({"columns": {"education": {"step": 1}}}, "no min, max or step"),
        ({"columns": {"salary": {"order": [1, 2]}}}, "no category"),
        ({"columns": {"salary": {"step": 0.5}}}, "finer than"),
        ({"columns": {"salary": {"codes": ["none"]}}}, "not a number"),
    ],
)
def test_a_rule_that_cannot_apply_is_refused_with_its_cause(keys, cause):
    with pytest.raises(InputError, match=cause):
        Rules.of(config_of(**keys), LOANS, is_strict=True)


def test_a_request_uses_the_order_of_the_config_and_cannot_turn_it_round():
    config, at = config_of(columns={"education": {"order": EDUCATION}}), LOANS.position("education")
    assert not Rules.of(config, LOANS, {"education": ColumnRule(change="increase")}).limits[at].may_fall
    with pytest.raises(InputError, match="cannot replace"):
        Rules.of(config, LOANS, {"education": ColumnRule(order=EDUCATION[::-1])})


def test_a_column_too_thin_for_synthetic_rows_proposes_nobodys_value():
    bonus = np.append([5120.4, 1843.27, 2977.1, 3310.55, 4007.02, 6118.9, 7221.33], np.full(493, np.nan))
    schema, rules, table = fitted(table_of(bonus=bonus))
    assert (
        moves(Population(schema, np.full((500, 1), np.nan), table.values), rules, table.values[0], STEPS, 16)
        == []
    )


def test_a_pairing_proposes_no_number_that_few_people_hold():
    plans, fees = np.repeat([*"abcd"], 50), np.repeat([10.0, 12.0, 20.0, 50.0], 50)
    fees[[100, 150]] = 13.37, 41.17
    _, new = changes(*candidates(table_of(plan=plans, fee=fees), relations=["plan ~ fee"]), "fee")
    assert set(new) == {12, 20, 50}


def test_a_lone_pairing_moves_both_columns_where_one_cannot_go_alone():
    status = np.repeat(["married", "single", "widowed"], 100)
    role = np.where(status == "married", "spouse", np.tile(["alone", "parent"], 150))
    table = table_of(status=status[::-1], role=role[::-1])
    _, after = candidates(table, people=1, relations=["status ~ role"])
    assert set(after.role[after.status == "married"]) == {"spouse"}


def test_a_label_that_comes_with_a_number_is_reached_in_its_turn():
    table = table_of(degree=np.repeat(EDUCATION, 50), years=np.repeat([10, 13, 15, 19], 50))
    schema, rules, table = fitted(table, relations=["degree ~ years"], columns={"years": {"max_change": 9}})
    (move,) = moves(Population(schema, table.values, table.values), rules, table.values[0], STEPS, 16)
    assert move.values[:, 1].tolist() == [13, 13, 15, 15, 19, 19]


def test_without_max_change_a_step_is_plausible_and_with_it_the_owner_decides():
    rng = np.random.default_rng(0)
    table = table_of(
        income=rng.lognormal(11, 0.6, 2000).round(-2), loans=rng.poisson(rng.gamma(1.5, 4, 2000))
    )
    before, after = candidates(table, 40)
    old, new = changes(before, after, "income")
    assert (new <= np.maximum(old * 4 / 3, old + 10_000)).all() and (new / old).max() > 1.25
    old, new = changes(before, after, "loans")
    assert (new - old <= np.maximum(old / 3, 2)).all() and (new == old - 1).any()
    old, new = changes(*candidates(table, 40, columns={"income": {"max_change": "300%"}}), "income")
    assert (new / old).max() > 3


def test_a_value_in_its_normal_range_is_not_pushed_further_unless_the_owner_sets_a_bound():
    table = table_of(pressure=np.random.default_rng(0).normal(128, 18, 2000).round())
    old, new = changes(*candidates(table, 40, columns={"pressure": {"change": "decrease"}}), "pressure")
    assert old.min() >= 126 and 118 <= new.min() < 122  # half a spread past the median
    bounded = {"pressure": {"change": "decrease", "min": 100}}
    assert changes(*candidates(table, 40, columns=bounded), "pressure")[0].min() < 120


def test_a_narrow_number_with_few_values_may_leave_its_median():
    table = table_of(term=np.where(np.arange(2000) % 7, 36.0, 60.0))
    old, new = changes(*candidates(table, columns={"term": {"change": "increase"}}), "term")
    assert set(zip(old, new, strict=True)) == {(36, 60)}


def test_an_amount_may_pass_the_median_but_is_left_alone_near_the_end_of_its_range():
    table = table_of(miles=1 + np.random.default_rng(0).exponential(12, 2000).round())
    old, _ = changes(*candidates(table, 80, columns={"miles": {"change": "decrease"}}), "miles")
    assert 6 <= old.min() < np.median(table.values)


def test_near_copies_that_leave_their_other_columns_behind_are_outliers():
    rng = np.random.default_rng(0)
    size = rng.normal(500, 100, 2000)
    noises = {"homes": 8, "beds": 8, "people": 35}
    schema, _, table = fitted(
        table_of(**{k: (size + rng.normal(0, n, 2000)).round() for k, n in noises.items()})
    )
    population = Population(schema, table.values, table.values)
    assert population.near_copies == [(0, 1)]
    rows = schema.encode(np.array([[500.0, 500, 500], [460, 460, 500], [400, 400, 500], [460, 500, 500]]))
    together, alone = (population.regressions.outlier_test(own, frozenset()) for own in (((0, 1),), ()))
    assert together.fails(rows[0], rows[:3]).tolist() == [False, False, True]
    assert alone.fails(rows[0], rows[3:]).all()


def test_an_ordered_category_moves_by_one_place():
    old, new = changes(*candidates(LOANS, columns={"education": {"order": EDUCATION}}), "education")
    assert set(new.map(EDUCATION.index) - old.map(EDUCATION.index)) == {-1, 1}


def test_no_step_reaches_a_value_that_few_rows_have():
    table = table_of(
        arrears=np.repeat([1, 0, 1], [1, 2974, 25]), plan=np.repeat(["a", "b", "c"], [2000, 974, 26])
    )
    before, after = candidates(table, 3)
    assert set(changes(before, after, "arrears")[1]) == {0}
    assert set(changes(before, after, "plan")[1]) == {"b"}


def test_a_gap_that_every_row_keeps_holds_in_every_combination():
    rng = np.random.default_rng(0)
    low = rng.normal(80, 11, 1200).round()
    table = table_of(systolic=low + 14 + rng.gamma(6, 6, 1200).round(), diastolic=low)
    loose = {"columns": {name: {"max_change": 60} for name in table.names}}
    least = (table.values[:, 0] - low).min()
    _, after = candidates(table, 30, **loose)
    assert least <= (after.systolic - after.diastolic).min() < least + 10
    _, after = candidates(table, 30, discover=False, **loose)
    assert (after.systolic < after.diastolic).any()


def test_no_job_lasts_zero_days():
    _, after = candidates(LOANS, 30, columns={"job_end": {"max_change": 400}})
    assert (after.job_end > after.job_start).all()


def test_near_copies_move_together():
    before, after = candidates(load(CASES / "twins.csv", target="y").table)
    uses = [name for name in after if name.startswith("use")]
    shifts = (after[uses].astype(float) - before[uses].astype(float))[(after.use1 - before.use1).abs() > 5]
    assert len(shifts) > 50 and (np.sign(shifts).nunique(axis=1) == 1).mean() > 0.9


def test_columns_that_only_share_a_filler_are_no_copies():
    rng = np.random.default_rng(0)
    is_asked = rng.random(1000) < 0.1
    schema, _, table = fitted(
        table_of(a=is_asked * rng.integers(1, 9, 1000), b=is_asked * rng.integers(1, 9, 1000))
    )
    assert Population(schema, table.values, table.values).facts == []
