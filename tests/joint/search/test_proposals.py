"""One party's candidates keep its constraints, and hold only values that its columns could."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from scfe_core.config.sections.data_and_columns import ColumnRule, Discover
from scfe_core.config.sections.study_and_policy import Loss
from scfe_core.errors import InputError
from scfe_core.tables.column_encoding import Schema
from scfe_core.tables.table import Field, Table
from scfe_joint.search.candidates.change_costs import losses
from scfe_joint.search.candidates.proposed_values import moves
from scfe_joint.search.constraints.column_rules import Rules
from scfe_joint.search.plausibility.population_statistics import Population
from scfe_joint.search.pool_search import checked_rows

FIELDS = (
    Field(name="age", kind="integer"),
    Field(name="pay", kind="number", decimals=1),
    Field(name="plan", kind="category", labels=("basic", "plus", "pro", "rare")),
    Field(name="day", kind="date"),
)
_rng = np.random.default_rng(0)
VALUES = np.column_stack(
    [
        _rng.integers(20, 80, 300),
        _rng.normal(50, 10, 300).round(1),
        _rng.integers(0, 3, 300),
        _rng.integers(0, 99, 300),
    ]
)
VALUES[:2, 2], VALUES[2:30, 1] = 3, np.nan
TABLE = Table((), FIELDS, VALUES)
PERSON = np.array([40, 50.25, 0, 50])


def rules_of(columns=None, together=(), extra=None):
    parsed, extra = (
        {name: ColumnRule(**rule) for name, rule in (own or {}).items()} for own in (columns, extra)
    )
    return Rules.of(
        SimpleNamespace(columns=parsed, together=together, relations=(), knock_outs=(), discover=Discover()),
        TABLE,
        extra,
        is_strict=True,
    )


def valid_rows(kind, person=PERSON, **rules):
    schema, rules = Schema.fit(TABLE), rules_of(**rules)
    if kind == "pool":
        declared = [replace(limit, status="declared") for limit in rules.limits]  # the age and the date too
        rows, is_valid = checked_rows(schema, replace(rules, limits=tuple(declared)), person, VALUES)
        assert is_valid.any()
        return rows[is_valid]
    found = moves(Population(schema, VALUES, VALUES), rules, person, 16, 16)
    rows = np.tile(person, (len(found), 16, 1))
    for own, move in zip(rows, found, strict=True):
        own[:, move.unit] = move.values
    return np.concatenate(rows)


@pytest.mark.parametrize("kind", ["sparse", "pool"])
@pytest.mark.parametrize(
    ("name", "rule", "holds"),
    [
        ("age", {"change": "never"}, lambda v: v == 40),
        ("age", {"change": "increase"}, lambda v: v >= 40),
        ("pay", {"change": "decrease"}, lambda v: v <= 50.25),
        ("pay", {"min": 52.04, "max": 55.56}, lambda v: (v == 50.25) | ((v >= 52.04) & (v <= 55.56))),
        ("age", {"allowed": ("30", "60")}, lambda v: np.isin(v, (30, 40, 60))),
        ("plan", {"allowed": ("PRO",)}, lambda v: v != 1),
        ("day", {"min": "1970-02-10"}, lambda v: v >= 40),
    ],
)
def test_a_constraint_always_holds(kind, name, rule, holds):
    at = TABLE.position(name)
    assert not holds(valid_rows(kind)[:, at]).all()
    assert holds(valid_rows(kind, columns={name: rule})[:, at]).all()
    assert holds(valid_rows(kind, extra={name: rule})[:, at]).all()


@pytest.mark.parametrize("declared", [(), ("age",), ("day",)])
def test_the_pool_changes_an_age_or_a_date_only_if_it_is_declared(declared):
    pool = np.array([PERSON + change for change in ([0, 5, 1, 0], [9, 5, 1, 0], [0, 5, 1, 9])]).round(1)
    rules = rules_of({name: {"change": "any"} for name in declared})
    is_valid = checked_rows(Schema.fit(TABLE), rules, PERSON, pool)[1]
    assert is_valid.tolist() == [True, "age" in declared, "day" in declared]


def test_a_request_tightens_but_never_loosens():
    ages = valid_rows(
        "sparse", columns={"age": {"change": "increase", "max": 50}}, extra={"age": {"max": 70}}
    )[:, 0]
    assert (ages.min(), ages.max()) == (40, 50)


@pytest.mark.parametrize("kind", ["sparse", "pool"])
def test_values_are_ones_that_the_column_could_hold(kind):
    age, pay, plan, day = valid_rows(kind).T
    assert np.array_equal(age, age.round()) and np.array_equal(day, day.round())
    assert ((pay == pay.round(1)) | (pay == 50.25)).all()
    assert set(plan) == {0, 1, 2}


def test_a_missing_value_and_a_rare_label_can_stay():
    rows = valid_rows("sparse", np.array([40, np.nan, 7, 50]))
    assert np.isnan(rows[:, 1]).all()
    assert set(rows[:, 2]) == {0, 1, 2, 7}


def test_columns_that_go_together_come_whole_from_one_donor():
    rows = valid_rows("sparse", together=[("age", "day")])
    pairs = {tuple(row) for row in rows[:, [0, 3]]}
    assert len(pairs) > 20
    assert pairs <= {(40, 50), *map(tuple, VALUES[:, [0, 3]])}


def test_the_loss_is_scaled_weighted_and_counts_a_category_once():
    schema, rules = Schema.fit(TABLE), rules_of({"age": {"weight": 2}})
    moved, share = np.array([[50, 50.25, 2, 50]]), 10 / np.ptp(VALUES[:, 0])
    for loss, expected in [((1, 0, 0), 3), ((0, 1, 0), 2 * share + 1), ((0, 0, 1), 2 * share**2 + 1)]:
        assert losses(
            schema, rules, PERSON, moved, Loss(**dict(zip(("l0", "l1", "l2"), loss, strict=True)))
        ) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ({"columns": {"plan": {"change": "increase"}}}, "is a category"),
        ({"columns": {"plan": {"allowed": ("gold",)}}}, "no such value"),
        ({"columns": {"day": {"min": 5}}}, "not a date"),
        ({"together": [("age", "height")]}, "`height`"),
        ({"extra": {"income": {"change": "never"}}}, "not among this party's columns"),
    ],
)
def test_a_constraint_that_cannot_apply_is_refused(rules, cause):
    with pytest.raises(InputError, match=cause):
        rules_of(**rules)
