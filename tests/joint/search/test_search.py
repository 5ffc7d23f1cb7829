"""The search's options, judged from outside by predicting for each one with a change undone."""

import itertools

import numpy as np
import pandas as pd
import pytest

from scfe_core.config.sections.data_and_columns import ColumnRule
from scfe_core.config.sections.study_and_policy import Search
from tests.support.rehearsals import prepared, quick_rehearsal

PEOPLE = 6


def applicants(rows=1500):
    rng = np.random.default_rng(0)
    columns = {name: rng.normal(50, 10, rows).round(1) for name in ("a", "b", "c", "d", "noise", "x", "y")}
    frame = pd.DataFrame({"id": [f"{number:04d}" for number in range(rows)], **columns})
    frame["shadow"] = (frame.a + rng.normal(0, 1, rows)).round(1)
    return frame.assign(score=frame[[*"abcdxy"]].sum(axis=1) + rng.normal(0, 4, rows))


@pytest.fixture(scope="module")
def twin(tmp_path_factory):
    limits = {name: {"max_change": 10} for name in "abcd"} | {"shadow": {"change": "never"}}
    folder, study = tmp_path_factory.mktemp("search"), {"model": "wide", "synthetic_rows": 1500}
    return prepared(
        quick_rehearsal(
            folder,
            applicants(),
            bob=["x", "y"],
            study=study,
            alice={"columns": limits},
            bob_settings={"columns": {name: {"max_change": 10} for name in "xy"}},
        )
    )._twin()


def answers(twin, goal, **search):
    return [twin.explain(f"{number:04d}", goal, search=Search(**search)) for number in range(PEOPLE)]


def predict(twin, rows):
    return twin.outcome.numbers(twin.outputs(np.atleast_2d(rows)))[:, 0]


@pytest.mark.parametrize("goal", ["+2%..", "+5%..", "..-5%"])
def test_no_option_holds_an_idle_change_or_another_option(twin, goal):
    found = answers(twin, goal)
    assert sum(len(own.values) for own in found) >= 3 * PEOPLE
    for own in found:
        present, sets = predict(twin, own.person)[0], own.values != own.person
        assert np.array_equal(twin.outputs(own.values), own.outputs)
        assert own.target.is_met(own.outputs).all()
        assert not any((first <= second).all() for first, second in itertools.permutations(sets, 2))
        assert len(set(own.is_sure)) <= 1
        for values, changed, whole in zip(own.values, sets, predict(twin, own.values), strict=True):
            undone = np.where(np.eye(len(values), dtype=bool)[changed], own.person, values)
            assert ((whole - predict(twin, undone)) / (whole - present) >= 1 / 20).all()


def test_a_hard_goal_takes_changes_at_both_parties_and_none_in_noise(twin):
    sets = np.vstack([own.values != own.person for own in answers(twin, "+5%..")])
    assert sets.sum(axis=1).min() >= 2
    assert (sets[:, :6].any(axis=1) & sets[:, 6:].any(axis=1)).mean() > 0.2
    assert sets[:, 4].mean() < 0.1


@pytest.mark.parametrize("most", [1, 2, 3])
def test_max_changes_bounds_an_option(twin, most):
    goal = f"+{2.5 * most}%.."
    sizes = [
        (own.values != own.person).sum(axis=1) for own in answers(twin, goal, max_changes=most, margin=0)
    ]
    assert np.concatenate(sizes).max() == most


def test_a_larger_margin_goes_further_and_none_goes_hardly_past_the_goal(twin):
    def gain(margin):
        found = answers(twin, "+1%..", margin=margin)
        return np.median(
            np.concatenate([predict(twin, own.values) / predict(twin, own.person) for own in found])
        )

    assert 1.01 <= gain(0) < 1.014
    assert gain(0) < gain(1) < gain(3)


def test_a_two_sided_goal_that_no_option_is_sure_of_is_met_near_its_middle(twin):
    def shares_of_the_way(goal, margin):
        found = answers(twin, goal, margin=margin)
        gains = np.concatenate([predict(twin, own.values) / predict(twin, own.person) for own in found])
        return (gains - 1.01) / 0.012, np.concatenate([own.is_sure for own in found])

    places, is_sure = shares_of_the_way("+1%..+2.2%", margin=10)
    assert np.mean(np.abs(places[~is_sure] - 0.5) <= 0.25) > 0.9
    assert np.median(shares_of_the_way("+1%..+2.2%", margin=0)[0]) < 0.25


def test_an_option_that_parts_two_columns_which_go_together_is_not_sure(twin):
    fixed = {name: ColumnRule(change="never") for name in "bcd"}

    def marks(goal, margin):
        search = Search(max_changes=1, margin=margin)
        found = [twin.explain(person, goal, 10, search, fixed) for person in twin.people.ids[:PEOPLE]]
        return np.concatenate([own.is_sure[own.values[:, 0] != own.person[0]] for own in found])

    assert marks("+0.2%..", 0.2).sum() >= PEOPLE / 2
    assert marks("+2%..", 0).sum() >= PEOPLE / 2
    assert not marks("+2%..", 0.2).any()


def test_a_person_who_meets_the_goal_gets_no_option(twin):
    assert not any(len(own.values) for own in answers(twin, "0.."))


def test_a_change_that_helps_only_at_its_largest_step_is_offered(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"id": range(2000), "a": rng.normal(50, 2, 2000), "x": rng.uniform(0, 100, 2000)})
    frame.loc[0, ["a", "x"]] = 50, 30
    frame["score"] = frame.a + np.interp(frame.x, [32, 38, 55, 65], [0, -10, -10, 10]) + rng.normal(size=2000)
    twin = prepared(
        quick_rehearsal(
            tmp_path,
            frame.round(1),
            bob=["x"],
            study={"model": "wide"},
            bob_settings={"columns": {"x": {"change": "increase", "max_change": 38}}},
        )
    )._twin()
    reaching, nearest = (twin.notice("0", goal)[0] for goal in ("55..", "65.."))
    assert reaching.target.is_met(reaching.outputs).tolist() == [True]
    assert nearest.target.is_met(nearest.outputs).tolist() == [False]
    assert reaching.values[0, 1] == nearest.values[0, 1] == 68
