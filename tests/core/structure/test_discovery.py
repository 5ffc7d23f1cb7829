"""What a party finds in its own rows, what it does not imagine, and how the config turns it off."""

import logging
from dataclasses import replace

import numpy as np
import pytest

from scfe_core.structure.schema_fitting import Discoveries
from scfe_core.tables.loading import load_known
from scfe_joint.data.own_table import fit_own_schema, read_own_table, training_settings
from tests.support.structure import CASES, config_of, fitted, found_in, table_of
from tests.support.tables import load, write_columns

LOANS = load(CASES / "loans.csv", target="approved").table
HOME, TOTAL = "home_rent + home_own + home_mortgage = 1", "total_income = salary + bonus"
BOUNDS = ["cards_open <= cards_total", "job_start <= job_end"]


def test_all_that_constrains_the_loans_is_found():
    assert found_in(LOANS) == Discoveries(
        codes={"months_since_late": (-7,)},
        steps={"salary": 500, "bonus": 100, "rooms": 0.5},
        relations=[HOME, TOTAL, *BOUNDS],
    )


@pytest.mark.parametrize(
    ("keys", "name", "left"),
    [
        ({"discover": {"relations": False}}, "relations", [HOME]),
        ({"discover": {"one_hot": False}}, "relations", [TOTAL, *BOUNDS]),
        ({"discover": {"skip": ["salary = total_income - bonus", HOME]}}, "relations", BOUNDS),
        ({"relations": ["bonus = total_income - salary"]}, "relations", [HOME, *BOUNDS]),
        ({"discover": {"steps": False}}, "steps", {}),
        ({"columns": {"salary": {"step": 0}, "Rooms": {"step": 1}}}, "steps", {"bonus": 100}),
        ({"discover": {"codes": False}}, "codes", {}),
        ({"columns": {"months_since_late": {"codes": []}}}, "codes", {}),
    ],
)
def test_the_config_turns_each_finding_off(keys, name, left):
    assert getattr(found_in(LOANS, **keys), name) == left


