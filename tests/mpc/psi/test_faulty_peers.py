"""One honest side against a stand-in for the other that departs from the protocol at one point."""

import numpy as np
import pytest

from scfe_core.errors import PeerError
from scfe_core.limits import MAX_ROWS
from scfe_mpc.psi import align_as_alice, align_as_bob
from scfe_mpc.psi.alignment import AlignAccept, AlignOffer
from scfe_mpc.psi.cipher import POINT_BYTES, Cipher, as_bytes, as_points
from scfe_mpc.psi.intersection import SharedIds, send_ids
from tests.support.links import run_parties

IDS = ["secret-1", "secret-2", "secret-3"]


def unchanged(points):
    return points


def off_curve(points):
    return np.full_like(points, 0xFF)


def one_more(points):
    return np.vstack([points, points[:1]])


def assert_refused(parties, fault):
    with pytest.raises(PeerError, match=fault) as caught:
        run_parties(parties)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("rows", "alter", "report", "fault"),
    [
        (-1, unchanged, [], "malformed AlignOffer"),
        (3, one_more, [], "another array"),
        (3, off_curve, [], "not on the curve"),
        (3, np.zeros_like, [], "not on the curve"),
        (3, unchanged, ["secret-9"], "not shared"),
        (3, unchanged, ["secret-withheld"], "not shared"),
        (3, unchanged, ["secret-2", "secret-1"], "not sorted and distinct"),
        (3, unchanged, ["secret-1", "secret-1"], "not sorted and distinct"),
        (1, unchanged, ["secret-1", "secret-2"], "more IDs than it announced"),
    ],
)
def test_bob_refuses_a_faulty_alice(rows, alter, report, fault):
    def alice(session):
        link = session.links["bob"]
        link.send(AlignOffer.model_construct(rows=rows))
        link.receive(AlignAccept)
        link.send_array("Alice's blinded IDs", alter(Cipher.fresh().encrypt(IDS[:rows])))
        link.receive_array("Bob's encrypted IDs", np.uint8, (3, POINT_BYTES))
        link.receive_array("Bob's answers", np.uint8, (rows, POINT_BYTES))
        send_ids(link, report)

    def bob(session):
        his = [*IDS, "secret-withheld"]
        align_as_bob(session.links["alice"], his, matched=None, max_peer_rows=9, tick=float, withheld=his[3:])

    assert_refused({"alice": alice, "bob": bob}, f"^alice .*{fault}")


def stand_in_bob(rows=3, alter_set=unchanged, alter_answers=unchanged, asked=3):
    def bob(session):
        link, cipher = session.links["alice"], Cipher.fresh()
        link.receive(AlignOffer)
        link.send(AlignAccept.model_construct(rows=rows))
        blinded = link.receive_array("Alice's blinded IDs", np.uint8, (asked, POINT_BYTES))
        own = as_points(sorted(as_bytes(cipher.encrypt(IDS[:rows]))))
        link.send_array("Bob's encrypted IDs", alter_set(own))
        link.send_array("Bob's answers", alter_answers(cipher.reencrypt(blinded)))
        link.receive(SharedIds)
        send_ids(link, [])

    return bob


@pytest.mark.parametrize(
    ("departure", "fault"),
    [
        ({"rows": MAX_ROWS + 1}, "malformed AlignAccept"),
        ({"alter_set": one_more}, "another array"),
        ({"alter_set": np.flipud}, "not sorted and distinct"),
        ({"alter_answers": lambda points: points[1:]}, "another array"),
        ({"alter_answers": off_curve}, "not on the curve"),
    ],
)
def test_alice_refuses_a_faulty_bob(departure, fault):
    def alice(session):
        align_as_alice(session.links["bob"], IDS, matched=None, max_peer_rows=10**6, tick=float)

    assert_refused({"alice": alice, "bob": stand_in_bob(**departure)}, f"^bob .*{fault}")


def test_alice_refuses_to_go_on_with_lists_that_differ():
    def alice(session):
        align_as_alice(session.links["bob"], IDS, matched=IDS, max_peer_rows=9, tick=float)

    assert_refused({"alice": alice, "bob": stand_in_bob(rows=1, asked=1)}, "^bob accepted a list")
