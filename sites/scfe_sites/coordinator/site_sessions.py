"""The sites of one run. Each has a session of its own, so that losing one leaves the others untouched."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Self, TypeVar

from scfe_core.errors import InputError, PeerError, PeerRefusedError
from scfe_core.randomness import random_bytes
from scfe_core.wire.job_connections import Session
from scfe_core.wire.peer_link import Link
from scfe_core.wire.tls import Contact, Endpoint, contact
from scfe_sites.config import MAX_SITES, CoordinatorConfig
from scfe_sites.messages import Admission, EndRun, Proposal

T = TypeVar("T")
log = logging.getLogger(__name__)


class Connector:
    """Knows the trusted sites, and opens sessions to them."""

    def __init__(self, config: CoordinatorConfig) -> None:
        self.contacts = _contacts(config)
        self._endpoint = Endpoint.of(config)
        self._timeout = config.timeout

    @contextmanager
    def link_to(
        self, site: Contact, patience: float, check: Callable[[], None] = lambda: None
    ) -> Iterator[Link]:
        connection = self._endpoint.dial(site, random_bytes(16, "session"), patience, check)
        with Session(self._timeout) as session:
            yield session.add(site.name, connection.socket)


def _contacts(config: CoordinatorConfig) -> list[Contact]:
    peers = config.peer_cards
    if not config.min_sites <= len(peers) <= MAX_SITES:
        raise InputError(
            f"a run needs {config.min_sites} to {MAX_SITES} sites, and {config.sites} lists {len(peers)}",
            "add each site's card with `scfe-alice sites trust`",
        )
    if unknown := config.addresses.keys() - peers.keys():
        raise InputError(f"`addresses` names `{min(unknown)}`, but {config.sites} holds no such card")
    contacts: dict[bytes, Contact] = {}
    for name, peer in peers.items():
        site = contact(config, name)
        if twin := contacts.get(site.card.der):
            raise InputError(f"{peer.path} is the same card as {twin.name}'s", "remove one")
        contacts[site.card.der] = site
    return list(contacts.values())


@dataclass(frozen=True)
class _SiteSession:
    link: Link
    closing: ExitStack

    def close(self, error: BaseException | None) -> None:
        if error:
            self.closing.__exit__(type(error), error, None)
            return
        with suppress(PeerError), self.closing:
            self.link.send(EndRun())


class SiteSessions:
    """An absent site is dialled in the background, and takes part again from the round after it answers."""

    def __init__(self, connector: Connector, config: CoordinatorConfig, proposal: Proposal) -> None:
        self.missed = dict.fromkeys((site.name for site in connector.contacts), 0)
        """The number of rounds that went on without each site."""
        self._connector, self._config, self._proposal = connector, config, proposal
        self._invited = connector.contacts
        self._sessions: dict[str, _SiteSession] = {}
        self._calls: dict[str, Future[_SiteSession]] = {}
        self._absent: dict[str, PeerError] = {}
        self._has_ended = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._has_ended.set()

        def close_once_open(call: Future[_SiteSession]) -> None:
            if call.exception() is None:
                call.result().close(error)

        for call in self._calls.values():
            call.add_done_callback(close_once_open)
        for session in self._sessions.values():
            session.close(error)

    def connect(self) -> None:
        """Waits for every site to admit the run, refuse it or stay away. Nothing is spent until then."""
        self._dial_absent_sites()
        wait(self._calls.values())
        self._add_answered_calls()
        self._require_min_sites()
        self._invited = [
            site
            for site in self._invited
            if site.name in self._sessions or not isinstance(self._absent[site.name], PeerRefusedError)
        ]

    def ask(self, request: Callable[[Link], None], reply: Callable[[Link], T]) -> dict[str, T]:
        """One round: all sites work at once, and one that fails or is late is left out."""
        self._add_answered_calls()
        self._dial_absent_sites()
        for name, session in list(self._sessions.items()):
            with self._dropping_on_error(name):
                request(session.link)
        deadline, replies = time.monotonic() + self._config.round_timeout, {}
        for name, session in sorted(self._sessions.items()):
            with self._dropping_on_error(name):
                self._await(session.link, deadline)
                replies[name] = reply(session.link)
        self._require_min_sites()
        for name in self.missed.keys() - replies.keys():
            self.missed[name] += 1
        return replies

    def _await(self, link: Link, deadline: float) -> None:
        def is_in_time() -> None:
            if not link.has_message and time.monotonic() > deadline:
                raise link.fault(f"did not answer within {self._config.round_timeout:g} seconds")

        link.wait_for_message(is_in_time)

    @contextmanager
    def _dropping_on_error(self, name: str) -> Iterator[None]:
        try:
            yield
        except PeerError as error:
            self._sessions.pop(name).close(error)
            self._note_absence(name, error)

    def _note_absence(self, name: str, error: PeerError) -> None:
        if name not in self._absent:
            log.warning("left out: %s", error.message)
        self._absent[name] = error

    def _require_min_sites(self) -> None:
        if len(self._sessions) < self._config.min_sites:
            reasons = "".join(f"\n  - {error}" for error in self._absent.values())
            raise PeerError(
                "too few sites",
                f"are left: {len(self._sessions)}, and `min_sites` is {self._config.min_sites}{reasons}",
            )

    def _dial_absent_sites(self) -> None:
        for site in self._invited:
            if site.name not in self._sessions and site.name not in self._calls:
                self._calls[site.name] = in_background(self._join, site)

    def _add_answered_calls(self) -> None:
        for name in [name for name, call in self._calls.items() if call.done()]:
            try:
                self._sessions[name] = self._calls.pop(name).result()
            except PeerError as error:
                self._note_absence(name, error)
            else:
                if self._absent.pop(name, None):
                    log.info("%s takes part again", name)

    def _join(self, site: Contact) -> _SiteSession:
        def is_still_wanted() -> None:
            if self._has_ended.is_set():
                raise PeerError(site.name, "is no longer needed")

        with ExitStack() as closing:
            link = closing.enter_context(self._connector.link_to(site, self._config.timeout, is_still_wanted))
            link.send(self._proposal)
            self._await(link, time.monotonic() + self._config.round_timeout)
            link.receive(Admission)
            return _SiteSession(link, closing.pop_all())


def in_background(work: Callable[[Contact], T], site: Contact) -> Future[T]:
    """Unlike an executor's threads, this one does not hold up Ctrl-C while it dials."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work(site))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
