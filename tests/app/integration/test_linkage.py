"""Two parties with IDs of their own, from `init` to a notice."""

import json
import os
import re
import sqlite3
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

import scfe
from scfe_core.errors import InputError, PeerRefusedError
from scripts.benchmarks.households import ALICES_FIELDS, BOBS_FIELDS, households
from tests.support.records import ledger_in
from tests.support.rehearsals import (
    TINY_STUDY,
    append_rows,
    copied,
    edit_config,
    in_threads,
    prepared,
    without_helper,
)
from tests.support.transcripts import Transcript

PAGE = Path(__file__).parents[3] / "docs" / "linkage.md"
TABLES = households(300, seed=3)
NEW = {"given_name": "Nel", "surname": "Nieuw", "birth_date": "1985-06-07", "postcode": "1234AB"}
NEW |= {"street": "Dorpsweg 1", "email": "nel@example.org", "phone": "0612345678"}


def unprepared(folder, tables=TABLES):
    hers = {"study": TINY_STUDY, "decision": {"goal": "repaid:0.5..", "met": "Approved", "unmet": "Declined"}}
    hers |= {"link": {"country": "NL", "fields": ALICES_FIELDS}, "columns": {"dob": {"type": "date"}}}
    his = {"link": {"country": "NL", "fields": BOBS_FIELDS}, "columns": {"score": {"change": "increase"}}}
    return scfe.Rehearsal.create(
        folder, tables.alice, tables.bob, id="id", target="y", alice_settings=hers, bob_settings=his
    )


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return prepared(unprepared(tmp_path_factory.mktemp("linked")))


@pytest.fixture
def rehearsal(trained, tmp_path):
    return copied(trained, tmp_path / "rehearsal")


@pytest.fixture(scope="module")
def pairs(trained):
    return list(trained.links().itertuples(index=False, name=None))


def chances(rehearsal, pairs):
    hers, his = TABLES.alice.set_index("id"), TABLES.bob.set_index("id")
    rows = pd.DataFrame([{"income": hers["income"][a], "score": his["score"][b]} for a, b in pairs])
    return pytest.approx(rehearsal.probabilities(rows)["repaid"].tolist())


def told(answers):
    return [own.probabilities["repaid"] for own in answers]


def token(rehearsal, person):
    return scfe.issue_consent(rehearsal.config("bob"), person).consent


def newcomer(fields, person, **more):
    return pd.DataFrame([{fields[name]: own for name, own in NEW.items()} | {"id": person, **more}])


def test_the_nodes_train_on_the_twins_pairs_and_never_on_a_link_column(trained, pairs):
    twin = trained._twin()
    assert list(zip(twin.alice.people.ids, twin.bob.people.ids, strict=True)) == pairs
    assert set(pairs) <= TABLES.pairs and len(pairs) >= 0.97 * len(TABLES.pairs)
    assert [own.name for own in twin.schema.columns] == ["income", "score"]


def test_link_counts_the_matches_and_costs_a_prepare(rehearsal, pairs):
    edit_config(rehearsal, "bob", policy={"max_prepares": 2})
    with in_threads(rehearsal) as alice:
        done = alice.link()
        with pytest.raises(PeerRefusedError, match="max_prepares"):
            alice.link()
    assert done.matched == sum(done.by_key.values()) == len(pairs)
    assert done.fields["email"].blank == (TABLES.alice["mail"] == "").sum()


def test_link_counts_a_shared_id_too(tiny_rehearsal, tmp_path):
    rehearsal = copied(tiny_rehearsal, tmp_path / "rehearsal")
    with in_threads(rehearsal) as alice:
        assert alice.link().by_key == {"id": len(rehearsal.links())}


