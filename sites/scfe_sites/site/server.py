"""A site's side of the jobs that the coordinator opens."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np
from filelock import FileLock, Timeout

from scfe_core.config.loading import load_config
from scfe_core.errors import RefusalError
from scfe_core.limits import MAX_ROWS
from scfe_core.randomness import random_bits
from scfe_core.state.folder import StateFolder
from scfe_core.state.ledger import Entry, Ledger
from scfe_core.state.records_database import Records
from scfe_core.wire.job_connections import Session
from scfe_core.wire.peer_link import Link
from scfe_core.wire.server import Server
from scfe_core.wire.tls import Connection, Endpoint
from scfe_sites import messages
from scfe_sites.config import SiteConfig
from scfe_sites.data.schema import PublicSchema
from scfe_sites.data.table_reader import read_training_rows
from scfe_sites.explanations.trepan import TREE_ROWS, grow_tree, tree_rules
from scfe_sites.messages import Proposal, Round, receive_net, send_net
from scfe_sites.results.federated_model import Release, save_release
from scfe_sites.site.privacy_budget import Account
from scfe_sites.training.differential_privacy.gaussian_noise import noised
from scfe_sites.training.differential_privacy.noise_schedule import Costs, costs_of, pace_of, rounds_of
from scfe_sites.training.differential_privacy.noisy_histograms import count_rows, synthetic_rows
from scfe_sites.training.fastshap_losses import objective
from scfe_sites.training.local_step import local_step
from scfe_sites.training.networks import STAGES, TEACHER, Classifier, encode

_FULL_BATCHES = 1
"""Stands in for a row count that is not drawn yet: a plan is then costed as if every step took every row."""

log = logging.getLogger(__name__)


class Site:
    """Reads its table once, when it starts."""

    def __init__(self, config: SiteConfig) -> None:
        self.config = config
        self.schema = load_config(config.public_schema, PublicSchema)
        self.rows = read_training_rows(config, self.schema)
        self.state = StateFolder(config.state, "site")

    def server(self) -> Server:
        return Server(self.config.listen, Endpoint.of(self.config), ["alice"], self._handle)

    def _handle(self, connection: Connection) -> None:
        with Session(self.config.timeout) as session:
            self._serve(session.add("alice", connection.socket), f"alice {connection.card.fingerprint}")

    def _serve(self, link: Link, peer: str) -> None:
        if link.next_is(messages.Delivery):
            self._store(link)
            return
        proposal = link.receive(Proposal)
        try:
            self._check_schema(proposal.schema_digest)
            with self._only_run():
                _Job(self, proposal, link, peer).run()
        except RefusalError as refusal:
            entry = Entry(
                peer=peer, action="run", outcome="refused", model=proposal.model, detail=str(refusal)
            )
            Ledger(Records(self.state)).append([entry])
            raise

    @contextmanager
    def _only_run(self) -> Iterator[None]:
        """Two runs at once could each see enough budget."""
        try:
            with FileLock(self.state.path / "run.lock", timeout=self.config.timeout):
                yield
        except Timeout:
            raise RefusalError("it is busy with another run") from None

    def _check_schema(self, digest: str) -> None:
        if digest != self.schema.digest:
            raise RefusalError(
                "its public schema differs", "give all parties the same file, and restart the site"
            )

    def _store(self, link: Link) -> None:
        delivery = link.receive(messages.Delivery)
        self._check_schema(delivery.schema_digest)
        if not delivery.summary.rules.fits(self.schema):
            raise link.fault("sent rules that do not fit the schema")
        nets = {stage: receive_net(link, self.schema, stage) for stage in STAGES}
        save_release(self.state.path, Release(self.schema, delivery.summary, nets))
        link.send(messages.Receipt())
        log.info("stored model %s", delivery.summary.id)


class _Job:
    def __init__(self, site: Site, proposal: Proposal, link: Link, peer: str) -> None:
        self._schema, self._rows, self._state = site.schema, site.rows, site.state
        self._model, self._plan, self._link, self._peer = proposal.model, proposal.plan, link, peer
        self._inputs = encode(site.schema, site.rows.values)
        self._min_rows = site.config.policy.min_rows
        self._account = Account(site.state.path, site.config.policy)

    def _admitted(self, rows: int) -> Costs | None:
        costs = costs_of(self._plan, rows)
        self._account.admit(self._model, costs.charges if costs else None)
        return costs

    @cached_property
    def _public_rows(self) -> int:
        """All that the schedule and the coordinator know of the table's size. A run's first task draws it."""
        if (costs := costs_of(self._plan, _FULL_BATCHES)) is None:
            return len(self._rows)
        if told := self._account.noisy_rows(self._model):
            return told
        noisy = noised(np.array([float(len(self._rows))]), costs.count.noise_multiplier)
        rows = int(noisy.clip(self._min_rows, MAX_ROWS)[0])
        charge = costs.count.model_copy(update={"noisy_rows": rows})
        self._account.spend(self._peer, self._model, self._plan, "row count", charge)
        return rows

    @cached_property
    def _costs(self) -> Costs | None:
        return self._admitted(self._public_rows)

    def run(self) -> None:
        self._admitted(self._account.noisy_rows(self._model) or _FULL_BATCHES)
        log.info("takes part in run %s, with epsilon %s", self._model, self._plan.epsilon or "unlimited")
        self._link.send(messages.Admission())
        while not self._link.next_is(messages.EndRun):
            if self._link.next_is(messages.Summarise):
                self._summarise()
            else:
                self._step()
        self._link.receive(messages.EndRun)

    def _step(self) -> None:
        task, plan, costs = self._link.receive(Round), self._plan, self._costs
        if task.number >= rounds_of(plan, task.stage):
            raise self._link.fault("asked for a round that is not in the plan")
        net = receive_net(self._link, self._schema, task.stage)
        teacher = (
            receive_net(self._link, self._schema, TEACHER[task.stage]) if task.stage in TEACHER else None
        )
        charge = costs.per_round[task.stage] if costs else None
        spent = self._account.spend(self._peer, self._model, plan, f"{task.stage} weights", charge)
        if costs:  # the masks must be independent of all else, so nothing repeatable may seed them
            privacy, rng = costs.privacy(task.stage), np.random.default_rng(random_bits(128, "coalitions"))
        else:
            privacy, rng = None, self._state.rng("step", plan.seed, task.stage, task.number)
        goal = objective(self._schema, task.stage, teacher)
        pace = pace_of(plan, task.stage, task.number, self._public_rows)
        net = local_step(net, self._inputs, self._rows.labels, goal, pace, privacy, rng)
        self._link.send(messages.Answer(rows=self._public_rows, epsilon_spent=spent))
        send_net(self._link, task.stage, net)

    def _summarise(self) -> None:
        self._link.receive(messages.Summarise)
        model = Classifier(self._schema, receive_net(self._link, self._schema, "model"))
        charge = self._costs.statistics if self._costs else None
        rng = self._state.rng("tree", self._plan.seed)
        spent = self._account.spend(self._peer, self._model, self._plan, "histograms and rules", charge)
        histograms = count_rows(model, self._rows.values, charge.noise_multiplier if charge else None)
        # A tree that has seen only the noisy histograms is covered by their epsilon.
        values = synthetic_rows(model, histograms, TREE_ROWS, rng) if charge else self._rows.values
        rules = tree_rules(grow_tree(model, values, rng))
        self._link.send(messages.LocalRules(rows=self._public_rows, epsilon_spent=spent, rules=tuple(rules)))
        self._link.send_array("histograms", histograms.astype(np.int64))
