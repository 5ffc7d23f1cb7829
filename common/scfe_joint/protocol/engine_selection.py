"""With a helper or without: the one place where a job's engine is chosen, and what needs a helper."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from scfe_core.config.node_configs import DataPartyConfig
from scfe_core.config.sections.study_and_policy import Preparation, Search
from scfe_core.state.folder import StateFolder
from scfe_core.wire.job_connections import Session
from scfe_core.wire.peer_link import Link
from scfe_core.wire.tls import Endpoint, contact
from scfe_joint.model.shares.sgd_schedule import Schedule
from scfe_joint.protocol.control_messages import Finished
from scfe_joint.protocol.job_context import Party, Reporter, silently
from scfe_joint.protocol.messages import JobRequest, Prepare
from scfe_mpc.dealer.engine_with_dealer import SharedEngine
from scfe_mpc.engine_interface import Owner
from scfe_mpc.ranking.mpyc_relay import Workers

Objection = tuple[str, str]
"""A cause and a hint."""
_BYTES_PER_UNIT, _BYTES_PER_SECOND = 1600, 20e6
"""For one hidden unit and one row of a batch, and on a two-core machine that runs both nodes."""


class Backend:
    """Lasts as long as its node."""

    def __init__(self, config: DataPartyConfig, state: StateFolder, endpoint: Endpoint) -> None:
        self._config, self._state, self._endpoint = config, state, endpoint
        self._helper = contact(config, "helper") if config.has_helper else None
        self._workers = Workers()

    @contextmanager
    def joined(
        self, session: Session, session_id: bytes, peer: Link, reporter: Reporter = silently
    ) -> Iterator[Party]:
        """This party in the job `session_id`, once any helper has been called."""
        config, side = self._config, cast(Owner, self._config.role)
        if self._helper is None:
            from scfe_mpc.two_party.engine_without_dealer import PairEngine  # only now: it loads SEAL

            yield Party(side, config, self._state, session, PairEngine(peer), None, reporter)
            return
        connection = self._endpoint.dial(self._helper, session_id, config.timeout, session.check)
        helper = session.add("helper", connection.socket)
        engine = SharedEngine.between(peer, helper)
        yield Party(side, config, self._state, session, engine, self._workers, reporter)
        helper.send(Finished())

    def objection(self, request: JobRequest, rows: int | None = None) -> Objection | None:
        """Why the job cannot be done without a helper. `rows` is how many people it might train on."""
        if self._helper:
            return None
        if isinstance(request, Prepare):
            return training_needs_helper(request.preparation, rows)
        return ranking_needs_helper(getattr(request, "search", Search()))

    def warm(self) -> None:
        """Starts what the first explanation would otherwise wait for."""
        if self._helper:
            self._workers.warm()

    def close(self) -> None:
        self._workers.close()


def training_needs_helper(preparation: Preparation, rows: int | None) -> Objection | None:
    if not preparation.networks or preparation.protection != "sealed":
        return None
    cost = "every step of training would take seconds and tens of megabytes"
    if rows:
        traffic = 0
        for network in preparation.networks.values():
            schedule = Schedule.of(network, max(1, rows * 4 // 5))  # a fifth is held out
            traffic += _BYTES_PER_UNIT * schedule.steps * schedule.batch_size * sum(network.layers)
        cost = (
            f"for {rows:,} people it would move about {_rounded(traffic / 1e9)} GB "
            f"and take about {_rounded(traffic / _BYTES_PER_SECOND / 60)} minutes"
        )
    return (
        f"a sealed `{preparation.model}` model is not trained without a helper: {cost}",
        "use `model: wide`, which takes no `network` or `generator_network`, or name a helper in both "
        "configs; a model that is trained already needs none",
    )


def ranking_needs_helper(search: Search) -> Objection | None:
    if search.ranking == "sieve":
        return None
    return (
        f"`ranking: {search.ranking}` needs a helper, as MPyC's third party",
        "use `ranking: sieve`, or name a helper in both configs",
    )


def disagreement(*, alice_has_helper: bool, bob_has_helper: bool) -> Objection | None:
    if alice_has_helper == bob_has_helper:
        return None
    one, other = ("Alice", "Bob") if alice_has_helper else ("Bob", "Alice")
    return (
        f"{one}'s config names a helper, and {other}'s names none",
        "agree on it: both configs list `peers.helper`, or neither; Bob restarts his node after a change",
    )


def _rounded(number: float) -> str:
    return f"{float(f'{number:.2g}'):,g}"
