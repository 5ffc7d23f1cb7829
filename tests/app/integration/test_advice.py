"""What a notice advises and which reasons it gives, under the default settings."""

import time

import numpy as np
import pandas as pd
import pytest

import scfe
from scfe_core.config.sections.data_and_columns import ColumnRule
from scfe_core.config.sections.study_and_policy import Search
from scfe_joint.protocol.job_context import Party
from scfe_joint.search.candidates import candidates_for_a_person
from scfe_joint.search.constraints.column_rules import Rules
from scfe_joint.search.shares.candidate_layout import CandidateShape
from tests.support.rehearsals import copied, edit_config, in_threads, prepared, quick_rehearsal

ROWS = 900
USES = ["use1", "use3", "use6"]
DECLARED = {"alice": {"pay": {"change": "increase", "max": 99}, "amount": {"change": "decrease", "min": 1}}}
"""Without the bounds, whoever is past the median in these narrow columns would get no advice on them."""
DECLARED["bob"] = {"use1": {"change": "decrease"}, "asks": {"change": "decrease"}}


def applicants():
    rng = np.random.default_rng(0)
    use, age, days = rng.uniform(5, 95, ROWS), rng.integers(20, 80, ROWS), rng.integers(0, 900, ROWS)
    frame = pd.DataFrame(
        {
            "id": [f"{number:04d}" for number in range(ROWS)],
            "age": age,
            "sex": rng.choice(["female", "male"], ROWS),
            "since": (np.datetime64("2020-01-01") + days).astype(str),
            "pay": rng.normal(50, 10, ROWS).round(1),
            "amount": rng.normal(50, 10, ROWS).round(1),
            "history": rng.normal(50, 10, ROWS).round(1),
            "asks": rng.poisson(4, ROWS),
            **{name: (use + rng.normal(0, 2, ROWS)).round() for name in USES},
        }
    )
    score = 200 + frame.pay - frame.amount + frame.history - use / 2 - 4 * frame.asks + age / 2 - days / 30
    return frame.assign(score=(score + 20 * (frame.sex == "male") - 10 + rng.normal(0, 1, ROWS)).round(1))


FRAME = applicants()
PEOPLE = FRAME.id[:8].tolist()


@pytest.fixture(scope="module")
def undeclared(tmp_path_factory):
    folder, study = tmp_path_factory.mktemp("advice"), {"model": "wide"}
    return prepared(
        quick_rehearsal(
            folder, FRAME, bob=["asks", *USES], study=study, alice={"columns": {"since": {"type": "date"}}}
        )
    )


@pytest.fixture(scope="module")
def declared(undeclared, tmp_path_factory):
    rehearsal = copied(undeclared, tmp_path_factory.mktemp("declared") / "copy")
    for role, columns in DECLARED.items():
        edit_config(rehearsal, role, columns=columns)
    return rehearsal


def opened(rehearsal, issued):
    return scfe.open_notice(issued.file, scfe.person_code(rehearsal.config("bob"), issued.id))


def changed(twin, found):
    return [{twin.people.names[at] for at in np.flatnonzero(row != found.person)} for row in found.values]


def test_with_nothing_declared_a_notice_gives_reasons_and_explain_marks_its_columns(undeclared, tmp_path):
    with in_threads(undeclared) as alice:
        (issued,), (explained,) = alice.notice("0005", "+4%..", out=tmp_path), alice.explain("0005", "+4%..")
    notice = opened(undeclared, issued)
    assert notice.reasons and not notice.counterfactuals
    assert any("`change: increase`" in warning for warning in issued.warnings)
    moved = {name for option in explained.counterfactuals for name in option.changes}
    assert set(explained.undeclared) == moved >= {"history"}


def test_sex_is_not_in_the_model_and_explain_leaves_ages_and_dates_alone(undeclared):
    twin = undeclared._twin()
    assert "sex" not in twin.people.names and "since" in twin.people.names
    moved = set().union(*(own for one in PEOPLE for own in changed(twin, twin.explain(one, "+4%.."))))
    assert "history" in moved and moved.isdisjoint({"age", "since"})
    asked = {"age": ColumnRule(change="increase")}
    found = (twin.explain(one, "+2%..", constraints=asked) for one in PEOPLE)
    assert any("age" in own for one in found for own in changed(twin, one))


def test_the_rule_for_age_that_an_earlier_init_wrote_gives_no_advice_to_be_older(undeclared, tmp_path):
    rehearsal = copied(undeclared, tmp_path / "copy")
    edit_config(rehearsal, "alice", columns={"age": {"type": "integer", "change": "increase"}})
    twin = rehearsal._twin()
    assert not any(len(twin.notice(one, "+2%..")[0].values) for one in PEOPLE)
    assert any("age" in own for one in PEOPLE for own in changed(twin, twin.explain(one, "+2%..")))


def test_a_notice_equals_its_clear_twin_and_needs_no_mpyc(declared, tmp_path, monkeypatch):
    with in_threads(declared) as alice:
        (explained,) = alice.explain("0005", "+6%..")
        monkeypatch.delattr(Party, "open_winners")
        (issued,) = alice.notice("0005", "+6%..", out=tmp_path)
    twin, notice = declared._twin(), opened(declared, issued)
    found, reasons = twin.notice("0005", "+6%..")
    assert [own.prediction for own in notice.counterfactuals] == twin.outcome.predictions(found.outputs) != []
    assert [set(own.changes) for own in notice.counterfactuals] == changed(twin, found)
    assert [own.column for own in notice.reasons] == [twin.people.names[at] for at in reasons]
    assert explained.undeclared == ("history",) and not issued.warnings


