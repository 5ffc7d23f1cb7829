"""The default policy: one consent token buys one decision, and nothing else does."""

import json
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import scfe
from scfe_core.errors import InputError, PeerRefusedError
from tests.support.records import ledger_in
from tests.support.rehearsals import (
    DECISION,
    append_rows,
    command,
    copied,
    edit_config,
    in_threads,
    json_lines,
    people,
    queries_spent,
    under_default_policy,
)

NEW = people(3, seed=5).assign(id=["new-1", "new-2", "new-3"])


@pytest.fixture
def rehearsal(tiny_rehearsal, tmp_path):
    return under_default_policy(copied(tiny_rehearsal, tmp_path / "rehearsal"))


def tokens(rehearsal, *ids):
    return {person: scfe.issue_consent(rehearsal.config("bob"), person).consent for person in ids}


def expected(rehearsal, rows):
    return [DECISION["met"] if own >= 175 else DECISION["unmet"] for own in rehearsal.predict(rows)]


def entries(rehearsal, role):
    return ledger_in(rehearsal.folder / f"{role}-state").entries()


def test_a_token_buys_one_decision_and_no_prediction(rehearsal):
    rows, gaps = people(200)[:12], []
    consents = tokens(rehearsal, *rows["id"])
    with in_threads(rehearsal) as alice:
        answers = alice.predict(list(consents), consents=consents)
        assert not alice.predict(list(consents), consents=consents, unanswered=gaps.append)
    assert [own.decision for own in answers] == expected(rehearsal, rows)
    assert {own.decision for own in answers} == {DECISION["met"], DECISION["unmet"]}
    assert {own.prediction for own in answers} == {None}
    assert [own.code for own in gaps] == ["withheld"] * 12
    hers, his = (
        {(own.id, own.request, own.detail) for own in entries(rehearsal, role) if own.outcome == "released"}
        for role in ("alice", "bob")
    )
    assert len([own for own in hers & his if own[0] and own[2].startswith("consent ")]) == 12


def test_a_token_that_was_used_after_a_backup_buys_nothing_once_that_is_restored(rehearsal, tmp_path):
    consents, gaps = tokens(rehearsal, "0007"), []
    restored = copied(rehearsal, tmp_path / "backup")
    with in_threads(rehearsal) as alice:
        assert alice.predict("0007", consents=consents)
    done = command("bob", "records", "accept", restored.config("bob"))
    assert "used after the backup: 1." in done.stdout + done.stderr
    with in_threads(restored) as alice:
        assert not alice.predict("0007", consents=consents, unanswered=gaps.append)
        assert alice.predict("0007", consents=tokens(restored, "0007"))
    assert [own.code for own in gaps] == ["withheld"]
    assert "restore" in {own.action for own in entries(restored, "bob")}


def test_without_tokens_bob_answers_nothing_and_hears_no_id(rehearsal, tmp_path):
    heard = []
    with in_threads(
        rehearsal, {"bob": lambda _, frame: heard.append(bytes(frame.header + frame.body))}
    ) as alice:
        for ask in (alice.predict, lambda ids, **more: alice.notice(ids, out=tmp_path, **more)):
            for more in ({}, {"live": True}):
                with pytest.raises(PeerRefusedError, match="requires each person's consent"):
                    ask(["0123"], **more)
        for ask in (alice.explain, alice.attribute):
            with pytest.raises(PeerRefusedError, match="require_consent"):
                ask(["0123"])
        (alone,) = alice.predict("0123", fall_back=True)
    assert alone.fell_back and queries_spent(rehearsal) == 0
    assert not any(frame.endswith(b"0123") for frame in heard)


def test_a_token_buys_no_explanation_even_where_they_are_allowed(tiny_rehearsal, tmp_path):
    rehearsal = copied(tiny_rehearsal, tmp_path / "generous")
    with in_threads(rehearsal) as alice, pytest.raises(PeerRefusedError, match="buys one `notice`"):
        alice.explain("0001", "+5%..", consents=tokens(rehearsal, "0001"))


