import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scfe_alice.goal.goal_to_logits import explanation_inputs, goal_input
from scfe_alice.goal.parsing import parse_goal
from scfe_alice.goal.scorecard_goal import goal_pivot
from scfe_core.config.sections.study_and_policy import Search
from scfe_core.errors import InputError
from scfe_core.tables.column_encoding import Column
from scfe_joint.goal.shares.goal_check import GoalCheck, no_margins
from scfe_joint.goal.shares.personal_goal import PersonalGoal
from scfe_joint.model.outcome_encoding import Outcome
from scfe_joint.model.shares.candidate_scorer_interface import LOGIT_BITS
from scfe_joint.search.constraints.column_rules import Rules
from scfe_mpc.engine_interface import ClearEngine
from scfe_mpc.fixed_point import ONE, to_fixed
from tests.support.shares import run_with_helper, split

quick = settings(max_examples=300, derandomize=True, deadline=None, database=None)
CLASSES = Outcome(column=Column(name="y", kind="category", categories=("No", "Yes", "a:b")))
LIKELY_NO = to_fixed([1, 0.1, 0.1])


def regression(centre=200.0, scale=50.0):
    return Outcome(column=Column(name="y", kind="number"), centre=centre, scale=scale)


@pytest.mark.parametrize(
    ("text", "centre", "bounds"),
    [
        ("+10%..+15%", 200, (220, 230)),
        (" +10 % .. 15% ", 200, (220, 230)),
        ("+10%..+15%", -200, (-180, -170)),
        ("\N{MINUS SIGN}15%..-10%", 200, (170, 180)),
        ("200000..2.5e5", 1, (200_000, 250_000)),
        ("..120", 1, (None, 120)),
        ("-0.5..", 1, (-0.5, None)),
        ("0..+10%", 50, (0, 55)),
    ],
)
def test_ranges(text, centre, bounds):
    target = parse_goal(text, regression(centre)).target(np.array([0]))
    assert (target.low, target.high) == pytest.approx(bounds)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("yes", (1, None, None)),
        ("YES:0.3..", (1, 0.3, None)),
        ("no: ..40%", (0, None, 0.4)),
        ("a:b", (2, None, None)),
        ("a:b:.2..1", (2, 0.2, 1)),
    ],
)
def test_classes(text, expected):
    target = parse_goal(text, CLASSES).target(LIKELY_NO)
    assert (target.code, target.low, target.high) == expected


@pytest.mark.parametrize(
    "text", ["", "..", "5", "yes", "1...5", "1..2..3", "5..1", "1,5..2", "nan..", "1e999.."]
)
def test_what_is_no_range_is_refused(text):
    with pytest.raises(InputError, match="the goal"):
        parse_goal(text, regression())


@pytest.mark.parametrize("text", ["maybe", "+10%..+15%", "yes:", "yes:2..", "yes:+10%..", "yes:0.6..0.2"])
def test_what_is_no_class_is_refused(text):
    with pytest.raises(InputError):
        parse_goal(text, CLASSES)


PIECES = st.sampled_from(["..", ".", "+", "-", "%", ":", "e", "0", "1", "35", "9" * 60, " ", "yes", "no"])


@quick
@given(st.lists(PIECES | st.characters(), max_size=7).map("".join), st.booleans())
def test_any_text_gives_margins_or_a_clear_error(text, is_class):
    outcome, person = (CLASSES, LIKELY_NO) if is_class else (regression(), np.array([0]))
    try:
        margins = parse_goal(text, outcome).target(person).margins_for(person)
    except InputError:
        return
    assert margins.slopes.shape == no_margins(len(person)).slopes.shape
    assert np.abs(margins.offsets).max() < 2**48


@quick
@given(st.floats(-1e6, 1e6), st.sampled_from([1e-7, 1, 1e5]), st.floats(0.1, 3), st.floats(0, 3))
def test_what_passes_the_margins_meets_the_goal_as_shown(centre, scale, start, width):
    outcome = regression(centre * scale, scale)
    low, high = (float(outcome.centre + scale * distance) for distance in (start, start + width))
    target = parse_goal(f"{low!r}..{high!r}", outcome).target(np.array([0]))
    outputs = (to_fixed([[start], [start + width]]) + np.arange(-4, 5)).reshape(-1, 1)
    passes = GoalCheck(rows=18, outputs=1).run(ClearEngine(), outputs, target.margins) == 0
    assert target.is_met(outputs)[passes].all()
    assert passes[8] or width < 0.001


