"""Each party is killed at each step of the commands for consent, linkage, reports and records.

The rehearsal is a scorecard between linked tables, under Bob's default policy.
"""

import itertools
from collections import Counter
from contextlib import ExitStack, suppress

import pytest

import scfe
from scfe_bob.consent.notice_access_codes import hand_out_report_code
from scfe_bob.consent.token_store import issue_consents
from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import BobConfig
from scfe_core.errors import PeerError, StateError
from scfe_core.state.move_and_restore import move_to_server
from tests.app.integration.test_deployments import (
    bobs_ledger,
    is_approved,
    shared_people,
    unprepared,
)
from tests.support.killing import is_killed, serving
from tests.support.postgres import postgres
from tests.support.records import ledger_in, new_database
from tests.support.rehearsals import copied, edit_config, in_threads, prepared

pytestmark = pytest.mark.slow
BUDGETS = {"max_queries_per_person": None, "max_prepares": 1000, "max_validations": 1000}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    rehearsal = prepared(unprepared(tmp_path_factory.mktemp("kills"), "scorecard", "helper", "link"))
    edit_config(rehearsal, "bob", policy=BUDGETS | {"allow_synthetic": True})
    return rehearsal


@pytest.fixture
def rehearsal(trained, tmp_path):
    return copied(trained, tmp_path / "copy")


@pytest.fixture(scope="module")
def batch(trained):
    people = shared_people(trained)
    return people[(people.chance - 0.5).abs() > 0.1][:3]


def bobs_config(rehearsal):
    return load_config(rehearsal.config("bob"), BobConfig)


def call(rehearsal, method, arguments, observer=None):
    with scfe.Alice(rehearsal.config("alice"), progress=False, observer=observer) as alice:
        return getattr(alice, method)(**arguments)


def after_each_kill(rehearsal, victim, method, new_arguments):
    """Yields the arguments of each call that was cut off, while all the nodes serve again."""
    with ExitStack() as others:
        for role in {"bob", "helper"} - {victim}:
            others.enter_context(serving(rehearsal, role))
        for step in itertools.count():
            arguments = new_arguments(rehearsal.folder / f"out-{step}")
            if victim == "alice":
                if not is_killed(step, call, rehearsal, method, arguments):
                    break
                yield arguments
                continue
            with serving(rehearsal, victim, step) as node:
                with suppress(PeerError):
                    call(rehearsal, method, arguments)
                if node.is_alive():
                    node.join(1)
                if node.is_alive():
                    break
            with serving(rehearsal, victim):
                yield arguments
    assert step > 0


@pytest.mark.parametrize(
    ("method", "victim"),
    [("notice", "alice"), ("notice", "bob"), ("predict", "alice"), ("predict", "helper")],
)
def test_each_token_of_a_batch_buys_exactly_one_answer(rehearsal, batch, method, victim):
    def with_new_tokens(out):
        given = issue_consents(bobs_config(rehearsal), list(batch.bob))
        consents = dict(zip(batch.index, (own.consent for own in given), strict=True))
        return {"ids": list(consents), "consents": consents} | ({"out": out} if method == "notice" else {})

    def released(entries):
        return [own for own in entries if (own.action, own.outcome) == (method, "released")]

    decisions = is_approved(batch).map({True: "Approved", False: "Declined"})
    for tries, arguments in enumerate(after_each_kill(rehearsal, victim, method, with_new_tokens), 1):
        call(rehearsal, method, arguments | {"unanswered": id})
        hers = released(ledger_in(rehearsal.folder / "alice-state").entries())
        assert Counter(own.id for own in released(bobs_ledger(rehearsal))) == dict.fromkeys(batch.bob, tries)
        assert Counter((own.id, own.told["decision"]) for own in hers) == dict.fromkeys(
            decisions.items(), tries
        )
        if method == "notice":
            files = list(arguments["out"].glob("*.notice"))
            assert len(files) == len(batch), tries
            for own in hers[-len(batch) :]:
                code = scfe.person_code(rehearsal.config("bob"), batch.bob[own.id])
                letter = scfe.open_notice(arguments["out"] / f"{own.request}.notice", code)
                assert letter.decision == decisions[own.id]


