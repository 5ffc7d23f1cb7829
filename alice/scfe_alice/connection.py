"""Opens Alice's jobs. Each has links, keys and masks of its own, also when they are made ahead."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

from scfe_core.config.node_configs import AliceConfig
from scfe_core.errors import InputError, PeerError
from scfe_core.randomness import random_bytes
from scfe_core.state.folder import StateFolder
from scfe_core.wire.job_connections import Session
from scfe_core.wire.socket_channel import Observer
from scfe_core.wire.tls import Endpoint, contact
from scfe_joint.protocol.control_messages import Finished
from scfe_joint.protocol.engine_selection import Backend
from scfe_joint.protocol.job_context import Party, Reporter
from scfe_joint.protocol.messages import JobRequest, Standby

Connect = Callable[[JobRequest], AbstractContextManager[Party]]
"""Opens the job for a request. Alice checks all that she can before, since an error tells Bob something."""
_Job = tuple[Party, ExitStack]
_GRACE_SECONDS = 3
"""To replace the links that a job has taken."""


class Connector:
    def __init__(
        self, config: AliceConfig, state: StateFolder, reporter: Reporter, observer: Observer | None
    ) -> None:
        self._config, self._reporter, self._observer = config, reporter, observer
        self._endpoint = Endpoint.of(config)
        self.bob = contact(config, "bob")
        self.backend = Backend(config, state, self._endpoint)
        self._dials_ahead = False
        self._last_alive = -math.inf
        self._spare: Future[_Job] | None = None
        self._lock = threading.Lock()

    def keep_warm(self) -> None:
        """From now on, the next job's links are made before it is asked for."""
        self.backend.warm()
        self._dials_ahead = True
        self._replace_spare(None)

    @property
    def is_warm(self) -> bool:
        """Whether Bob, and any helper, stand by. If they were lost, they are dialled again."""
        spare = self._spare
        if spare is None or not spare.done():
            return time.monotonic() - self._last_alive < _GRACE_SECONDS
        if _is_alive(spare):
            self._last_alive = time.monotonic()
            return True
        self._last_alive = -math.inf
        self._drop(self._replace_spare(spare))
        return False

    def close(self) -> None:
        with self._lock:
            spare, self._spare, self._dials_ahead = self._spare, None, False
        if spare:
            spare.add_done_callback(self._drop)
        self.backend.close()

    @contextmanager
    def job(self, request: JobRequest, rows: int | None = None) -> Iterator[Party]:
        if objection := self.backend.objection(request, rows):
            raise InputError(*objection)
        spare = self._spare
        spare = self._replace_spare(spare) if spare and spare.done() else None
        is_ready = spare is not None and _is_alive(spare)
        if not is_ready:
            self._drop(spare)
        party, stack = spare.result() if spare and is_ready else self._dial(request)
        with stack:
            self._last_alive = time.monotonic()
            if is_ready:
                party.peer.send(self._addressed(request))
            yield party

    def _addressed(self, request: JobRequest) -> JobRequest:
        return request.model_copy(update={"has_helper": self._config.has_helper})

    def _dial(self, request: JobRequest) -> _Job:
        session_id, patience = random_bytes(16, "session"), self._config.timeout
        with ExitStack() as stack:
            session = stack.enter_context(Session(patience, self._observer))
            bob = session.add("bob", self._endpoint.dial(self.bob, session_id, patience).socket)
            bob.send(self._addressed(request))
            party = stack.enter_context(self.backend.joined(session, session_id, bob, self._reporter))
            return party, stack.pop_all()

    def _replace_spare(self, spare: Future[_Job] | None) -> Future[_Job] | None:
        """Hands it over, unless another thread was quicker."""
        with self._lock:
            if not self._dials_ahead or spare is not self._spare:
                return None
            self._spare = Future()
            # A pool's thread would hold up the program's exit for as long as it dials a peer that is down.
            threading.Thread(target=self._stand_by, args=(self._spare,), daemon=True).start()
            return spare

    def _stand_by(self, spare: Future[_Job]) -> None:
        try:
            spare.set_result(self._dial(Standby()))
        except Exception as error:
            spare.set_exception(error)

    @staticmethod
    def _drop(spare: Future[_Job] | None) -> None:
        if spare and not spare.exception():
            party, stack = spare.result()
            with suppress(PeerError), stack:
                party.peer.send(Finished())


def _is_alive(spare: Future[_Job]) -> bool:
    with suppress(PeerError):
        spare.result()[0].session.poll()
        return True
    return False
