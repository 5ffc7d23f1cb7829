"""Alice's readiness, which includes Bob's."""

from contextlib import suppress

from scfe_alice.client import Alice
from scfe_alice.service.schemas import Health
from scfe_core.errors import PeerError, ScfeError
from scfe_core.randomness import random_bytes
from scfe_core.state.records_database import Records
from scfe_core.wire.job_connections import Session
from scfe_core.wire.tls import Endpoint, contact
from scfe_joint.governance.checks.readiness import Readiness
from scfe_joint.model.storage.registry import open_model
from scfe_joint.protocol.messages import ReadinessProbe, ReadinessReply

_DIALLING_SECONDS, _SILENCE_SECONDS = 0.5, 5


class HealthCheck:
    def __init__(self, alice: Alice) -> None:
        self._alice, self._endpoint = alice, Endpoint.of(alice.config)
        self._model: str | None = None
        self._readiness = Readiness(alice.config, model=self._find_model, bob=self._ask_bob)

    def health(self) -> Health:
        failing, stand_by = self._readiness.failing(), False
        with suppress(ScfeError):  # its upkeep needs the records, whose failure is listed already
            stand_by = self._alice.keep_warm()
        is_ready = stand_by and not failing
        return Health(is_ready=is_ready, model=self._model, peers_stand_by=stand_by, failing=failing)

    def _find_model(self) -> None:
        try:
            self._model = open_model(Records.of(self._alice.config)).id
        except ScfeError:
            self._model = None
            raise

    def _ask_bob(self) -> None:
        dialled = self._endpoint.dial(
            contact(self._alice.config, "bob"), random_bytes(16, "session"), _DIALLING_SECONDS
        )
        with Session(_SILENCE_SECONDS) as session:
            bob = session.add("bob", dialled.socket)
            bob.send(ReadinessProbe(model=self._model))
            reply = bob.receive(ReadinessReply)
        if not reply.is_ready:
            raise PeerError("bob", "is not ready, or lacks the current model", "his log has the cause")
