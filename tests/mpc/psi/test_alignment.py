import hashlib
import json
import time

import private_set_intersection.python as openmined
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scfe_core.errors import InputError, PeerError, RefusalError
from scfe_core.limits import MAX_NAME_LENGTH
from scfe_mpc.psi import align_as_alice, align_as_bob, intersection
from scfe_mpc.psi.cipher import POINT_BYTES, Cipher, as_bytes
from tests.support.links import run_parties


def people(start, stop):
    return [f"person-{number}" for number in range(start, stop)]


def ignore(fraction):
    pass


def alice(ids, matched=None, tick=ignore, max_peer_rows=10_000):
    return lambda session: align_as_alice(
        session.links["bob"], ids, matched=matched, max_peer_rows=max_peer_rows, tick=tick
    )


def bob(ids, matched=None, tick=ignore, max_peer_rows=10_000, withheld=()):
    return lambda session: align_as_bob(
        session.links["alice"],
        ids,
        matched=matched,
        max_peer_rows=max_peer_rows,
        tick=tick,
        withheld=withheld,
    )


def shared(hers, his, observers=None):
    results = run_parties({"alice": hers, "bob": his}, observers)
    assert results["alice"] == results["bob"]
    return list(results["alice"])


def transcript(hers, his):
    frames = {"alice": [], "bob": []}
    shared(hers, his, {name: lambda _, frame, seen=seen: seen.append(frame) for name, seen in frames.items()})
    return frames


def points_in(frames, purpose):
    data = b"".join(frame.body for frame in frames if purpose.encode() in frame.header)
    return [data[start : start + POINT_BYTES] for start in range(0, len(data), POINT_BYTES)]


ids = st.sets(st.text("aA é\u0301\0", max_size=2), max_size=25)


@given(ids, ids)
@settings(derandomize=True, deadline=None, max_examples=40)
def test_the_result_is_the_set_intersection(hers, his):
    results = run_parties({"alice": alice(list(hers)), "bob": bob(list(his))})
    expected = tuple(sorted(hers & his))
    assert results == {"alice": expected, "bob": expected}


@pytest.mark.parametrize("overlap", [499, 500, 501])
def test_rows_that_span_chunks_and_messages(monkeypatch, overlap):
    monkeypatch.setattr(intersection, "CHUNK_POINTS", 100)
    hers, his = people(0, 600), people(600 - overlap, 750)[::-1]
    assert shared(alice(hers), bob(his)) == sorted(people(600 - overlap, 600))


def test_the_longest_ids_fit_the_messages():
    longest = [str(number).rjust(MAX_NAME_LENGTH, "\1") for number in range(501)]
    assert shared(alice(longest), bob(longest)) == sorted(longest)


def test_unblinding_gives_the_librarys_own_raw_set():
    blind, key = Cipher.fresh(), 123456789
    server = openmined.server.CreateFromKey(key.to_bytes(32), True)
    setup = server.CreateSetupMessage(0, 5, people(0, 5), openmined.DataStructure.RAW)
    unblinded = blind.inverse().reencrypt(Cipher(key).reencrypt(blind.encrypt(people(0, 5))))
    assert sorted(as_bytes(unblinded)) == list(setup.raw.encrypted_elements)


def test_runs_share_no_point_and_show_no_private_id():
    first, second = (transcript(alice(people(10, 40)), bob(people(30, 60))) for _ in range(2))
    for receiver, purpose in (("alice", "Bob's encrypted IDs"), ("bob", "Alice's blinded IDs")):
        points = points_in(first[receiver], purpose)
        assert len(points) == 30
        assert not set(points) & set(points_in(second[receiver], purpose))
    everything = b"".join(frame.header + frame.body for frames in first.values() for frame in frames)
    assert [person for person in people(10, 60) if person.encode() in everything] == people(30, 40)


def test_bobs_set_is_sorted_across_chunks(monkeypatch):
    monkeypatch.setattr(intersection, "CHUNK_POINTS", 7)
    points = points_in(transcript(alice(["x"]), bob(people(0, 30)))["alice"], "Bob's encrypted IDs")
    assert len(points) == 30
    assert points == sorted(points)


def test_bob_refuses_more_rows_than_his_policy_allows():
    assert shared(alice(people(0, 5)), bob(people(4, 9), max_peer_rows=5)) == people(4, 5)
    with pytest.raises(RefusalError, match="Alice has 6 rows, and Bob's policy allows 5"):
        shared(alice(people(0, 6)), bob(people(4, 9), max_peer_rows=5))


def test_progress_rises_to_one_and_goes_on_while_the_peer_works(monkeypatch):
    monkeypatch.setattr(intersection, "CHUNK_POINTS", 10)
    ticks = []

    def stall(fraction):
        while fraction < 0.2 and ticks.count(0.5) < 4:  # she has blinded hers, and waits for him
            time.sleep(0.01)

    shared(alice(people(0, 30), tick=ticks.append), bob(people(0, 50), tick=stall))
    assert ticks.count(0.5) >= 4
    assert ticks == sorted(ticks)
    assert ticks[-1] == 1


@pytest.mark.parametrize("matched", [None, people(3, 8)])
@pytest.mark.parametrize("is_removed_already", [False, True])
def test_withheld_people_end_outside_the_result(matched, is_removed_already):
    withheld = ["person-4", "person-9", "nobody"]
    his = [person for person in people(3, 12) if not (is_removed_already and person in withheld)]
    result = shared(alice(people(0, 8), matched), bob(his, matched, withheld=withheld))
    assert result == ["person-3", *people(5, 8)]


def test_a_matched_list_counts_whatever_its_order_and_repeats():
    listed = people(4, 7)
    assert shared(alice(people(0, 9), listed * 2), bob(people(2, 20), listed[::-1])) == listed


def test_a_matched_list_costs_one_point_and_only_a_known_digest_is_sent():
    listed = people(4, 7)
    frames = transcript(alice(people(0, 9), listed), bob(people(2, 20), listed))
    assert len(points_in(frames["bob"], "Alice's blinded IDs")) == 1
    digest = hashlib.sha256(json.dumps(listed).encode()).hexdigest().encode()
    assert any(digest in frame.header for frame in frames["bob"])

    seen = []
    observers = dict.fromkeys(["alice", "bob"], lambda _, frame: seen.append(frame.header + frame.body))
    with pytest.raises(RefusalError, match="lists of matched IDs differ"):
        shared(alice(people(0, 9), listed), bob(people(2, 20), listed[1:]), observers)
    assert not any(digest in frame or b"person" in frame for frame in seen)


@pytest.mark.parametrize(
    ("hers", "his", "kind", "cause"),
    [
        (people(3, 5), people(3, 6), PeerError, "lists of matched IDs differ"),
        (people(1, 5), people(1, 5), PeerError, "an ID that his table lacks"),
        (people(6, 10), people(6, 10), InputError, "lacks 2 of the matched IDs; the first is entry 3"),
    ],
)
def test_alice_hears_what_is_wrong_with_the_lists(hers, his, kind, cause):
    heard = []

    def listen(session):
        try:
            alice(people(0, 8), hers)(session)
        except Exception as error:
            heard.append(error)
            raise

    with pytest.raises((RefusalError, InputError)):
        shared(listen, bob(people(2, 12), his))
    assert isinstance(heard[0], kind)
    assert cause in str(heard[0])
    assert "person" not in str(heard[0])