def test_a_notice_advises_on_declared_columns_and_their_near_copies_only(declared):
    twin = declared._twin()
    options = [own for one in PEOPLE for own in changed(twin, twin.notice(one, "+6%..")[0])]
    assert set().union(*options) == {"pay", "amount", "asks", *USES}
    assert np.mean([own >= set(USES) for own in options if "use1" in own]) > 0.9


def test_where_an_option_avoids_a_column_the_notice_has_one(declared):
    twin, checked = declared._twin(), 0
    for person in PEOPLE:
        every, few = (changed(twin, twin.notice(person, "+5%..", k)[0]) for k in (20, 3))
        for name in every[0] if len(every) > 3 and len(every[0] - set(USES[1:])) <= 2 else ():
            checked += 1
            assert any(name not in own for own in few) == any(name not in own for own in every)
    assert checked >= 4


def test_a_goal_out_of_reach_gives_the_best_that_can_be_done(declared):
    twin = declared._twin()
    for person in PEOPLE[:3]:
        nearest, easy = (twin.notice(person, goal)[0] for goal in ("+90%..", "+5%.."))
        assert len(nearest.values) == 1 and not nearest.is_sure[0] and len(changed(twin, nearest)[0]) >= 3
        assert twin.numbers(nearest.values)[0] >= twin.numbers(easy.values).max() - 1e-6


def test_someone_whom_no_change_helps_is_still_shown_how_to_clear_a_knock_out(undeclared, tmp_path):
    rehearsal, rule = copied(undeclared, tmp_path / "copy"), {"unless": "history <= 55", "reason": "Too long"}
    edit_config(rehearsal, "alice", columns={"history": {"change": "decrease"}}, knock_outs=[rule])
    twin = rehearsal._twin()
    found = twin.notice(FRAME.id[FRAME.history.between(58, 62)].iloc[0], "+90%..")[0]
    assert changed(twin, found) == [{"history"}] and not found.is_sure[0]
    assert found.values[0, twin.people.position("history")] == 55


def test_reasons_compare_with_the_average_applicant_and_name_near_copies_once(declared):
    twin, true = declared._twin(), FRAME.set_index("id")
    terms = true[["pay", "history"]].assign(
        amount=-true.amount,
        use1=-true[USES].mean(axis=1) / 2,
        asks=-4 * true.asks,
        age=true.age / 2,
        since=-pd.to_datetime(true.since).map(pd.Timestamp.toordinal) / 30,
    )
    for person in true.score.nsmallest(6).index:
        reasons = [twin.people.names[at] for at in twin.notice(person, "200..")[1]]
        shortfalls = terms.mean() - terms.loc[person]
        assert len(reasons) >= 2 and set(reasons).isdisjoint(USES[1:])
        assert shortfalls[reasons[0]] >= 0.7 * shortfalls.max()


def test_someone_above_the_average_in_everything_still_gets_a_reason(declared):
    twin = declared._twin()
    assert all(twin.notice(person, "400..")[1] for person in FRAME.nlargest(6, "score").id)


def test_mpyc_is_given_more_finalists_than_are_asked_for_and_not_in_order(declared, monkeypatch):
    shares, rank = [], Party.open_winners

    def noting(party, finalists, k, **more):
        shares.append(finalists)
        return rank(party, finalists, k, **more)

    monkeypatch.setattr(Party, "open_winners", noting)
    with in_threads(declared) as alice:
        (explained,) = alice.explain("0005", "+6%..", k=3)
    keys, tickets = sum(shares).T
    assert np.count_nonzero(tickets) > len(explained.counterfactuals) == 3
    assert (np.diff(keys[tickets > 0]) < 0).any()


def test_a_partys_step_ends_at_a_deadline_that_no_value_of_the_person_moves(declared, monkeypatch):
    """On a simulated clock, on which listing moves takes 3 ms for each cell that is not blank."""
    twin, clock, listing = declared._twin(), [0.0], candidates_for_a_person.moves

    def slow(population, rules, person, *more, **named):
        clock[0] += 0.003 * np.isfinite(person).sum()
        return listing(population, rules, person, *more, **named)

    monkeypatch.setattr(candidates_for_a_person, "moves", slow)
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(time, "sleep", lambda seconds: clock.__setitem__(0, clock[0] + seconds))
    people = twin.bob.people.take([0, 1])
    people.values[1, 1:] = np.nan
    rules, scored, ends = Rules.of(twin.configs[1], people), [], []
    monkeypatch.setattr(twin.predictor, "inputs", lambda _, rows: scored.append(len(rows)) or rows)
    sets = CandidateShape(columns=4, moves=8).sets(4)
    for row in (0, 1):
        clock[0], own = (
            0.0,
            candidates_for_a_person.SearchInput("bob", twin.bob.with_people(people), rules, row),
        )
        own.candidates(twin.predictor, Search(), sets, [0, 1, 2, 3], hides_time=True)
        ends.append(clock[0])
    assert ends[0] == pytest.approx(ends[1]) and scored[:2] == scored[2:]  # the candidates, then the row
