"""Each model, with a helper or none, by ID or by linkage, with consent or none, on SQLite or PostgreSQL.

The slow tests run a subset in which every two choices meet. `scripts/test-deployments` runs all 48. Both
parties have a knock-out rule. A model is trained once, on SQLite, for all the cases that differ only in what
training does not depend on: consent, and where the records are moved afterwards.
"""

import functools
import itertools
import os
from typing import NamedTuple

import pandas as pd
import pytest
import yaml

import scfe
from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import AliceConfig, BobConfig
from scfe_core.state.ledger import Ledger
from scfe_core.state.move_and_restore import move_to_server
from scfe_core.state.records_database import Records
from scripts.benchmarks.households import ALICES_FIELDS, BOBS_FIELDS, households
from tests.support.postgres import postgres
from tests.support.records import new_database
from tests.support.rehearsals import TINY_STUDY, copied, edit_config, in_threads, prepared, without_helper

pytestmark = pytest.mark.slow


class Deployment(NamedTuple):
    model: str
    engine: str
    matching: str
    basis: str
    records: str


ALL = itertools.product(
    ["wide", "scorecard", "deep"],
    ["helper", "pair"],
    ["id", "link"],
    ["consent", "open"],
    ["sqlite", "postgresql"],
)
EVERY_TWO = [
    ("wide", "helper", "link", "open", "postgresql"),
    ("wide", "pair", "id", "consent", "sqlite"),
    ("scorecard", "helper", "id", "consent", "postgresql"),
    ("scorecard", "pair", "link", "open", "sqlite"),
    ("deep", "helper", "id", "open", "sqlite"),
    ("deep", "pair", "link", "consent", "postgresql"),
]
CASES = [Deployment(*own) for own in (ALL if os.environ.get("SCFE_ALL_DEPLOYMENTS") else EVERY_TWO)]

TABLES = households(170, shared=0.9, seed=3)
HIS_TABLE = TABLES.bob.assign(arrears=[int(row % 6 == 0) for row in range(len(TABLES.bob))])
NETWORK = {"network": {"layers": [8], "epochs": 60, "batch_size": 64}}
THRESHOLD, IN_ARREARS, LEAST_INCOME = 0.5, "An account is in arrears", 2100
ALICE = {
    "decision": {"goal": f"repaid:{THRESHOLD}..", "met": "Approved", "unmet": "Declined"},
    "columns": {"income": {"change": "increase"}},
    "knock_outs": [{"unless": f"income >= {LEAST_INCOME}", "reason": "The income is too low"}],
}
BOB = {
    "columns": {"score": {"change": "increase"}, "arrears": {"change": "decrease"}},
    "knock_outs": [{"unless": "arrears = 0", "reason": IN_ARREARS}],
}


def unprepared(folder, model, engine, matching):
    """Under Bob's default policy."""
    study = TINY_STUDY | {"model": model, "generator": "independent"} | (NETWORK if model == "deep" else {})
    hers, his, tables = ALICE | {"study": study}, BOB, (TABLES.alice, HIS_TABLE)
    if matching == "link":
        hers = hers | {"link": {"country": "NL", "fields": ALICES_FIELDS}}
        his = his | {"link": {"country": "NL", "fields": BOBS_FIELDS}}
    else:
        renamed = HIS_TABLE.replace({"id": {bob: alice for alice, bob in TABLES.pairs}})
        tables = TABLES.alice[["id", "income", "y"]], renamed[["id", "score", "arrears"]]
    rehearsal = scfe.Rehearsal.create(
        folder, *tables, id="id", target="y", alice_settings=hers, bob_settings=his, helper=engine == "helper"
    )
    config = yaml.safe_load(rehearsal.config("bob").read_text())
    rehearsal.config("bob").write_text(yaml.safe_dump(config | {"policy": {}}))
    return rehearsal


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return functools.cache(lambda *choices: prepared(unprepared(tmp_path_factory.mktemp("nodes"), *choices)))


