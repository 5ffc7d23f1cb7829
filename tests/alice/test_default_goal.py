from types import SimpleNamespace

import numpy as np
import pytest

from scfe_alice.goal.default_goal import assumed_goal, common_goal
from scfe_core.tables.column_encoding import Column
from scfe_joint.model.outcome_encoding import Outcome


def of_classes(name, *labels, favourable=None):
    """For a person whose likeliest class is the first, and then the second."""
    chances = np.array([[0.5, 0.3, 0.2][: len(labels)]])
    outcome = Outcome(column=Column(name=name, kind="category", categories=labels))
    return assumed_goal(outcome, chances, chances[0], favourable)


@pytest.mark.parametrize(
    ("name", "labels", "goal"),
    [
        ("defaulted", ("no", "yes"), "no"),
        ("Churn", ("No", "Yes"), "No"),
        ("isFraud", ("0", "1"), "0"),
        ("no_default", ("True", "False"), "True"),
        ("approved", ("yes", "no"), "yes"),
        ("risk", ("good", "bad"), "good"),
        ("risk", ("low", "high", "medium"), "low"),
        ("status", ("Fully Paid", "Charged Off"), "Fully Paid"),
        ("income", (">50K", "<=50K"), ">50K"),
        ("cultivar", ("1", "0", "2"), "0"),
        ("species", ("cat", "dog"), "dog"),
    ],
)
def test_the_better_class_or_else_the_runner_up(name, labels, goal):
    assert of_classes(name, *labels) == goal


def test_the_config_outranks_the_words():
    assert of_classes("defaulted", "no", "yes", favourable="yes") == "yes"


@pytest.mark.parametrize(
    ("name", "prediction", "goal"),
    [
        ("salary", 50, "+10%.."),
        ("claim_cost", 50, "..-10%"),
        ("pressure", 10_000.04, "10002.5.."),
        ("error", 0.01, "..-2.5"),
    ],
)
def test_a_tenth_better_or_a_quarter_of_the_spread_where_a_tenth_does_not_suit(name, prediction, goal):
    outcome, numbers = Outcome(column=Column(name=name, kind="number"), scale=10), np.array([[prediction]])
    assert assumed_goal(outcome, numbers, numbers[0]) == goal


@pytest.mark.parametrize(
    ("name", "labels", "goal"),
    [
        ("cost", (), "..-10%"),
        ("value", (), None),
        ("defaulted", ("no", "yes"), "no"),
        ("plan", ("a", "b"), None),
    ],
)
def test_a_common_goal_is_given_only_where_the_words_suggest_one(name, labels, goal):
    outcome = Outcome(column=Column(name=name, kind="category" if labels else "number", categories=labels))
    config = SimpleNamespace(decision=None, data=SimpleNamespace(favourable=None))
    assert common_goal(config, outcome, np.full((3, len(labels) or 1), 0.5)) == goal