def test_all_tokens_that_are_not_valid_look_alike_and_cost_a_query(rehearsal):
    append_rows(rehearsal, "alice", NEW)
    edit_config(rehearsal, "bob", consent={"days": 1e-9})
    consents = tokens(rehearsal, "0001")
    edit_config(rehearsal, "bob", consent={"days": 1}, policy={"opt_out": "out.txt"})
    (rehearsal.folder / "out.txt").write_text("0006\n")
    consents |= tokens(rehearsal, "0002", "0003", "0004", "0006", "0007")
    assert scfe.withdraw_consent(rehearsal.config("bob"), "0002") == 1
    scfe.erase(rehearsal.config("bob"), "0007")
    friends = consents.pop("0004")
    consents |= {"0005": friends, "new-1": "consent-" + "a" * 32, "0008": "nonsense"}
    views, gaps = [], []

    def observe(sender, frame):
        if sender == "bob" and b"Heartbeat" not in frame.header and b"Granted" not in frame.header:
            views[-1].append((frame.header, bytes(frame.body) if b"masked" not in frame.header else None))

    with in_threads(rehearsal, {"alice": observe}) as alice:
        views.append([])
        alice.predict("0003", consents=consents)
        for person in consents:
            views.append([])
            alice.predict(person, consents=consents, unanswered=gaps.append)
        views.append([])
        assert alice.predict("0004", consents={"0004": friends})
    assert len(gaps) == len(consents) == 8 and len({(own.code, own.error) for own in gaps}) == 1
    assert all(view == views[1] for view in views[1:-1]) and views[0] != views[1]
    assert queries_spent(rehearsal) == 10


def test_a_token_that_got_no_answer_cannot_be_tried_again(rehearsal):
    """Or Alice would try it on models that have learnt different labels, and see which one answers."""
    append_rows(rehearsal, "alice", NEW[:1])
    append_rows(rehearsal, "bob", NEW[:1].assign(region="never seen"))
    consents, file = tokens(rehearsal, "new-1"), rehearsal.folder / "bob.csv"
    with in_threads(rehearsal) as alice:
        assert not alice.predict("new-1", consents=consents, unanswered=id)
        file.write_text(file.read_text().replace("never seen", "north"))
        assert not alice.predict("new-1", consents=consents, unanswered=id)
        assert alice.predict("new-1", consents=tokens(rehearsal, "new-1"))


def test_a_consented_answer_uses_the_present_rows_and_alices_own_values(rehearsal):
    append_rows(rehearsal, "bob", NEW)
    append_rows(rehearsal, "alice", NEW[:1])
    whole, file = people(200), rehearsal.folder / "bob.csv"
    person = whole[rehearsal.predict(whole) < 170][:1]
    corrected = person.assign(income=whole["income"].max(), region="north", rooms=8, plan="pro")
    table = pd.read_csv(file, dtype={"id": str}).set_index("id")
    table.loc[person["id"], ["income", "region"]] = corrected[["income", "region"]].to_numpy()
    table.to_csv(file)
    values = {
        person["id"].item(): {"rooms": 8, "plan": "pro"},
        "new-2": NEW.loc[1, ["age", "rooms", "plan", "joined"]].to_dict(),
    }
    consents = tokens(rehearsal, "new-1", "new-2", person["id"].item())
    with in_threads(rehearsal) as alice:
        answers = alice.predict(list(consents), consents=consents, values=values)
    assert [own.decision for own in answers] == expected(rehearsal, pd.concat([NEW[:2], corrected]))
    assert answers[2].decision == DECISION["met"]


def test_a_person_is_answered_three_times_in_a_period_and_bad_tokens_do_not_count(rehearsal):
    gaps = []
    with in_threads(rehearsal) as alice:
        alice.predict(["0001"] * 3, consents={"0001": "consent-wrong"}, unanswered=gaps.append)
        for _ in range(4):
            alice.predict("0001", consents=tokens(rehearsal, "0001"), unanswered=gaps.append)
    assert len(gaps) == 4 and all(own == gaps[0] for own in gaps)  # the limit looks like a wrong token


