"""The helper: it joins Alice's and Bob's calls into one job, deals randomness, and is MPyC's third party.

It holds no data, and stores nothing.
"""

import threading
import time
from dataclasses import dataclass, field

from scfe_core.config.node_configs import HelperConfig
from scfe_core.errors import PeerError
from scfe_core.wire.frames import Message
from scfe_core.wire.job_connections import Session
from scfe_core.wire.server import Server
from scfe_core.wire.socket_channel import Observer
from scfe_core.wire.tls import Connection, Endpoint
from scfe_joint.protocol.control_messages import Finished, Probe
from scfe_joint.protocol.task_registry import all_tasks
from scfe_mpc.computation_task import Task
from scfe_mpc.dealer.correlated_randomness import HelperSupply
from scfe_mpc.dealer.engine_with_dealer import SharedEngine
from scfe_mpc.fixed_point import zeros
from scfe_mpc.ranking.mpyc_relay import Final, Workers

ANNOUNCEMENTS: tuple[type[Message], ...] = (*all_tasks(), Final, Finished)
"""All that the helper is ever told, beside MPyC's own messages."""
_MAX_CALLERS = 1024
"""Bob limits the jobs. Here, callers who wait must not use up the places that their partners need."""


@dataclass
class _Rendezvous:
    first: Connection
    second: Connection | None = None
    is_complete: threading.Event = field(default_factory=threading.Event)


class Helper:
    def __init__(self, config: HelperConfig, observer: Observer | None = None) -> None:
        self._config = config
        self._observer = observer
        self._rendezvous: dict[bytes, _Rendezvous] = {}
        self._lock = threading.Lock()
        self._workers = Workers()
        self.server = Server(config.listen, Endpoint.of(config), ("alice", "bob"), self._handle, _MAX_CALLERS)

    def serve(self) -> None:
        with self._workers.warm():
            self.server.serve_forever()

    def _handle(self, connection: Connection) -> None:
        """The first caller's thread runs the job. The second's only hands its connection over."""
        with self._lock:
            rendezvous = self._rendezvous.setdefault(connection.session_id, _Rendezvous(connection))
            if rendezvous.first is not connection:
                if rendezvous.second or rendezvous.first.card.role == connection.card.role:
                    connection.socket.close()
                    raise PeerError(connection.card.role, "called twice for one job")
                rendezvous.second = connection
                rendezvous.is_complete.set()
                return
        try:
            with Session(self._config.timeout, self._observer) as session:
                first = session.add(connection.card.role, connection.socket)
                deadline = time.monotonic() + self._config.timeout
                while not rendezvous.is_complete.wait(0.05) and not first.has_message:
                    session.check()
                    if time.monotonic() > deadline:  # it may wait at another helper, for ever
                        absent = "bob" if connection.card.role == "alice" else "alice"
                        hint = "both configs must list the same helpers, in the same order"
                        raise PeerError(absent, "did not call this helper for the job", hint)
                if rendezvous.second is None:
                    first.receive(Probe)
                    return
                session.add(rendezvous.second.card.role, rendezvous.second.socket)
                assist(session, self._workers)
        finally:
            with self._lock:
                del self._rendezvous[connection.session_id]
            if rendezvous.second:
                rendezvous.second.socket.close()


def assist(session: Session, workers: Workers) -> None:
    """Does whatever Alice and Bob both announce, until they have finished."""
    alice, bob = session.links["alice"], session.links["bob"]
    supply = HelperSupply(alice, bob)
    while True:
        kind = next((kind for kind in ANNOUNCEMENTS if alice.next_is(kind)), Finished)
        announced = alice.receive(kind)
        if bob.receive(kind) != announced:
            raise bob.fault("announced another task than Alice")
        if isinstance(announced, Task):
            announced.deal(SharedEngine(supply))
            supply.flush()
        elif isinstance(announced, Final):
            workers.rank(session, announced, zeros(announced.rows, 2))
        else:
            return
