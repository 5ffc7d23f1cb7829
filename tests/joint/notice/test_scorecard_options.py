"""The options that the person's device finds from a scorecard's gains, against trying every combination."""

import itertools
import json

import pytest

from scfe_core.errors import InputError
from scfe_joint.notice.open_notice import read_notice
from scfe_joint.notice.scorecard.offered_changes import OfferedChanges
from scfe_joint.notice.scorecard.option_search import find_options
from tests.support.notices import CODE, SCORECARD, SCORECARD_OF_A_NUMBER, split
from tests.support.scorecards import VECTORS, found, random_scorecard


def combinations(card):
    """By the columns' new values: the cost, and each member's gain."""
    for picked in itertools.product(*([None, *action.settings] for action in card.actions)):
        settings = [own for own in picked if own]
        key = frozenset((name, change.to) for own in settings for name, change in own.changes.items())
        yield (
            key,
            (sum(own.cost for own in settings), [sum(own.gains[at] for own in settings) for at in range(5)]),
        )


def key_of(option):
    return frozenset((name, change.to) for name, change in option.changes.items())


@pytest.mark.parametrize("seed", range(40))
def test_options_are_true_needed_and_complete(seed):
    card = random_scorecard(seed)
    (options, is_certain), every = find_options(card), dict(combinations(card))
    reaching = {
        key for key, (_, gains) in every.items() if card.low <= sum(card.members) + sum(gains) <= card.high
    }
    assert [key_of(own) in reaching for own in options] == [own.reaches_goal for own in options]
    assert is_certain == (not reaching)
    if not reaching:
        assert len(options) == 1
        return
    sets = [set(own.changes) for own in options if own.sure]
    assert options[0].reaches_goal and not any(first < second for first in sets for second in sets)
    ranks = [(not own.sure, every[key_of(own)][0]) for own in options]
    assert ranks == sorted(ranks)
    # An option that only grazes the goal is left out beside a solid one, until the person rules that out.
    for column in {"c0", "c1", "c3"} & set(options[0].changes):
        avoiding = [key for key in reaching if {column, "c2"}.isdisjoint(dict(key))]
        logits = [sum(card.members) + sum(every[key][1]) for key in avoiding]
        if any(card.low + card.room <= own <= card.high - card.room for own in logits):
            assert any(column not in own.changes for own in options)
        assert not avoiding or find_options(card, [column])[0][0].reaches_goal


def is_balanced(every, key):
    """Each change gives at least an eighth of the gain."""
    return all(8 * abs(sum(every[frozenset([own])][1])) >= abs(sum(every[key][1])) for own in key)


def test_the_first_option_is_the_cheapest_that_is_sure():
    checked = 0
    for seed in (1, 2, 4, 7, 8, 11, 13, 14, 16, 17):  # whose goals have one end
        card = random_scorecard(seed, margin=0)
        every, (first, *_) = dict(combinations(card)), find_options(card)[0]
        inside = range(card.low + card.room, card.high - card.room + 1)
        sure = [
            cost
            for key, (cost, gains) in every.items()
            if sum(card.members) + sum(gains) in inside and "c2" not in dict(key) and is_balanced(every, key)
        ]
        checked += bool(sure)
        assert not sure or (first.sure and every[key_of(first)][0] <= min(sure))
    assert checked >= 5


def test_a_model_that_only_guesses_is_sure_of_nothing():
    options, _ = find_options(random_scorecard(1, room=None))
    assert options[0].reaches_goal and not any(own.sure for own in options)


@pytest.mark.parametrize("seed", range(12))
def test_every_option_moves_the_action_of_a_failed_knock_out(seed):
    card = random_scorecard(seed)
    every, (options, is_certain) = dict(combinations(card)), find_options(card, required=["c2"])
    assert options and all("c2" in own.changes for own in options)
    for option in options:
        gain = sum(every[frozenset((name, own.to) for name, own in option.changes.items())][1])
        assert option.prediction == card.prediction(gain)["prediction"]
        assert option.probabilities == card.prediction(gain)["probabilities"]
        assert not option.reaches_goal or (
            card.low <= sum(card.members) + gain <= card.high and not is_certain
        )
    assert find_options(card, ["c2"], ["c2"]) == find_options(card, required=["age"]) == ((), True)


def test_the_shared_vectors_hold():
    for vector in json.loads(VECTORS.read_text()):
        card = OfferedChanges.model_validate(vector["scorecard"])
        assert [[barred, found(card, barred)] for barred, _ in vector["found"]] == vector["found"]


def test_a_notice_opens_to_options_and_ruling_one_out_finds_others():
    notice = read_notice(SCORECARD.file(), CODE)
    assert notice.scorecard.prediction(0)["probabilities"] == pytest.approx(notice.probabilities, abs=1e-4)
    assert {name: own.to for name, own in notice.counterfactuals[0].changes.items()} == {
        "debts": 6500,
        "debts_last_month": 6300,
    }
    assert all(own.probabilities["1"] >= 0.75 for own in notice.counterfactuals)
    steered = notice.without("debts", "Home", "plan")
    assert [(set(own.changes), own.sure) for own in steered.counterfactuals] == [
        ({"salary", "totalIncome"}, False)
    ]
    assert steered.counterfactuals[0] not in notice.counterfactuals
    hopeless = notice.without("debts", "Home", "salary")
    assert hopeless.out_of_reach and "It is certain" in hopeless.reason
    assert [own.reaches_goal for own in hopeless.counterfactuals] == [False]


def test_options_stay_within_a_relative_goal_with_two_ends():
    notice = read_notice(SCORECARD_OF_A_NUMBER.file(), CODE)
    assert notice.counterfactuals and all(
        198_000 < own.prediction < 207_000 for own in notice.counterfactuals
    )


def test_whoever_meets_the_goal_gets_no_option():
    notice = read_notice(SCORECARD.but(present=(0.1, 0.9)).file(), CODE)
    assert (notice.decision, notice.counterfactuals, notice.out_of_reach) == ("Approved", (), False)


def test_shares_of_two_runs_are_refused():
    (hers, _), (_, his) = split(SCORECARD.payload(), 1), split(SCORECARD.payload(), 2)
    with pytest.raises(InputError, match="damaged"):
        read_notice(SCORECARD.assembled(SCORECARD.sealed(his), hers), CODE)
