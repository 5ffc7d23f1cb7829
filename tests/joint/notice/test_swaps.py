import numpy as np

from scfe_joint.notice.reason_inputs import named_columns, swapped_rows
from scfe_joint.search.constraints.feasible_set import FeasibleSet, differs
from scfe_joint.search.plausibility.population_statistics import Population
from tests.support.structure import fitted, table_of

RELATIONS = ["total = salary + bonus", "rent + own + other = 1", "years ~ degree"]


def names_and_rows(table, **keys):
    schema, rules, table = fitted(table, **keys)
    feasible, population = (
        FeasibleSet(schema, rules, table.values[0]),
        Population(schema, table.values, table.values),
    )
    named = named_columns(feasible, population)
    return [table.names[at] for at in named], swapped_rows(feasible, table.values, named), feasible


def test_a_fact_moves_whole_and_in_one_columns_name():
    rng = np.random.default_rng(0)
    salary, bonus = rng.integers(10, 90, (2, 120))
    home, level = (np.arange(120) + 1) % 3, np.arange(120) // 40
    table = table_of(
        total=salary + bonus, salary=salary, bonus=bonus, rent=home == 0, own=home == 1, other=home == 2,
        years=10 + 3 * level, degree=np.array(["a", "b", "c"])[level],
    )  # fmt: skip
    names, rows, feasible = names_and_rows(table, relations=RELATIONS, discover=False)
    assert names == ["total", "salary", "bonus", "own", "own", "own", "degree", "degree"]
    assert all(relation.holds(rows).all() for relation in feasible.relations)
    blocks = rows.reshape(8, -1, 8)
    assert np.flatnonzero(differs(blocks[1], feasible.person).any(axis=0)).tolist() == [0, 1]
    assert abs(blocks[1, :, 1].mean() - salary.mean()) < 0.5


def test_a_grade_and_the_rate_that_it_sets_are_one_reason():
    rng = np.random.default_rng(0)
    grade = rng.integers(0, 12, 600)
    rate = (5 + 2 * grade + rng.random(600)).round(2)
    table = table_of(rate=rate, grade=np.array([*"abcdefghijkl"])[grade], other=rng.random(600).round(2))
    assert names_and_rows(table)[0] == ["grade", "grade", "other"]
