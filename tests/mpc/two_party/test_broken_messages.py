"""Whatever the peer sends, a party either goes on or blames the peer: nothing else is raised."""

import copy
from collections import deque

import numpy as np
import pytest

from scfe_core.errors import PeerError
from scfe_core.wire.frames import Frame
from scfe_core.wire.peer_link import Block, Link
from scfe_mpc.engine_interface import BOTH
from scfe_mpc.two_party.engine_without_dealer import PairEngine
from scfe_mpc.two_party.lattice.bfv import MESSAGE_BYTES, SECRETS, reply_size
from tests.support.links import run_parties

X = np.arange(169).reshape(13, 13)
PROTOCOLS = {
    "ot": lambda engine: engine.relu(X[0], 7),
    "matrices": lambda engine: engine.matmul(X, X),
    "slots": lambda engine: engine.multiply(np.arange(2500), np.arange(2500)),
}


class Replay(Link):
    """A peer that sends these frames, whatever it is sent."""

    def __init__(self, name, frames):
        self.name, self._frames = name, deque(frames)

    has_message = False

    def send(self, message, body=b""):
        pass

    def receive_with_body(self, kind):
        frame = self._frames.popleft()
        return frame.parse(kind), copy.copy(frame.body)


@pytest.fixture(scope="module")
def recorded():
    """For each protocol and each sender, the frames of an honest run."""
    frames = {(name, sender): [] for name in PROTOCOLS for sender in BOTH}
    for name, protocol in PROTOCOLS.items():

        def note(sender, frame, name=name):
            if frame.holds(Block):
                frames[name, sender].append(frame)

        def play(session, protocol=protocol):
            protocol(PairEngine(*session.links.values()))

        run_parties(dict.fromkeys(BOTH, play), dict.fromkeys(BOTH, note))
    return frames


def replay(name, sender, frames, at, body):
    PROTOCOLS[name](
        PairEngine(Replay(sender, [*frames[:at], Frame(frames[at].header, body), *frames[at + 1 :]]))
    )


@pytest.mark.parametrize(("name", "sender"), [("ot", "alice"), ("ot", "bob"), ("matrices", "bob")])
def test_each_message_is_refused_if_it_is_short(recorded, name, sender):
    frames = recorded[name, sender]
    for at, frame in enumerate(frames):
        with pytest.raises(PeerError, match="sent another array"):
            replay(name, sender, frames, at, frame.body[:-1])


@pytest.mark.parametrize("name", PROTOCOLS)
@pytest.mark.parametrize("octet", [0, 255])
def test_points_keys_ciphertexts_and_replies_are_checked(recorded, name, octet):
    frames = recorded[name, "bob"]
    checked = [at for at, frame in enumerate(frames) if frame.parse(Block).purpose != "masked"][:3]
    sizes = [len(frames[at].body) for at in checked]
    assert name == "ot" or sizes[:2] == [SECRETS * MESSAGE_BYTES, MESSAGE_BYTES]
    assert name != "matrices" or sizes[2] == reply_size(X.size)
    for at in checked:
        with pytest.raises(PeerError, match=r"not on the curve|broken ciphertext"):
            replay(name, "bob", frames, at, bytearray([octet]) * len(frames[at].body))


@pytest.mark.parametrize("sender", BOTH)
@pytest.mark.parametrize("octet", [0, 255])
def test_any_bytes_will_do_for_a_masked_value(recorded, sender, octet):
    for name, protocol in PROTOCOLS.items():
        frames = [
            Frame(frame.header, bytearray([octet]) * len(frame.body))
            if frame.parse(Block).purpose == "masked"
            else frame
            for frame in recorded[name, sender]
        ]
        assert protocol(PairEngine(Replay(sender, frames))).dtype == np.int64
