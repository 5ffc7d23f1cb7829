"""What each of three parties learns when one of them fails."""

import socket
import time

import numpy as np
import pytest

from scfe_core.errors import InputError, PeerError, PeerRefusedError, RefusalError
from scfe_core.wire.job_connections import Session
from scfe_core.wire.peer_link import Block
from scfe_core.wire.socket_channel import MAX_INBOX_BYTES
from tests.support.links import run_parties


def heard_by_the_others(error):
    """Bob fails while Alice and the helper wait for each other."""
    heard, frames = {}, []

    def fail(session):
        raise error

    def wait_for(name, peer):
        def wait(session):
            with pytest.raises(PeerError) as caught:
                session.links[peer].receive(Block)
            heard[name] = caught.value
            raise caught.value

        return wait

    parties = {"alice": wait_for("alice", "helper"), "bob": fail, "helper": wait_for("helper", "alice")}
    with pytest.raises(type(error)):
        run_parties(parties, {"helper": lambda sender, frame: frames.append(frame.header)})
    return heard, b"".join(frames)


def test_a_failure_names_the_party_and_nothing_of_its_cause():
    heard, _ = heard_by_the_others(InputError("line 7 of salaries.csv"))
    for error in (heard["alice"], heard["helper"]):
        assert (error.peer, error.problem, error.exit_status) == ("bob", "stopped the job", 3)


def test_a_refusal_tells_its_reason_to_the_peer_but_not_to_the_helper():
    heard, helper_received = heard_by_the_others(RefusalError("the budget is spent"))
    assert str(heard["alice"]) == "bob refused: the budget is spent"
    assert isinstance(heard["alice"], PeerRefusedError)
    assert heard["helper"].peer == "bob" and not isinstance(heard["helper"], PeerRefusedError)
    assert b"Abort" in helper_received
    assert b"budget" not in helper_received


@pytest.mark.parametrize("step", ["receiving", "sending", "computing"])
def test_a_silent_link_is_noticed_at_any_step_and_stays_failed(step):
    near, far = socket.socketpair()
    with far, pytest.raises(PeerError, match="bob has been silent"), Session(0.3) as session:
        link = session.add("bob", near)
        with pytest.raises(PeerError, match="bob has been silent"):
            if step == "receiving":
                link.receive(Block)
            elif step == "sending":
                link.send_array("x", np.zeros(1 << 20))
            else:
                for _ in range(200):
                    time.sleep(0.05)
                    session.check()
        link.send_array("x", np.zeros(1))


def test_a_sender_cannot_run_further_ahead_than_the_inbox_holds():
    array = np.arange(2 * MAX_INBOX_BYTES // 8)

    def receive_late(session):
        link = session.links["alice"]
        session.wait(lambda: link.bytes_moved > MAX_INBOX_BYTES)
        time.sleep(0.5)
        return link.bytes_moved, link.receive_array("x", np.int64, array.shape)

    parties = {"alice": lambda session: session.links["bob"].send_array("x", array), "bob": receive_late}
    buffered, received = run_parties(parties)["bob"]
    assert buffered < 1.2 * MAX_INBOX_BYTES
    assert np.array_equal(received, array)


def test_polling_finds_a_lost_peer_before_the_keeper_thread_does():
    near, far = socket.socketpair()
    with pytest.raises(PeerError, match="bob dropped"), Session(20) as session, session.lock:
        session.add("bob", near)  # holding the lock keeps the keeper thread from reading
        far.close()
        session.poll()
        pytest.fail("the loss went unnoticed")