def test_one_switch_turns_all_off():
    assert found_in(LOANS, discover="false") == Discoveries()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("relation", "derive"),
    [
        ("z = a + b + c", lambda a, b, c: a + b + c),
        ("net = a - b", lambda a, b, c: a - b),
        ("z = 12 * a", lambda a, b, c: 12 * a),
        ("z = a * b", lambda a, b, c: a * b),
        ("z = a / b", lambda a, b, c: (a / b).round(4)),
        ("z = 100 * a / c", lambda a, b, c: (100 * a / c).round(1)),
        ("z <= a", lambda a, b, c: (a * (c % 10) / 9).round()),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_dirty_and_missing_cells_hide_no_relation(relation, derive, seed):
    rng = np.random.default_rng(seed)
    a, b, c, other = rng.integers(20, 900, (4, 400)).astype(float)
    derived = derive(a, b, c)
    derived[:4] = derived[4:8] * [1, 1, 10, 1000]
    a[8], b[9:30] = 1e7, np.nan
    table = table_of(a=a, other=other, b=b, c=c, **{relation.split()[0]: derived})
    assert found_in(table).relations == [relation]


@pytest.mark.parametrize("rows", [30, 60, 200])
def test_chance_invents_nothing(rows):
    rng = np.random.default_rng(rows)
    kinds = [
        lambda: rng.integers(0, 4, rows),
        lambda: rng.integers(-5, 100, rows),
        lambda: rng.poisson(2, rows),
        lambda: rng.normal(50, 10, rows).round(1),
        lambda: rng.choice(["no", "yes"], rows, p=[0.8, 0.2]),
        lambda: rng.choice(list("abcd"), rows),
    ]
    for _ in range(8):
        assert found_in(table_of(**{f"c{at}": kinds[at % 6]() for at in range(18)})) == Discoveries()


def test_columns_that_merely_go_together_have_no_relation():
    rng = np.random.default_rng(0)
    a, b = rng.normal(100, 20, (2, 1000)).round(1)
    assert found_in(table_of(a=a, b=b, near=(a + b + rng.normal(0, 1, 1000)).round(1))).relations == []


def test_a_label_that_settles_other_columns_is_paired_with_each_and_they_not_with_each_other():
    rng = np.random.default_rng(0)
    plan = rng.choice(["none", "dsl", "fibre"], 600)
    tv, backup = np.where(plan == "none", "no plan", rng.choice(["yes", "no"], (2, 600)))
    assert found_in(table_of(plan=plan, tv=tv, backup=backup)).relations == ["plan ~ tv", "plan ~ backup"]


@pytest.mark.parametrize(
    ("low", "high", "extra", "codes"),
    [
        (1, 7, [-9], (-9,)),
        (18, 80, [999], (999,)),
        (0, 50, [-8, -7, 98, 99], (-8, -7, 98, 99)),
        (0, 400, [-1], (-1,)),
        (0, 99, [99], None),
        (-20, 20, [-9], None),
        (1, 900, [0], None),
    ],
)
def test_a_code_stands_apart_and_looks_like_one(low, high, extra, codes):
    cells = np.append(np.random.default_rng(0).integers(low, high, 400), extra * 25)
    assert found_in(table_of(x=cells)).codes.get("x") == codes


@pytest.mark.parametrize("step", [0.25, 0.5, 5, 12, 100])
def test_a_grid_is_found_despite_a_few_cells_off_it(step):
    cells = np.random.default_rng(0).integers(1, 60, 300) * float(step)
    cells[:3] += 1 if step > 1 else 0.01
    assert found_in(table_of(x=cells)).steps == {"x": step}


def test_a_long_tail_is_not_mistyped_and_a_few_far_cells_are():
    cells = np.random.default_rng(0).lognormal(8, 1, 2000).round()
    assert found_in(table_of(x=cells)).mistyped == []
    schema = fitted(table_of(x=np.append(cells, [-1e7, 1e7, 1e7 + 5, 1e9])))[0]
    assert (schema.columns[0].low, schema.columns[0].high) == (cells.min(), cells.max())


@pytest.mark.parametrize(
    ("name", "values", "keys", "kind"),
    [
        ("region_code", [1, 2, 3], {}, "category"),
        ("x", [11, 24, 32, 53, 76, 93], {}, "category"),
        ("grade", [1, 2, 3], {"columns": {"grade": {"order": [3, 2, 1], "change": "increase"}}}, "category"),
        ("term", [12, 24, 36, 60], {}, "integer"),
        ("children", [0, 1, 2, 3], {}, "integer"),
        ("years_in_region", [1, 2, 3], {}, "integer"),
        ("region_code", [1, 2, 3], {"discover": {"categories": False}}, "integer"),
        ("region_code", [1, 2, 3], {"columns": {"region_code": {"type": "integer"}}}, "integer"),
        ("region_code", [1, 2, 3], {"columns": {"region_code": {"change": "increase"}}}, "integer"),
    ],
)
def test_whole_numbers_that_name_things_are_a_category(tmp_path, name, values, keys, kind):
    config = config_of(write_columns(tmp_path, **{name: values * 20}), **keys)
    table = read_own_table(config).table
    assert table.fields[0].kind == kind
    assert table.to_frame()[name].astype(int).tolist() == values * 20
    assert load_known(config.data, table.fields).digest() == table.digest()


def test_a_relation_is_kept_only_if_it_holds_beyond_the_shared_people():
    shared, values = LOANS.take(range(len(LOANS.ids) // 2)), LOANS.values.copy()
    values[len(shared.ids) :, LOANS.position("total_income")] *= 2
    for everyone, is_kept in ((LOANS, True), (replace(LOANS, values=values), False)):
        assert (
            TOTAL in {own.text for own in fit_own_schema(config_of(), shared, everyone).relations}
        ) == is_kept


def test_the_operator_is_told_what_was_found_and_what_the_rows_contradict(caplog):
    with caplog.at_level(logging.INFO, "scfe_joint"):
        fit_own_schema(config_of(relations=["salary <= bonus"]), LOANS)
    for words in (
        TOTAL,
        "-7 in `months_since_late`",
        "0.5 in `rooms`",
        "break the relation `salary <= bonus`",
    ):
        assert words in caplog.text


def test_only_settings_that_shape_a_model_enter_its_digest():
    assert training_settings(config_of(columns={"x": {"change": "never", "max_change": 3}})) == []
    shaping = [{"relations": ["a <= b"]}, {"discover": False}, {"columns": {"x": {"codes": []}}}, {}]
    assert len({str(training_settings(config_of(**keys))) for keys in shaping}) == len(shaping)