@pytest.fixture(scope="module")
def server():
    with postgres() as url:
        yield url


def move_records(rehearsal, server):
    for role, kind in (("alice", AliceConfig), ("bob", BobConfig)):
        records = new_database(server, rehearsal.folder).model_dump(mode="json", exclude_none=True)
        edit_config(rehearsal, role, records=records)
        move_to_server(load_config(rehearsal.config(role), kind))


def bobs_ledger(rehearsal):
    return Ledger(Records.of(load_config(rehearsal.config("bob"), BobConfig))).entries()


def shared_people(rehearsal):
    """By Alice's ID: Bob's ID, both parties' columns, and the chance by the clear twin."""
    hers, his = (pd.read_csv(rehearsal.folder / f"{role}.csv", index_col="id") for role in ("alice", "bob"))
    people = rehearsal.links().join(hers["income"], on="alice").join(his[["score", "arrears"]], on="bob")
    return people.assign(chance=rehearsal.probabilities(people)["repaid"]).set_index("alice")


def is_approved(people):
    return (people.chance >= THRESHOLD) & (people.arrears == 0) & (people.income >= LEAST_INCOME)


@pytest.mark.parametrize("case", CASES, ids="-".join)
def test_it_works_or_is_refused_before_any_work(case, trained, server, tmp_path):
    if (case.model, case.engine) == ("deep", "pair"):
        rehearsal = without_helper(copied(trained("deep", "helper", case.matching), tmp_path / "nodes"))
    else:
        rehearsal = copied(trained(case.model, case.engine, case.matching), tmp_path / "nodes")
    if case.records == "postgresql":
        move_records(rehearsal, server)
    edit_config(rehearsal, "bob", policy={"require_consent": case.basis == "consent"})
    bob, people = rehearsal.config("bob"), shared_people(rehearsal)
    sample = people[(people.chance - THRESHOLD).abs() > 0.02][:30]
    others = people[30:].query(f"arrears == 1 and income >= {LEAST_INCOME}")
    applicant = rehearsal.probabilities(others.assign(arrears=0))["repaid"].idxmax()

    def consents(*ids):
        tokens = ((own, scfe.issue_consent(bob, people.bob[own]).consent) for own in ids)
        return dict(tokens) if case.basis == "consent" else None

    with in_threads(rehearsal) as alice:
        if (case.model, case.engine) == ("deep", "pair"):
            before = bobs_ledger(rehearsal)
            with pytest.raises(scfe.InputError, match="not trained without a helper"):
                alice.prepare(fresh=True)
            assert bobs_ledger(rehearsal) == before
        assert alice.refresh().aligned == len(people)

        told = alice.predict(list(sample.index), consents=consents(*sample.index))
        assert [own.goal_met for own in told] == is_approved(sample).tolist()
        assert {own.goal_met for own in told} == {True, False} and not any(own.probabilities for own in told)

        (issued,) = alice.notice(applicant, consents=consents(applicant), k=2, out=tmp_path)
        letter = scfe.open_notice(issued.file, scfe.person_code(bob, people.bob[applicant]))
        assert (issued.decision, letter.decision) == ("Declined", "Declined")
        assert letter.probabilities["repaid"] == pytest.approx(people.chance[applicant], abs=0.01)
        assert letter.reasons[0].reason == IN_ARREARS and letter.counterfactuals
        for option in letter.counterfactuals:
            row = people.loc[[applicant]].assign(**{name: own.to for name, own in option.changes.items()})
            assert is_approved(row.assign(chance=rehearsal.probabilities(row)["repaid"])).all()

        tokens, gaps = consents(applicant), []
        scfe.erase(bob, people.bob[applicant])
        assert alice.predict(applicant, consents=tokens, unanswered=gaps.append) == []
        assert [own.code for own in gaps] == ["withheld"]

    answers = [own for own in bobs_ledger(rehearsal) if own.action in ("predict", "notice")]
    assert sum(own.outcome == "released" for own in answers) == len(sample) + 1