def test_neither_party_hears_an_id_or_a_name_of_the_others(rehearsal, pairs, tmp_path):
    heard, (hers, his) = [], pairs[0]
    listen = dict.fromkeys(("alice", "bob"), lambda _, frame: heard.append(bytes(frame.header + frame.body)))
    long_ids = {"alice": "alices-own-", "bob": "bobs-own-"}
    for role, start in long_ids.items():
        frame = getattr(TABLES, role)
        frame.assign(id=start + frame["id"]).to_csv(rehearsal.folder / f"{role}.csv", index=False)
    hers, consent = f"alices-own-{hers}", scfe.issue_consent(rehearsal.config("bob"), f"bobs-own-{his}")
    with in_threads(rehearsal, listen) as alice:
        alice.refresh()
        assert told([*alice.predict(hers), *alice.predict(hers, live=True)]) == chances(
            rehearsal, pairs[:1] * 2
        )
        (notice,) = alice.notice(hers, consents={hers: consent.consent}, out=tmp_path)
    assert scfe.open_notice(notice.file, consent.code).id == hers
    assert not re.search(rb"alices-own|bobs-own|example\.org", b"".join(heard))
    assert {own.id for own in ledger_in(rehearsal.folder / "bob-state").entries()} == {
        None,
        f"bobs-own-{his}",
    }


@pytest.mark.parametrize("has_helper", [True, False])
def test_another_persons_token_is_like_any_wrong_one_and_is_used_up(rehearsal, pairs, has_helper):
    (ann, at_bob), (friend, _), (third, _) = pairs[:3]
    hers, gaps = token(rehearsal, at_bob), []
    with in_threads(rehearsal if has_helper else without_helper(rehearsal)) as alice:
        consents = {friend: hers, third: "consent-" + "a" * 32, ann: token(rehearsal, at_bob)}
        answers = alice.predict(list(consents), consents=consents, unanswered=gaps.append)
        assert not alice.predict(ann, consents={ann: hers}, unanswered=gaps.append)
    assert told(answers) == chances(rehearsal, pairs[:1])
    assert [own.id for own in gaps] == [friend, third, ann]
    assert gaps[0].model_dump(exclude={"id"}) == gaps[1].model_dump(exclude={"id"})


def test_neither_party_can_tell_another_persons_token_from_what_is_sent(rehearsal, pairs, tmp_path):
    (rehearsal.folder / "out.txt").write_text(pairs[3][1])
    edit_config(rehearsal, "bob", policy={"opt_out": "out.txt", "release": "decision"})
    tokens = [token(rehearsal, pairs[at][1]) for at in (0, 4)] + ["consent-a", token(rehearsal, pairs[3][1])]
    consents = {own: given for (own, _), given in zip(pairs, tokens, strict=False)}
    transcript, gaps, out = Transcript(), [], tmp_path / "letters"
    out.mkdir()
    with in_threads(rehearsal, transcript.observers) as alice:
        (notice,) = alice.notice(list(consents), consents=consents, out=out, k=1, unanswered=gaps.append)
    assert list(out.iterdir()) == [notice.file] and [own.code for own in gaps] == ["withheld"] * 3
    to_alice = transcript.frames["alice", "bob"]
    assert [own.body for own in to_alice if own.purpose == "statuses"] == [b"\0"] * 4
    for own in (own for own in to_alice if own.purpose in ("decisions", "sealed part")):
        assert own.body.count(0) < 4 + len(own.body) / 50
    assert transcript.shapes("bob", "alice").keys() == {"consents"}
    used = [
        own.id
        for own in ledger_in(rehearsal.folder / "bob-state").entries()
        if own.action == "notice" and own.outcome == "released"
    ]
    assert used == [pairs[0][1], pairs[4][1]]


def test_a_newcomer_needs_a_token_or_a_refresh(rehearsal):
    append_rows(rehearsal, "alice", newcomer(ALICES_FIELDS, "a-new", income=3000, y=""))
    his = newcomer(BOBS_FIELDS, "b-new", score=700).assign(Surname="Getrouwd")
    with sqlite3.connect(rehearsal.folder / "bob.db") as database:
        pd.concat([TABLES.bob, his]).to_sql("people", database, index=False)
    database.close()
    edit_config(rehearsal, "bob", data={"path": None, "url": "sqlite:///bob.db", "table": "people"})
    expected = rehearsal.probabilities(pd.DataFrame({"income": [3000], "score": [700]}))["repaid"].tolist()
    given = {"walk-in": {"income": 3000, "first": "NEL", "mail": NEW["email"]}}
    with in_threads(rehearsal) as alice:
        with pytest.raises(InputError, match="consent token, or run `refresh`"):
            alice.predict("a-new", live=True)
        answers = alice.predict("a-new", consents={"a-new": token(rehearsal, "b-new")})
        answers += alice.predict("walk-in", consents={"walk-in": token(rehearsal, "b-new")}, values=given)
        assert alice.refresh().added == 1
        answers += alice.predict("a-new", live=True)
    assert told(answers) == pytest.approx(expected * 3)


