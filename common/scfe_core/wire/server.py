"""A listener that outlives any one job: each caller gets a thread, and no failure ends the server."""

import contextlib
import logging
import socket
import ssl
import threading
import traceback
from collections.abc import Callable, Sequence

from scfe_core.config.value_types import split_address
from scfe_core.errors import InputError, ScfeError
from scfe_core.type_aliases import Role
from scfe_core.wire.tls import Connection, Endpoint

MAX_UNAUTHENTICATED = 128
"""Connections that have not yet shown a certificate. Past this, the oldest is dropped."""
MAX_JOBS = 32

log = logging.getLogger(__name__)


def listen_on(address: str) -> socket.socket:
    """A listening socket at HOST:PORT. `[::]` takes callers over IPv4 too."""
    host, port = split_address(address)
    if ":" not in host:
        return socket.create_server((host, port))
    is_dual = socket.has_dualstack_ipv6()
    return socket.create_server((host, port), family=socket.AF_INET6, dualstack_ipv6=is_dual)


class Server:
    """Passes each authenticated connection to `handle`, which must close it."""

    def __init__(
        self,
        address: str,
        endpoint: Endpoint,
        callers: Sequence[Role],
        handle: Callable[[Connection], None],
        max_jobs: int = MAX_JOBS,
    ) -> None:
        try:
            self._listener = listen_on(address)
        except OSError as error:
            raise InputError(
                f"cannot listen on {address}: {error.strerror}", "is this node running already?"
            ) from None
        self._listener.settimeout(0.2)
        self._address = address
        self._endpoint = endpoint
        self._callers = callers
        self._handle = handle
        self._unauthenticated: list[socket.socket] = []
        self._lock = threading.Lock()
        self._jobs = threading.BoundedSemaphore(max_jobs)
        self._stopped = threading.Event()

    def serve_forever(self) -> None:
        log.info("%s is listening on %s", self._endpoint.card.role, self._address)
        with self._listener:
            while not self._stopped.is_set():
                try:
                    raw, _ = self._listener.accept()
                    threading.Thread(target=self._serve_caller, args=(raw,), daemon=True).start()
                except TimeoutError:
                    pass
                except OSError as error:
                    log.warning("cannot accept a connection: %s", error.strerror)
                    self._stopped.wait(0.2)

    def stop(self) -> None:
        self._stopped.set()

    def _serve_caller(self, raw: socket.socket) -> None:
        try:
            connection = self._authenticate(raw)
        except ssl.SSLCertVerificationError:
            log.warning("refused a caller whose certificate is unknown or expired")
            return
        except ScfeError as error:
            log.warning("refused a caller: %s", error)
            return
        except OSError:
            return  # a health check, a port scan or an idle connection
        try:
            with self._jobs:
                self._handle(connection)
        except ScfeError as error:
            log.warning("a job ended: %s", error)
        except Exception as error:
            # An unforeseen error's text may quote data, so only its type and place are logged.
            place = "".join(traceback.format_tb(error.__traceback__))
            log.error("a job failed with %s at:\n%s", type(error).__name__, place)

    def _authenticate(self, raw: socket.socket) -> Connection:
        with raw, raw.dup() as handle:  # TLS takes `raw` over, so eviction needs a handle of its own
            with self._lock:
                self._unauthenticated.append(handle)
                if len(self._unauthenticated) > MAX_UNAUTHENTICATED:
                    with contextlib.suppress(OSError):
                        self._unauthenticated.pop(0).shutdown(socket.SHUT_RDWR)
            try:
                return self._endpoint.accept(raw, self._callers)
            finally:
                with self._lock, contextlib.suppress(ValueError):
                    self._unauthenticated.remove(handle)