def test_requests_that_race_for_one_token_get_one_answer(rehearsal):
    consents = tokens(rehearsal, "0001")
    with in_threads(rehearsal) as alice, ThreadPoolExecutor(4) as pool:
        asked = [["0001"], ["0001"], ["0001"], ["0001", "0001"]]
        lists = pool.map(lambda ids: alice.predict(ids, consents=consents, unanswered=id), asked, timeout=120)
        assert sum(map(len, lists)) == 1
    assert (
        sum(own.action == "predict" and own.outcome == "released" for own in entries(rehearsal, "bob")) == 1
    )


def test_a_code_in_place_of_a_token_is_refused_and_neither_stored_nor_sent(rehearsal):
    given, gaps = scfe.issue_consent(rehearsal.config("bob"), "0001"), []
    mistyped = given.code[:-1] + "AB"[given.code.endswith("A")]
    with scfe.Alice(rehearsal.config("alice")) as alice:  # Bob is not even running
        for text in (
            given.code,
            given.code.replace("-", "").lower(),
            mistyped,
            f"https://a/#code={given.code}",
        ):
            with pytest.raises(InputError, match="ask Bob to replace it") as caught:
                alice.predict("0001", consents={"0001": text}, fall_back=True)
            assert text not in str(caught.value)
        alice.predict(["0001", "0002"], consents={"0001": given.code}, unanswered=gaps.append)
    assert [own.code for own in gaps] == ["code_given", "no_consent"]
    for role, secret in (("alice", given.code), ("bob", given.consent)):
        files = filter(lambda own: own.is_file(), (rehearsal.folder / f"{role}-state").rglob("*"))
        assert not any(secret[-12:].encode() in own.read_bytes() for own in files)


def test_a_notice_with_a_relative_goal_opens_nothing_to_alice(rehearsal, tmp_path):
    edit_config(
        rehearsal, "alice", decision=None, columns={"rooms": {"change": "any"}, "plan": {"change": "any"}}
    )
    row = people(200).query("rooms == 2 and plan == 'basic'")[:1]
    given = scfe.issue_consent(rehearsal.config("bob"), row["id"].item())
    with in_threads(rehearsal) as alice:
        with pytest.raises(InputError, match="has no `decision`"):
            alice.predict(given.id, consents={given.id: given.consent})
        (issued,) = alice.notice(given.id, "+3%..+15%", out=tmp_path, consents={given.id: given.consent})
    assert (issued.prediction, issued.decision, issued.goal_met) == (None, None, None)
    notice, (now,) = scfe.open_notice(issued.file, given.code), rehearsal.predict(row)
    assert notice.prediction == pytest.approx(now)
    assert notice.counterfactuals
    assert all(1.03 * now <= own.prediction <= 1.15 * now for own in notice.counterfactuals)


def test_the_commands_pass_tokens_one_by_one_and_in_a_file(rehearsal, tmp_path):
    edit_config(rehearsal, "bob", consent={"viewer_url": "https://bob.example.org/open"})
    ids = ["--id", "0001", "--id", "0002", "--id", "0003"]
    first, *rest = json_lines(command("bob", "consent", rehearsal.config("bob"), *ids, "--json"))
    assert {"id", "consent", "expires", "code"} <= first.keys()
    assert first["link"] == f"https://bob.example.org/open#code={first['code']}"
    lines = ["Consent;ID", *(f" {own['consent'].upper()};{own['id']}" for own in rest), ";0004"]
    (tmp_path / "consents.csv").write_text("\n".join(lines))
    config = rehearsal.config("alice")
    with in_threads(rehearsal):
        one = ["--id", "0001", "--consent", first["consent"], "--out", tmp_path, "--json"]
        (issued,) = json_lines(command("alice", "notice", config, *one))
        batch = command(
            "alice", "predict", config, "--consents", tmp_path / "consents.csv", "--keep-going", "--json"
        )
    assert scfe.open_notice(issued["file"], first["code"]).decision == issued["decision"]
    answers = list(map(json.loads, batch.stdout.splitlines()))
    assert [own.get("decision", own.get("code")) for own in answers] == [
        *expected(rehearsal, people(200)[2:4]),
        "no_consent",
    ]
