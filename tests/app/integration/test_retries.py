"""An answer that is cut off at any step is paid for once, is not lost, and is not computed again."""

import itertools
import threading

import numpy as np
import pytest

import scfe
from scfe_alice.query import alice_steps as alices
from scfe_alice.service.idempotency import answer_once
from scfe_alice.service.schemas import NoticeBody, PredictBody
from scfe_bob.query import bob_steps as bobs
from scfe_core.errors import OutageError, PeerError, ScfeError
from scfe_core.state import sql_tables
from tests.support.records import records_in
from tests.support.rehearsals import (
    DECISION,
    copied,
    in_threads,
    people,
    queries_spent,
    under_default_policy,
    without_helper,
)

STEPS = [
    (alices.QueryJob, "store", "after"),
    (bobs.QueryJob, "charge", "before"),
    (bobs.QueryJob, "charge", "after"),
    (alices.QueryJob, "combine", "before"),
]


@pytest.fixture
def rehearsal(tiny_rehearsal, tmp_path):
    return copied(tiny_rehearsal, tmp_path / "rehearsal")


def fail_once(monkeypatch, kind, name, when):
    real = getattr(kind, name)

    def failing(*arguments):
        monkeypatch.setattr(kind, name, real)
        if when == "after":
            real(*arguments)
        raise OutageError("the step was cut off")

    monkeypatch.setattr(kind, name, failing)


def stored_answers(rehearsal, role):
    with records_in(rehearsal.folder / f"{role}-state").reading() as database:
        return [row for row in database.execute(sql_tables.answers.select()) if len(row.content) > 1]


def test_a_retry_with_the_token_gets_the_answer_that_was_paid_for(rehearsal, monkeypatch):
    under_default_policy(rehearsal)
    whole = people(200)
    is_near = (rehearsal.predict(whole) < 175) & (rehearsal.predict(whole.assign(rooms=8, plan="pro")) > 175)
    with in_threads(rehearsal) as alice:
        for count, (person, step) in enumerate(zip(whole["id"][is_near], STEPS, strict=False), 1):
            consents = {person: scfe.issue_consent(rehearsal.config("bob"), person).consent}
            fail_once(monkeypatch, *step)
            with pytest.raises(ScfeError):
                alice.predict(person, consents=consents)
            was_charged = queries_spent(rehearsal) == count
            (again,) = alice.predict(person, consents=consents, values={person: {"rooms": 8, "plan": "pro"}})
            assert was_charged == (count > 2) and queries_spent(rehearsal) == count
            assert again.decision == DECISION["unmet" if was_charged else "met"]
    assert count == len(STEPS)
    assert stored_answers(rehearsal, "alice") == stored_answers(rehearsal, "bob") == []


def test_a_job_that_a_retry_has_overtaken_charges_nothing(rehearsal, monkeypatch):
    under_default_policy(rehearsal)
    consents = {"0001": scfe.issue_consent(rehearsal.config("bob"), "0001").consent}
    real, retried = alices.QueryJob.store, []

    def store_and_be_overtaken(*arguments):
        monkeypatch.setattr(alices.QueryJob, "store", real)
        commit = real(*arguments)
        retried.extend(alice.predict("0001", consents=consents))
        return commit

    monkeypatch.setattr(alices.QueryJob, "store", store_and_be_overtaken)
    with in_threads(rehearsal) as alice:
        assert alice.predict("0001", consents=consents, unanswered=id) == []
    assert len(retried) == queries_spent(rehearsal) == 1


def test_repeats_fetches_a_cut_off_batch_once(rehearsal, monkeypatch):
    gaps, ids = [], ["0001", "0002", "0001"]
    fail_once(monkeypatch, bobs.QueryJob, "charge", "after")
    with in_threads(rehearsal) as alice:
        alice.predict(ids, unanswered=gaps.append)
        answers = alice.predict(ids, repeats=gaps[0].request)
        assert queries_spent(rehearsal) == 3
        alice.predict("0001", repeats=gaps[0].request)
    assert np.array_equal([own.prediction for own in answers], rehearsal.predict(people(200).iloc[[1, 2, 1]]))
    assert queries_spent(rehearsal) == 4


