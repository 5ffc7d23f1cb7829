"""A real server on loopback meets each fault of a caller, and then still serves an honest one."""

import contextlib
import dataclasses
import queue
import socket
import ssl
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from scfe_core.errors import InputError, PeerError
from scfe_core.wire import server as server_module
from scfe_core.wire.frames import MAX_BODY_BYTES, Message, encode
from scfe_core.wire.job_connections import Session
from scfe_core.wire.keys_and_certificates import create_identity
from scfe_core.wire.peer_link import Block
from scfe_core.wire.server import Server
from scfe_core.wire.socket_channel import Bye
from scfe_core.wire.tls import Contact, Endpoint
from tests.support.servers import listening

SESSION_ID = bytes(range(16))
GREETING = b"scfe\x00\x03" + SESSION_ID
ROLE_OF = {"alice": "alice", "bob": "bob", "helper": "helper", "stranger": "alice", "expired": "alice"}


class Ask(Message):
    factor: float
    busy_seconds: float = 0


ASK = encode(Ask(factor=2))
BLOCK = Block(purpose="x", dtype="float64", shape=(2,))


class Bob:
    """Multiplies a caller's array. He trusts the helper's card too, but only Alice may call."""

    def __init__(self, folder):
        self.folder, self.timeout = folder, 20
        self.cards = {
            name: create_identity(role, *self.files(name), days=-0.5 if name == "expired" else 1)
            for name, role in ROLE_OF.items()
        }
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = probe.getsockname()
        self.contact = Contact("bob", self.cards["bob"], f"127.0.0.1:{self.address[1]}")
        self.endings = queue.SimpleQueue()
        self.session_ids = []

    def files(self, name):
        return self.folder / f"{name}.key", self.folder / f"{name}.card"

    def endpoint(self, name, trusts=("bob",)):
        return Endpoint(ROLE_OF[name], *self.files(name), [self.cards[other] for other in trusts])

    @contextlib.contextmanager
    def serving(self):
        endpoint = self.endpoint("bob", ["alice", "helper", "expired"])
        server = Server(self.contact.address, endpoint, ["alice"], self.handle)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.stop()

    def handle(self, connection):
        self.session_ids.append(connection.session_id)
        try:
            with Session(self.timeout) as session:
                link = session.add(connection.card.role, connection.socket)
                ask, array = link.receive(Ask), link.receive_array("x", np.float64, (2,))
                if not ask.factor:
                    raise LookupError(f"no row holds {array[0]}")
                time.sleep(ask.busy_seconds)
                link.send_array("x", array * ask.factor)
        except Exception as error:
            self.endings.put(error)
            raise

    def ask(self, factor=2, busy_seconds=0, caller="alice"):
        with Session(self.timeout) as session:
            link = session.add("bob", self.endpoint(caller).dial(self.contact, SESSION_ID, 10).socket)
            link.send(Ask(factor=factor, busy_seconds=busy_seconds))
            link.send_array("x", np.array([1234.5, 3]))
            return (link.receive_array("x", np.float64, (2,)) / [1234.5, 3]).tolist()

    def open_tls(self, caller="alice", version=ssl.TLSVersion.TLSv1_3):
        """A connection made without scfe's own client."""
        context = ssl.create_default_context(cadata=self.cards["bob"].der)
        context.check_hostname, context.maximum_version = False, version
        context.verify_flags = ssl.VERIFY_DEFAULT
        if caller:
            context.load_cert_chain(*self.files(caller)[::-1])
        return context.wrap_socket(socket.create_connection(self.address, timeout=10))


@pytest.fixture
def bob(tmp_path):
    node = Bob(tmp_path)
    with node.serving():
        yield node
        node.timeout = 20
        assert node.ask() == [2, 2], "the server did not live on"


def logged(caplog, text):
    """The server writes its log after it has hung up."""
    deadline = time.monotonic() + 10
    while text not in caplog.text and time.monotonic() < deadline:
        time.sleep(0.01)
    return text in caplog.text


def test_a_whole_job_in_the_bytes_of_the_protocol(bob):
    with bob.open_tls() as connection, connection.makefile("rb") as stream:
        assert connection.version() == "TLSv1.3"
        connection.sendall(GREETING + ASK + encode(BLOCK, struct.pack("<2d", 1, 3)) + encode(Bye()))
        received = stream.read().replace(b"\0\0\0\x0c\0\0\0\0Heartbeat {}", b"")
    assert received == b"scfe\x00\x03" + bytes(16) + encode(BLOCK, struct.pack("<2d", 2, 6)) + encode(Bye())
    assert bob.session_ids == [SESSION_ID]


@pytest.mark.parametrize(("caller", "reason"), [("stranger", "unknown"), ("helper", "helper may not call")])
def test_an_unknown_card_or_a_trusted_one_in_the_wrong_role_is_refused(bob, caplog, caller, reason):
    with pytest.raises(PeerError, match=r"bob at .* did not accept our certificate"):
        bob.ask(caller=caller)
    assert logged(caplog, reason)
    assert not bob.session_ids


@pytest.mark.parametrize(
    "how", [{"caller": None}, {"caller": "expired"}, {"version": ssl.TLSVersion.TLSv1_2}]
)
def test_no_card_an_expired_one_or_an_older_tls_gets_no_greeting(bob, how):
    answer = b""
    with contextlib.suppress(ssl.SSLError, ConnectionError), bob.open_tls(**how) as connection:
        connection.sendall(GREETING)
        answer = connection.recv(22)
    assert (answer, bob.session_ids) == (b"", [])