@pytest.mark.parametrize("text", ["yes", "yes:0.3..", "no:..0.4", "a:b:0.2..0.5"])
def test_the_check_under_shares_equals_the_goal(text):
    rng = np.random.default_rng(0)
    outputs = rng.integers(0, ONE, (200, 3))
    outputs[np.arange(200), rng.integers(0, 3, 200)] = ONE
    target, task = parse_goal(text, CLASSES).target(LIKELY_NO), GoalCheck(rows=200, outputs=3)
    hers, his = split(outputs)
    misses = sum(
        run_with_helper(
            lambda e, _: task.run(e, hers, target.margins),
            lambda e, _: task.run(e, his, no_margins(3)),
        )
    )
    assert np.array_equal(misses == 0, target.is_met(outputs))
    assert 0 < np.sum(misses == 0) < 200


@pytest.mark.parametrize("centre", [200, -30, 0, 1e6])
@pytest.mark.parametrize("text", ["+10%..+15%", "-20%..", "..-5%", "+0.1%..+0.2%", "+5%..260", "180..230"])
def test_a_goal_that_is_fitted_on_shares_is_the_one_that_alice_would_work_out(tiny_rehearsal, text, centre):
    twin, outcome = tiny_rehearsal._twin(), regression(centre)
    goal = parse_goal(text, outcome)
    hers = goal_input(goal, twin.alice, twin.predictor, 1.0)
    rules = Rules.of(twin.configs[0], twin.alice.people)
    for outputs in to_fixed([[-2.0], [0.3], [1.7]]):
        fitted, target = PersonalGoal(classes=0).run(ClearEngine(), hers, outputs), goal.target(outputs)
        nearby = [round((end - centre) / 50 * ONE) for end in (target.low, target.high) if end is not None]
        tried = (np.array(nearby)[:, None] + np.arange(-12, 13)).reshape(-1, 1)
        passes = (tried @ fitted.margins.slopes + fitted.margins.offsets >= 0).all(axis=1)
        is_well_inside = target.is_met(tried - 6) & target.is_met(tried + 6)
        assert (passes <= target.is_met(tried)).all() and (is_well_inside <= passes).all()
        clear = explanation_inputs(target, twin.alice, twin.predictor, rules, 0, outputs, Search())[1]
        is_used = clear.normals[0] != 0
        assert np.abs(fitted.offsets - clear.offsets)[:, is_used].max() < 2.0 ** (LOGIT_BITS - 12)
        if not target.is_met(outputs[None])[0]:
            assert (fitted.shown, fitted.near_normals) == (clear.shown, clear.near_normals)
            assert abs(fitted.near_offsets - clear.near_offsets) < 2.0 ** (LOGIT_BITS - 12)


@pytest.mark.parametrize(
    ("text", "rising"),
    [
        ("Yes", [1, 1, 1]),
        ("No", [0, 0, 0]),
        ("Yes:0.3..1", [1, 1, 1]),
        ("Yes:..0.3", [0, 0, 0]),
        ("No:0..0.3", [1, 1, 1]),
        ("Yes:0.6..0.8", [1, 1, 0]),
        ("No:0.6..0.8", [1, 0, 0]),
        ("120..", [1, 1, 1]),
        ("..120", [0, 0, 0]),
        ("100..150", [1, 0, 0]),
        ("+10%..+15%", [1, 1, 1]),
        ("..-10%", [0, 0, 0]),
    ],
)
def test_the_pivot_parts_those_who_need_a_higher_logit_from_the_others(text, rising):
    two_classes = Outcome(column=Column(name="y", kind="category", categories=("No", "Yes")))
    goal = parse_goal(text, two_classes if text[0].isalpha() else regression())
    assert (to_fixed([-20, 0, 20], LOGIT_BITS) <= goal_pivot(goal)).tolist() == rising
