"""Opens mutual TLS 1.3 connections with pinned certificates. The only module that touches TLS set-up.

After the handshake each side sends a greeting whose layout never changes, so that any two releases
can tell that they differ: b"scfe", the protocol version (u16, big-endian) and the session's 16-byte ID.
"""

import logging
import socket
import ssl
import struct
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from scfe_core.config.node_configs import ProgramConfig
from scfe_core.config.value_types import split_address
from scfe_core.errors import InputError, PeerError
from scfe_core.type_aliases import Role
from scfe_core.wire.keys_and_certificates import Card, read_card

PROTOCOL_VERSION = 3
GREETING = struct.Struct(">4sH16s")
_MAGIC = b"scfe"
_HANDSHAKE_SECONDS = 10
_REDIAL_SECONDS = 0.1

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Connection:
    socket: socket.socket
    card: Card
    session_id: bytes


@dataclass(frozen=True)
class Contact:
    """A peer that can be dialled. `name` is what errors call it."""

    name: str
    card: Card
    address: str
    replicas: tuple[str, ...] = ()
    """Further addresses at which the same peer answers."""


class Endpoint:
    """One party's own identity, and the cards that it trusts."""

    def __init__(self, role: Role, key: Path, certificate: Path, trusted: Sequence[Card]) -> None:
        self.card = read_card(certificate, role)
        if self.card.days_left <= 0:
            raise InputError(f"the card {certificate} has expired", "make a new key with `init`")
        self._files = (certificate, key)
        self._trusted = {card.der: card for card in trusted}
        self._server = self._context(ssl.PROTOCOL_TLS_SERVER, trusted)
        self._server.num_tickets = 0  # a resumed session would skip the certificates

    @classmethod
    def of(cls, config: ProgramConfig) -> Self:
        cards = [read_card(peer.path, peer.role) for peer in config.peer_cards.values()]
        return cls(config.role, config.key, config.certificate, cards)

    def _context(self, protocol: int, trusted: Sequence[Card]) -> ssl.SSLContext:
        context = ssl.SSLContext(protocol)
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        context.check_hostname = False  # the whole certificate is pinned instead
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(cadata=b"".join(card.der for card in trusted))
        certificate, key = self._files
        try:
            context.load_cert_chain(certificate, key, password="")
        except ssl.SSLError:
            raise InputError(f"{key} is not the key of the card {certificate}") from None
        except OSError as error:
            raise InputError(f"cannot read the key {key}: {error.strerror}") from None
        return context

    def dial(
        self, peer: Contact, session_id: bytes, patience: float, check: Callable[[], None] = lambda: None
    ) -> Connection:
        """Keeps dialling for `patience` seconds, so that nodes may start in any order."""
        context = self._context(ssl.PROTOCOL_TLS_CLIENT, [peer.card])
        addresses = (peer.address, *peer.replicas)
        # Alice and Bob must meet at the same helper, so the job's ID decides where both begin.
        first, started, has_logged = session_id[0] % len(addresses), time.monotonic(), False
        while True:
            for address in addresses[first:] + addresses[:first]:
                try:
                    return Connection(_open(context, peer, address, session_id), peer.card, session_id)
                except OSError as error:
                    cause = "it hung up" if isinstance(error, ssl.SSLError) else error.strerror or "no answer"
            waited, places = time.monotonic() - started, " or ".join(addresses)
            if waited >= patience:
                hint = "check that its node is running and that the port is open"
                raise PeerError(peer.name, f"is not reachable at {places}: {cause}", hint)
            if waited > 2 and not has_logged:
                log.info("waiting for %s at %s", peer.name, places)
                has_logged = True
            check()
            time.sleep(_REDIAL_SECONDS)

    def accept(self, raw: socket.socket, callers: Sequence[Role]) -> Connection:
        """Authenticates a caller, whose role is the one on its pinned card."""
        _set_options(raw)
        secured = self._server.wrap_socket(raw, server_side=True)
        try:
            card = self._trusted.get(secured.getpeercert(binary_form=True) or b"")
            if card is None or card.role not in callers:
                raise PeerError(card.role if card else "an unknown party", "may not call this node")
            greeting = _read_greeting(secured)
            secured.sendall(GREETING.pack(_MAGIC, PROTOCOL_VERSION, bytes(16)))
            return Connection(secured, card, _check_greeting(greeting, card.role))
        except BaseException:
            secured.close()
            raise


def contact(config: ProgramConfig, name: str) -> Contact:
    peer = config.peer_cards[name]
    card = read_card(peer.path, peer.role)
    if (address := peer.address or card.address) is None:
        raise InputError(f"{name}'s card holds no address", "give its address in the config")
    return Contact(name, card, address, peer.replicas)


def _open(context: ssl.SSLContext, peer: Contact, address: str, session_id: bytes) -> ssl.SSLSocket:
    """Raises an `OSError` if no node is there. A load balancer without one accepts, and then hangs up."""
    with socket.create_connection(split_address(address), timeout=3) as raw, ExitStack() as on_failure:
        _set_options(raw)
        secured = None
        try:
            secured = on_failure.enter_context(context.wrap_socket(raw))
            if secured.getpeercert(binary_form=True) != peer.card.der:
                raise ssl.SSLCertVerificationError
            secured.sendall(GREETING.pack(_MAGIC, PROTOCOL_VERSION, session_id))
            _check_greeting(_read_greeting(secured), peer.name)
        except ssl.SSLCertVerificationError:
            fault = "has an expired card" if peer.card.days_left <= 0 else "shows a card that is not trusted"
            hint = "compare fingerprints, then `trust` its current card"
            raise PeerError(peer.name, f"at {address} {fault}", hint) from None
        except TimeoutError:
            raise PeerError(peer.name, f"at {address} does not answer") from None
        except OSError as error:
            if secured is None and isinstance(error, ConnectionError | ssl.SSLEOFError):
                raise  # TLS 1.3 refuses a caller's certificate only after the caller's handshake has ended
            hint = "it must `trust` our card and then restart"
            raise PeerError(peer.name, f"at {address} did not accept our certificate", hint) from None
        on_failure.pop_all()
        return secured


def _set_options(raw: socket.socket) -> None:
    raw.settimeout(_HANDSHAKE_SECONDS)
    raw.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _read_greeting(secured: ssl.SSLSocket) -> bytes:
    greeting = b""
    while len(greeting) < GREETING.size:
        part = secured.recv(GREETING.size - len(greeting))
        if not part:
            raise ConnectionError("closed before its greeting")
        greeting += part
    return greeting


def _check_greeting(greeting: bytes, peer: str) -> bytes:
    magic, version, session_id = GREETING.unpack(greeting)
    if magic != _MAGIC:
        raise PeerError(peer, "does not speak scfe's protocol")
    if version != PROTOCOL_VERSION:
        older = f"at {peer}" if version < PROTOCOL_VERSION else "here"
        raise PeerError(
            peer,
            f"speaks protocol version {version}, and this node version {PROTOCOL_VERSION}",
            f"upgrade scfe {older}: all nodes need the same release",
        )
    return bytes(session_id)