def test_opt_outs_erasure_and_access_take_each_partys_own_ids(rehearsal, pairs):
    (rehearsal.folder / "out.txt").write_text(pairs[2][1])
    edit_config(rehearsal, "bob", policy={"opt_out": "out.txt"})
    assert scfe.access(rehearsal.config("bob"), pairs[1][1]).models
    scfe.erase(rehearsal.config("alice"), pairs[0][0])
    scfe.erase(rehearsal.config("bob"), pairs[1][1])
    with in_threads(rehearsal) as alice:
        for _ in ("before a refresh", "after it"):
            answers = alice.predict([own for own, _ in pairs[:6]], unanswered=lambda _: None)
            assert [own.id for own in answers] == [own for own, _ in pairs[3:6]]
            assert told(answers) == chances(rehearsal, pairs[3:6])
            assert alice.refresh().aligned == len(rehearsal.links()) == len(pairs) - 3


def test_both_configs_and_the_model_must_agree_on_linking(rehearsal, pairs):
    ignored = {name: {"type": "ignore"} for name in ALICES_FIELDS.values()}
    edit_config(rehearsal, "alice", link=None, columns=ignored)
    with in_threads(rehearsal) as alice:
        with pytest.raises(PeerRefusedError, match="only Bob's config has `link`"):
            alice.link()
        with pytest.raises(InputError, match="run `refresh`"):
            alice.predict(pairs[0][0])


def test_a_corrected_name_makes_prepare_link_anew(rehearsal, pairs):
    gone = TABLES.alice["id"] == pairs[0][0]
    table = TABLES.alice.assign(
        first=TABLES.alice["first"].mask(gone, ""), dob=TABLES.alice["dob"].mask(gone, "")
    )
    table.to_csv(rehearsal.folder / "alice.csv", index=False)
    with in_threads(rehearsal) as alice:
        assert alice.prepare().aligned == len(pairs) - 1


@pytest.mark.slow
def test_validation_joins_the_right_rows(rehearsal):
    more = households(300, seed=4)
    append_rows(rehearsal, "alice", more.alice.assign(id="n" + more.alice["id"]))
    append_rows(rehearsal, "bob", more.bob.assign(id="n" + more.bob["id"]))
    with in_threads(rehearsal) as alice:
        alice.refresh()
        assert alice.validate(newer=True).joint > 0.8


@pytest.mark.slow
def test_the_pages_commands_run(tmp_path, monkeypatch):
    hers, his = min(TABLES.pairs)
    swaps = ({hers: "A42", "A42": hers}, {his: "B17", "B17": his})
    tables = TABLES._replace(
        alice=TABLES.alice.replace({"id": swaps[0]}), bob=TABLES.bob.replace({"id": swaps[1]})
    )
    rehearsal, page = unprepared(tmp_path, tables), PAGE.read_text()
    for role, block in re.findall(r"(?s)```yaml\n# (\w+)\.yaml\n(.*?)```", page):
        edit_config(rehearsal, role, **yaml.safe_load(block))
    config = yaml.safe_load(rehearsal.config("bob").read_text())
    rehearsal.config("bob").write_text(yaml.safe_dump(config | {"policy": {}}))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    script = "".join(re.findall(r"(?s)```sh\n(.*?)```", page))
    with in_threads(rehearsal):
        done = subprocess.run(
            ["bash", "-ec", script], cwd=tmp_path, capture_output=True, text=True, timeout=300
        )
    assert done.returncode == 0, done.stderr
    assert "names+birth_date" in done.stdout and "of no use for linking" in done.stdout
    code = json.loads((tmp_path / "consent.json").read_text())["code"]
    assert scfe.open_notice(next(tmp_path.glob("**/*.notice")), code).id == "A42"
