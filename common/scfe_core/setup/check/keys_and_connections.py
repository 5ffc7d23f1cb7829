"""The checks that every role needs: its key, the cards, its port and its peers."""

import errno
import socket
import ssl
import stat
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from scfe_core.config.node_configs import ProgramConfig
from scfe_core.config.sections.service import is_loopback
from scfe_core.config.value_types import split_address
from scfe_core.errors import InputError
from scfe_core.randomness import random_bytes
from scfe_core.setup.check.config import is_set
from scfe_core.setup.check.findings import Findings
from scfe_core.wire.frames import M, Message
from scfe_core.wire.job_connections import Session
from scfe_core.wire.keys_and_certificates import Card, read_card
from scfe_core.wire.server import listen_on
from scfe_core.wire.tls import PROTOCOL_VERSION, Contact, Endpoint, contact

_DIALLING_SECONDS = 1
_SILENCE_SECONDS = 5
_NOTICE_DAYS = 30


class NodeCheck:
    def __init__(self, findings: Findings, config: ProgramConfig, *, is_offline: bool) -> None:
        """Checks the key, all cards and any port. The config may lack its faulty sections."""
        findings.add("ok", "version", f"scfe {version('scfe')}, protocol version {PROTOCOL_VERSION}")
        self.findings, self._config, self._is_offline = findings, config, is_offline
        self._endpoint, self._trusted = _own_endpoint(findings, config), set[str]()
        for name, peer in getattr(config, "peer_cards", {}).items():
            with findings.catching(subject := f"{name}'s card"):
                renewal = "ask its owner for a new one, and `trust` it with --replace"
                _note_card(findings, subject, read_card(peer.path, peer.role), renewal)
                self._trusted.add(name)
        if "listen" in type(config).model_fields:
            self._check_port(config)

    def probe(self, name: str, question: Message | None = None, answer: type[M] | None = None) -> M | None:
        """Calls each address of a peer as a job would. With no question, it hangs up after the greeting."""
        if self._is_offline or self._endpoint is None or name not in self._trusted:
            lacking = "dialling needs its card, and this party's key and card"
            self.findings.add("skipped", name, "--offline" if self._is_offline else lacking)
            return None
        reply = None
        with self.findings.catching(name):
            peer = contact(self._config, name)
            for address in (peer.address, *peer.replicas):
                with self.findings.catching(name):
                    received = _call(self._endpoint, Contact(name, peer.card, address), question, answer)
                    self.findings.add(
                        "ok", name, f"at {address} accepts our card and speaks our protocol version"
                    )
                    reply = reply or received
        return reply

    def _check_port(self, config: Any) -> None:
        if self._is_offline:
            self.findings.add("skipped", "port", "--offline")
        elif is_set(self.findings, "port", config, "listen"):
            with self.findings.catching("port"):
                _check_port(self.findings, config.listen, self._endpoint.card if self._endpoint else None)


def _call(endpoint: Endpoint, peer: Contact, question: Message | None, answer: type[M] | None) -> M | None:
    connection = endpoint.dial(peer, random_bytes(16, "session"), _DIALLING_SECONDS)
    if question is None:
        connection.socket.close()
        return None
    with Session(_SILENCE_SECONDS) as session:
        link = session.add(peer.name, connection.socket)
        link.send(question)
        return link.receive(answer) if answer else None


def _own_endpoint(findings: Findings, config: ProgramConfig) -> Endpoint | None:
    """None where this party's own key or card is unusable."""
    if not is_set(findings, "key", config, "key", "certificate"):
        return None
    with findings.catching("key"):
        if stat.S_IMODE(config.key.stat().st_mode) & 0o077:
            findings.add("warning", "key", f"other users have access to {config.key}", "give it mode 600")
    with findings.catching("own card"):
        card = read_card(config.certificate, config.role)
        _note_card(findings, "own card", card, "run `init` in a new folder, and move its key and card here")
        if config.key.exists():
            with findings.catching("key"):
                # To dial needs no trusted callers, so a peer's missing card does not hide the other peer.
                return Endpoint(config.role, config.key, config.certificate, [card])
    return None


def _note_card(findings: Findings, subject: str, card: Card, renewal: str) -> None:
    day = f"{card.expires:%Y-%m-%d}"
    if card.days_left <= 0:
        raise InputError(f"it expired on {day}", renewal)
    if card.days_left < _NOTICE_DAYS:
        findings.add("warning", subject, f"{card.fingerprint}, expires soon: on {day}", renewal)
    else:
        findings.add("ok", subject, f"{card.fingerprint}, until {day}")


def _check_port(findings: Findings, listen: str, card: Card | None) -> None:
    """All is well if this node is running on the port, and also if it could start there."""
    host, port = split_address(listen)
    try:
        with listen_on(listen):
            findings.add("ok", "port", f"{listen} is free: this node is not running, but `serve` can start")
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise InputError(
                f"cannot listen on {listen}: {(error.strerror or '').split(' (while')[0]}",
                f"`listen` is an address of this machine, such as 0.0.0.0:{port} for all of them",
            ) from None
        if card is None:
            findings.add("skipped", "port", f"{listen} is in use; to tell by whom needs this party's card")
        elif _card_shown(host, port) == card.der:
            findings.add("ok", "port", f"this node is running on {listen}")
        else:
            raise InputError(
                f"{listen} is in use, but not by a node with this card",
                "stop that program or change `listen`; after a new key, restart this node",
            ) from None
    advertised = split_address(card.address)[0] if card and card.address else None
    if advertised and _resolves_to_loopback(host) and not is_loopback(advertised):
        findings.add(
            "warning",
            "port",
            f"{listen} is a loopback address here, so other machines cannot reach it",
            f"unless a proxy forwards to it, set `listen: 0.0.0.0:{port}`",
        )


def _card_shown(host: str, port: int) -> bytes | None:
    """A server shows its certificate before it asks for the caller's, so this needs no trust."""
    own_host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    with suppress(OSError):
        return ssl.PEM_cert_to_DER_cert(
            ssl.get_server_certificate((own_host, port), timeout=_SILENCE_SECONDS)
        )
    return None


def _resolves_to_loopback(host: str) -> bool:
    """Debian and others map a machine's own name to 127.0.1.1."""
    return all(is_loopback(str(found[4][0])) for found in socket.getaddrinfo(host, None))