def test_a_caller_refuses_a_server_with_another_card_even_one_that_it_trusts(bob):
    expected = dataclasses.replace(bob.contact, name="helper", card=bob.cards["helper"])
    with pytest.raises(PeerError, match=r"helper at .* shows a card that is not trusted"):
        bob.endpoint("alice", ["bob", "helper"]).dial(expected, SESSION_ID, 1)


@pytest.mark.parametrize(
    ("start", "reason"),
    [
        (b"scfe\x00\x01", "speaks protocol version 1, and this node version 3 (upgrade scfe at alice"),
        (b"scfe\x00\x04", "speaks protocol version 4, and this node version 3 (upgrade scfe here"),
        (b"GET / ", "does not speak"),
    ],
)
def test_another_protocol_is_told_our_version_and_refused(bob, caplog, start, reason):
    with bob.open_tls() as connection, connection.makefile("rb") as stream:
        connection.sendall(start + SESSION_ID)
        assert stream.read() == b"scfe\x00\x03" + bytes(16)
    assert logged(caplog, reason)
    assert not bob.session_ids


FAULTS = {
    "oversized": (struct.pack(">II", 10, MAX_BODY_BYTES + 1), "sent an oversized message"),
    "misordered": (encode(BLOCK, bytes(16)) + ASK, "sent another message where Ask was due"),
    "repeated": (ASK + ASK, "sent another message where Block was due"),
    "non-finite field": (ASK.replace(b"2.0", b"NaN"), "sent a malformed Ask"),
    "non-finite array": (ASK + encode(BLOCK, struct.pack("<2d", 1, np.inf)), "not finite"),
    "short array": (ASK + encode(BLOCK, bytes(15)), "sent another array"),
    "early goodbye": (ASK + encode(Bye()), "ended the job early"),
    "one too many": (ASK + encode(BLOCK, bytes(16)) + ASK + encode(Bye()), "sent more than the protocol"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_message_ends_its_job_only(bob, fault):
    sent, problem = FAULTS[fault]
    with bob.open_tls() as connection:
        connection.sendall(GREETING + sent)
        ending = bob.endings.get(timeout=10)
    assert ending.peer == "alice"
    assert problem in ending.problem


@pytest.mark.parametrize("kept", [0, 5, 12, len(ASK) + 65])
def test_a_truncated_message_ends_its_job_only(bob, kept):
    with bob.endpoint("alice").dial(bob.contact, SESSION_ID, 1).socket as connection:
        connection.sendall((ASK + encode(BLOCK, bytes(16)))[:kept])
    assert str(bob.endings.get(timeout=10)) == "alice dropped the connection"


def test_an_unforeseen_error_reaches_neither_the_caller_nor_the_log(bob, caplog):
    with pytest.raises(PeerError, match="bob stopped the job") as caught:
        bob.ask(factor=0)
    assert logged(caplog, "a job failed with LookupError")
    assert "1234.5" not in caplog.text + str(caught.value)


def test_idle_connections_block_no_one_and_the_oldest_is_dropped(bob, monkeypatch):
    monkeypatch.setattr(server_module, "MAX_UNAUTHENTICATED", 4)
    with contextlib.ExitStack() as stack:
        oldest = stack.enter_context(bob.open_tls())
        stack.enter_context(bob.endpoint("alice").dial(bob.contact, SESSION_ID, 1).socket)
        for _ in range(8):
            stack.enter_context(socket.create_connection(bob.address))
        oldest.settimeout(5)
        with contextlib.suppress(ssl.SSLError):
            assert oldest.recv(1) == b""
        assert bob.ask() == [2, 2]


def test_a_silent_caller_is_noticed(bob):
    bob.timeout = 0.5
    with bob.open_tls() as connection:
        connection.sendall(GREETING + ASK[:20])
        assert str(bob.endings.get(timeout=10)) == "alice has been silent for 0.5 seconds"


def test_a_long_honest_step_is_not_taken_for_silence(bob):
    bob.timeout = 1.5
    assert bob.ask(busy_seconds=3.2) == [2, 2]


def test_simultaneous_callers_each_get_their_own_answer(bob):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(bob.ask, [1, 2, 4, 8], [0.1] * 4, timeout=60)) == [
            [1, 1],
            [2, 2],
            [4, 4],
            [8, 8],
        ]


def test_a_second_server_on_the_same_port_is_refused(bob):
    with pytest.raises(InputError, match="running already"), bob.serving():
        pass


def test_a_caller_waits_for_a_server_that_starts_later_but_not_for_ever(tmp_path):
    node = Bob(tmp_path)
    with pytest.raises(PeerError, match="bob is not reachable"):
        node.endpoint("alice").dial(node.contact, SESSION_ID, 0.2)
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(node.ask)
        time.sleep(0.3)
        with node.serving():
            assert answer.result(30) == [2, 2]


def test_a_server_on_every_ipv6_address_takes_an_ipv4_caller(tmp_path):
    bob = Bob(tmp_path)
    server = Server(f"[::]:{bob.address[1]}", bob.endpoint("bob", ["alice"]), ["alice"], bob.handle)
    with listening([server]):
        assert bob.ask() == [2, 2]


def test_a_caller_outlasts_a_balancer_that_hangs_up_and_goes_on_to_a_replica(bob):
    with socket.create_server(("127.0.0.1", 0)) as balancer, ThreadPoolExecutor(1) as pool:
        balancer.settimeout(10)
        hung_up = pool.submit(lambda: balancer.accept()[0].close())
        contact = Contact(
            "bob", bob.cards["bob"], f"127.0.0.1:{balancer.getsockname()[1]}", (bob.contact.address,)
        )
        bob.endpoint("alice").dial(contact, SESSION_ID, 0).socket.close()
        hung_up.result()
