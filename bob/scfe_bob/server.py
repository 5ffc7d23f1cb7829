"""Bob's node: a server that takes Alice's requests, each as one job."""

import functools
import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from scfe_bob import training_requests, validation_requests
from scfe_bob.policy.enforcement import PolicyGate, terms
from scfe_bob.policy.opt_outs import withheld_from
from scfe_bob.query.answers_for_retries import StoredReleases
from scfe_bob.query.bob_steps import QueryJob
from scfe_bob.query.row_lookup import RowLookup
from scfe_core.config.node_configs import BobConfig
from scfe_core.errors import InputError, OutageError, RefusalError, StateError
from scfe_core.randomness import random_bytes
from scfe_core.state.ledger import Ledger
from scfe_core.state.records_database import Records
from scfe_core.wire.job_connections import Session
from scfe_core.wire.peer_link import Link
from scfe_core.wire.server import Server
from scfe_core.wire.socket_channel import Observer
from scfe_core.wire.tls import Connection, Endpoint
from scfe_joint.data.own_table import read_own_ids
from scfe_joint.governance.checks.readiness import Readiness
from scfe_joint.governance.erasure import run_maintenance
from scfe_joint.jobs.query.message_order import run_query
from scfe_joint.jobs.query.release_and_replay import run_replay
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.protocol import messages
from scfe_joint.protocol.control_messages import Finished, Probe
from scfe_joint.protocol.engine_selection import Backend, disagreement
from scfe_joint.protocol.job_context import Party
from scfe_joint.protocol.messages import JobRequest, Query, ReadinessProbe, ReadinessReply, Standby

_MAINTENANCE_SECONDS = 3600
_CACHED_MODELS = 3

log = logging.getLogger(__name__)


class Bob:
    def __init__(self, config: BobConfig, observer: Observer | None = None) -> None:
        """Reads everything once, so that a fault shows here and not in the middle of Alice's request."""
        self._config = config
        self._observer = observer
        self._records = Records.of(config)
        self._state, self._ledger = self._records.state, Ledger(self._records)
        self._endpoint = Endpoint.of(config)
        self._backend = Backend(config, self._state, self._endpoint)
        self._lookup, self._readiness = RowLookup(config), Readiness(config)
        self._cached_model = functools.lru_cache(_CACHED_MODELS)(lambda name, _: Model(self._state, name))
        withheld_from(config.policy, config.data, read_own_ids(config), None)
        self.server = Server(config.listen, self._endpoint, ("alice",), self._handle)

    def serve(self) -> None:
        stopped = threading.Event()
        threading.Thread(target=self._run_maintenance, args=(stopped,), daemon=True).start()
        with closing(self._backend), ExitStack() as stack:
            stack.callback(stopped.set)
            if self._config.service:
                from scfe_bob.consent.token_http_service import serving_consents  # it needs the extra `serve`

                stack.enter_context(serving_consents(self._config, self._config.service, self._readiness))
            self._backend.warm()
            self.server.serve_forever()

    def _run_maintenance(self, stopped: threading.Event) -> None:
        while not stopped.is_set():
            run_maintenance(self._config)
            stopped.wait(_MAINTENANCE_SECONDS)

    def _handle(self, connection: Connection) -> None:
        config = self._config
        with Session(config.timeout, self._observer) as session, ExitStack() as job:
            alice = session.add("alice", connection.socket)
            if alice.next_is(Probe):
                alice.receive(Probe)
                alice.send(terms(config.policy, self._ledger, has_helper=config.has_helper))
                return
            if alice.next_is(ReadinessProbe):
                name = alice.receive(ReadinessProbe).model
                has_model = name is None or Model(self._state, name).is_complete
                alice.send(ReadinessReply(is_ready=has_model and not self._readiness.failing()))
                return

            @functools.cache
            def joined() -> Party:
                return job.enter_context(self._backend.joined(session, connection.session_id, alice))

            request = _receive_request(alice)
            if isinstance(request, Standby):
                self._check_backend(request)
                joined()
                if alice.next_is(Finished):
                    alice.receive(Finished)
                    return
                request = _receive_request(alice)
            action = _action(request)
            name = random_bytes(6, "request").hex()
            gate = PolicyGate(config.policy, self._ledger, connection.card.name, action, name)
            with gate.recording_refusals(), _faults_as_refusals():
                self._check_backend(request)
                self._dispatch(joined(), gate, request)
        log.info("%s %s on model %s is done", action, gate.request, gate.model)

    def _check_backend(self, request: JobRequest) -> None:
        objection = disagreement(alice_has_helper=request.has_helper, bob_has_helper=self._config.has_helper)
        if objection := objection or self._backend.objection(request):
            raise RefusalError(*objection)

    def _dispatch(self, party: Party, gate: PolicyGate, request: JobRequest) -> None:
        gate.model = getattr(request, "model", None)
        match request:
            case Query():
                model = self._model(request.model)
                run_query(
                    party, request, QueryJob(self._config, party.peer, gate, self._lookup, model, request)
                )
            case messages.Replay():
                run_replay(party.peer, request, StoredReleases(self._records, gate))
            case messages.Synthetic():
                validation_requests.send_synthetic(party, gate, self._model(request.model))
            case messages.Validate():
                validation_requests.validate(party, gate, self._model(request.model), request)
            case _:
                # The job before may not have found out yet that it was cut off.
                with self._records.models_lock(party.session.check):
                    self._dispatch_alone(party, gate, request)

    def _dispatch_alone(self, party: Party, gate: PolicyGate, request: JobRequest) -> None:
        match request:
            case messages.Prepare():
                training_requests.prepare(party, gate, request)
            case messages.Refresh():
                training_requests.refresh(party, gate, self._model(request.model), request)
            case messages.LinkRequest():
                training_requests.link(party, gate)
            case messages.Remove():
                self._remove(party, gate, request)
            case _:
                raise party.peer.fault("stood by twice")

    def _remove(self, party: Party, gate: PolicyGate, request: messages.Remove) -> None:
        """His half is of no use without hers, so he has nothing to refuse."""
        for name in request.models:
            if (model := Model(self._state, name)).folder.exists():
                gate.model = name
                gate.record()
                model.remove()
        party.peer.send(messages.Saved())

    def _model(self, model_id: str) -> Model:
        model = Model(self._state, model_id)
        if not model.is_complete:
            raise RefusalError(f"Bob holds no half of the model {model_id}", "run `prepare` again")
        return self._cached_model(model_id, model.revision)


def _receive_request(alice: Link) -> JobRequest:
    return alice.receive(next((kind for kind in messages.REQUESTS if alice.next_is(kind)), messages.Predict))


def _action(request: JobRequest) -> str:
    is_live = isinstance(request, Query) and request.is_live_without_consent
    return "live " * is_live + type(request).__name__.removesuffix("Request").lower()


@contextmanager
def _faults_as_refusals() -> Iterator[None]:
    """Alice hears what kind of fault Bob has. Its text names his files, so it stays in his log."""
    try:
        yield
    except OutageError:
        raise  # to Alice he is then down, and not unwilling
    except (InputError, StateError) as error:
        log.warning("%s", error)
        is_state = isinstance(error, StateError)
        fault = "state is damaged or cannot be written" if is_state else "table or config has a fault"
        raise RefusalError(f"Bob's {fault}", "his log has the cause") from None