@pytest.mark.parametrize("victim", ["alice", "bob"])
def test_link(rehearsal, victim):
    expected = len(rehearsal.links())
    for _ in after_each_kill(rehearsal, victim, "link", lambda _: {}):
        assert call(rehearsal, "link", {}).matched == expected


@pytest.mark.parametrize("victim", ["alice", "bob"])
def test_the_synthetic_table_is_whole_or_absent(rehearsal, victim, tmp_path):
    with in_threads(rehearsal) as alice:
        alice.synthetic(whole := tmp_path / "whole.csv")
    for arguments in after_each_kill(
        rehearsal, victim, "synthetic", lambda out: {"out": out.with_suffix(".csv")}
    ):
        assert not arguments["out"].exists() or arguments["out"].read_bytes() == whole.read_bytes()
        call(rehearsal, "synthetic", arguments)
        assert arguments["out"].read_bytes() == whole.read_bytes()


@pytest.mark.parametrize("victim", ["alice", "bob"])
def test_a_model_report_that_was_written_opens(rehearsal, victim):
    def opened(file):
        (*_, last) = (own for own in bobs_ledger(rehearsal) if own.action == "inspect")
        return scfe.open_report(file, hand_out_report_code(bobs_config(rehearsal), last.request))

    for arguments in after_each_kill(rehearsal, victim, "inspect", lambda out: {"out": out}):
        assert not arguments["out"].exists() or opened(arguments["out"]).importance
    with in_threads(rehearsal) as alice:
        assert opened(alice.inspect(rehearsal.folder / "report").file).importance


def issue(rehearsal, people, observer=None):
    issue_consents(bobs_config(rehearsal), people)


def withdraw(rehearsal, person, observer=None):
    scfe.withdraw_consent(rehearsal.config("bob"), person)


def test_consents_are_issued_and_withdrawn_together_with_their_ledger_entries(rehearsal, batch):
    def counts(action):
        held = sum(len(scfe.access(rehearsal.config("bob"), own).consents) for own in batch.bob)
        return held, sum(own.action == action for own in bobs_ledger(rehearsal))

    for step in itertools.count():
        if not is_killed(step, issue, rehearsal, list(batch.bob)):
            break
        held, recorded = counts("consent")
        assert held == recorded and held % len(batch) == 0
    assert step > 0 and (issued := counts("consent")[0]) >= len(batch)
    for step in itertools.count():
        if not is_killed(step, withdraw, rehearsal, batch.bob.iloc[0]):
            break
        assert sum(counts("withdraw")) == issued
    assert step > 0 and counts("withdraw") == (issued * 2 // 3, issued // 3)


def report_code(rehearsal, request, observer=None):
    return hand_out_report_code(bobs_config(rehearsal), request)


def test_a_reports_code_stays_the_same(rehearsal):
    with in_threads(rehearsal) as alice:
        issued = alice.inspect(rehearsal.folder / "report")
    for step in itertools.count():
        if not is_killed(step, report_code, rehearsal, issued.request):
            break
        assert scfe.open_report(issued.file, report_code(rehearsal, issued.request)).importance
    assert step > 0


def move(rehearsal, observer=None):
    move_to_server(bobs_config(rehearsal))


def test_records_that_are_half_moved_are_refused_or_whole(rehearsal, batch, tmp_path):
    issue(rehearsal, list(batch.bob))
    scfe.erase(rehearsal.config("bob"), batch.bob.iloc[0])
    entries, held = bobs_ledger(rehearsal), scfe.access(rehearsal.config("bob"), batch.bob.iloc[1])
    with postgres() as server:
        for step in itertools.count():
            own = copied(rehearsal, tmp_path / str(step))
            records = new_database(server, own.folder).model_dump(mode="json", exclude_none=True)
            edit_config(own, "bob", records=records)
            if not is_killed(step, move, own):
                break
            with suppress(StateError):
                assert bobs_ledger(own) == entries
                assert not (own.folder / "bob-state/records.sqlite").exists()  # no erasure would reach it
            move(own)
            assert bobs_ledger(own) == entries and not list(own.folder.glob("bob-state/records.sqlite*"))
            assert scfe.access(own.config("bob"), batch.bob.iloc[1]).consents == held.consents
    assert step > 1
