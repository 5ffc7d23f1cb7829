import numpy as np
import pytest

from scfe.evaluation.evaluated_model import JoinedModel
from scfe.evaluation.measures.counterfactuals import Benchmark, K
from scfe_core.config.sections.data_and_columns import ColumnRule


@pytest.fixture(scope="module")
def subject(regression):
    return JoinedModel.of(regression)


def moved(subject, case, name, spans):
    at = subject.twin.people.position(name)
    row = case.values.copy()
    row[at] += spans * subject.schema.columns[at].span
    return row


def test_the_people_were_not_trained_on(subject):
    rows = subject.twin.alice.rows
    assert not {case.id for case in Benchmark(subject, 50).cases} & {
        rows.table.ids[row] for row in rows.training
    }


def test_the_yardstick_on_known_changes(subject):
    trial = Benchmark(subject, 2)
    first = trial.cases[0]
    # Each party's constraint is broken once. No change is large enough for the goal.
    changes = [("age", 0.01), ("income", -0.02), ("income", 0.03), ("rooms", 0.04)]
    rows = np.array([moved(subject, first, *change) for change in changes])
    quality = trial.quality([rows, rows[:0]])
    assert (quality.found, quality.people_with_any, quality.people_with_all) == (4, 0.5, 0)
    assert (quality.meets_goal, quality.keeps_constraints) == (0, 0.5)
    assert (quality.mean_l0, quality.mean_change_sets) == (1, 3)
    assert (quality.median_l1, quality.median_l2, quality.mean_spread) == pytest.approx((0.025, 0.025, 0.05))


def test_far_rows_are_implausible(subject):
    trial = Benchmark(subject, 1)
    far = moved(subject, trial.cases[0], "income", 3)[None]
    assert trial.quality([far]).median_neighbour_distance > 2 > trial.real_neighbour_distance


def test_no_answer_gives_no_figure(subject):
    quality = Benchmark(subject, 1).quality([np.empty((0, subject.setup.column_count))])
    assert (quality.found, quality.median_l1, quality.meets_goal, quality.mean_spread) == (
        0,
        None,
        None,
        None,
    )


def test_the_baseline_agrees_with_the_search_on_the_same_rows(subject):
    rules = dict.fromkeys(
        ("age", "joined"), ColumnRule(change="any")
    )  # undeclared, they would stay as they are
    free = JoinedModel(
        *(config.model_copy(update={"columns": rules}) for config in (subject.alice, subject.bob))
    )
    trial = Benchmark(free, 10)
    complete = free.synthetic[~np.isnan(free.synthetic).any(axis=1)]  # the search proposes no missing value
    baseline, ours = trial.nearest_of(complete), trial.ours("pool")
    answers = [(baseline(case), ours(case)) for case in trial.cases if not np.isnan(case.values).any()]
    assert any(len(first) == K for first, _ in answers)
    for first, second in answers:
        np.testing.assert_array_equal(np.sort(first, axis=0), np.sort(second, axis=0))