@pytest.mark.parametrize("step", STEPS[2:], ids=["at Bob", "at Alice"])
def test_a_key_fetches_a_cut_off_notice_whole(rehearsal, monkeypatch, tmp_path, step):
    question = NoticeBody(ids=["0001", "0002"], goal="+5%..")
    fail_once(monkeypatch, *step)
    with in_threads(rehearsal) as alice:
        try:
            lines = answer_once(alice, question, "key")
        except OutageError:
            lines = answer_once(alice, question, "key")
        assert answer_once(alice, question, "key") == lines
    for line in lines:
        (tmp_path / line["file"]).write_text(line["content"])
        notice = scfe.open_notice(
            tmp_path / line["file"], scfe.person_code(rehearsal.config("bob"), line["id"])
        )
        assert notice.prediction == line["prediction"]
    assert queries_spent(rehearsal) == 2


def test_erasing_one_person_mid_batch_costs_the_others_nothing(rehearsal, monkeypatch):
    question, real = PredictBody(ids=["0001", "0002", "0003"]), alices.QueryJob.combine

    def erase_first(*arguments):
        scfe.erase(rehearsal.config("alice"), "0002")
        real(*arguments)

    monkeypatch.setattr(alices.QueryJob, "combine", erase_first)
    with in_threads(rehearsal) as alice:
        lines, again = (answer_once(alice, question, "key") for _ in range(2))
        scfe.erase(rehearsal.config("alice"), "0003")
        last = answer_once(alice, question, "key")
    codes = [[own.get("code") for own in each] for each in (lines, again, last)]
    assert codes == [[None, "unknown", None]] * 2 + [[None, "unknown", "unknown"]]
    assert last[0] == lines[0] and queries_spent(rehearsal) == 3
    assert not scfe.access(rehearsal.config("alice"), "0002").ledger


def test_a_caller_who_has_left_is_not_charged(rehearsal):
    wanted = iter([True, False])
    with in_threads(rehearsal) as alice, pytest.raises(ScfeError, match="has left"):
        answer_once(alice, PredictBody(ids=["0001"]), None, lambda: next(wanted))
    assert queries_spent(rehearsal) == 0


def test_a_private_look_up_that_is_cut_off_is_paid_for_once_and_buys_one_answer(rehearsal, monkeypatch):
    body, steps = PredictBody(ids=["0001", "0002", "0001"], live=True), [(bobs.QueryJob, "look_up", "after")]
    with in_threads(rehearsal) as alice:
        for count, step in enumerate([*steps, *STEPS[1:3]], 1):
            fail_once(monkeypatch, *step)
            assert all("prediction" in own for own in answer_once(alice, body, f"key {count}"))
            assert queries_spent(rehearsal) == 3 * count
        with records_in(rehearsal.folder / "alice-state").writing() as database:
            database.execute(sql_tables.replies.delete())
        answer_once(alice, body, "key 1")  # the same points, whose look-ups have been used
    assert queries_spent(rehearsal) == 12


@pytest.mark.slow
def test_overlapping_jobs_keep_the_order_and_a_retry_finds_all_their_answers(
    rehearsal, monkeypatch, tmp_path
):
    ids, real, calls, lines = list(people(200)["id"][:18]), alices.QueryJob.combine, itertools.count(), []
    asked = {"goal": "+5%..", "k": 1, "max_changes": 1, "out": tmp_path}

    def combine(*arguments):
        if next(calls) in (3, 4):
            raise PeerError("bob", "was lost")
        real(*arguments)

    def take(line):
        assert threading.current_thread() is threading.main_thread()
        lines.append(line)

    monkeypatch.setattr(alices.QueryJob, "combine", combine)
    with in_threads(rehearsal) as alice:
        done = alice.notice(ids, **asked, each=take, unanswered=take)
        gaps = [own for own in lines if isinstance(own, scfe.Unanswered)]
        done += alice.notice([own.id for own in gaps], **asked, repeats=gaps[0].request)
    assert [own.id for own in lines] == ids and len({own.request.partition("-")[0] for own in done}) > 3
    assert {own.id: own.prediction for own in done} == dict(
        zip(ids, rehearsal.predict(people(200)[:18]), strict=True)
    )
    assert queries_spent(rehearsal) == len(ids)


@pytest.mark.slow
def test_jobs_also_overlap_without_a_helper(rehearsal, tmp_path):
    frame = people(200)[:8]
    without_helper(rehearsal)
    with in_threads(rehearsal) as alice:
        done = alice.notice(list(frame["id"]), "+5%..", k=1, max_changes=1, out=tmp_path)
    assert len({own.request.partition("-")[0] for own in done}) == 3
    assert [own.prediction for own in done] == rehearsal.predict(frame).tolist()
    assert queries_spent(rehearsal) == len(frame)
