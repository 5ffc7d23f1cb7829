"""The coordinator's side of a run: the model, the rules, the surrogate and the explainer, in that order."""

import datetime

import numpy as np

from scfe_core.cli.console import progress
from scfe_core.config.loading import load_config
from scfe_core.limits import MAX_ROWS
from scfe_core.randomness import random_bytes
from scfe_core.state.folder import StateFolder
from scfe_core.type_aliases import Floats
from scfe_core.wire.peer_link import Link
from scfe_sites.config import CoordinatorConfig, Plan
from scfe_sites.coordinator.send_model_to_sites import deliver
from scfe_sites.coordinator.site_sessions import Connector, SiteSessions
from scfe_sites.data.schema import PublicSchema
from scfe_sites.data.table_reader import read_rows
from scfe_sites.explanations.glocalx import Theory
from scfe_sites.explanations.rule_search import global_rules
from scfe_sites.explanations.rules import fit_schema
from scfe_sites.messages import Answer, LocalRules, Proposal, Round, Summarise, receive_net, send_net
from scfe_sites.results.federated_model import Release, Summary, save_release
from scfe_sites.results.json_report import Report, describe
from scfe_sites.training.differential_privacy.noise_schedule import rounds_of
from scfe_sites.training.differential_privacy.noisy_histograms import statistics_shape, synthetic_rows
from scfe_sites.training.fedavg import average, first_net, warm_start
from scfe_sites.training.networks import TEACHER, Classifier, Net, Stage

SYNTHETIC_ROWS = 20_000


def run_federation(config: CoordinatorConfig) -> Report:
    """Trains, delivers the model to the sites, and describes it."""
    # A fault in the held-out table should show before any site has spent epsilon.
    schema = load_config(config.public_schema, PublicSchema)
    held_out = read_rows(config.held_out, schema) if config.held_out else None
    release, sites = train(config)
    delivered = deliver(config, release)
    return describe(release, held_out) | {"sites": [s | {"delivered": delivered[s["name"]]} for s in sites]}


def train(config: CoordinatorConfig) -> tuple[Release, list[Report]]:
    """Runs the plan and stores the model. A site's `rows` is noisy with an epsilon, and None if absent."""
    schema, connector = load_config(config.public_schema, PublicSchema), Connector(config)
    state = StateFolder(config.state, "alice")
    began = datetime.datetime.now(datetime.UTC).strftime("%Y%m%d-%H%M%S%f")[:-3]
    model_id = f"{began}-{random_bytes(3, 'run name').hex()}"
    proposal = Proposal(model=model_id, schema_digest=schema.digest, plan=config.plan)
    with SiteSessions(connector, config, proposal) as sessions:
        sessions.connect()
        run = _Run(schema, config.plan, sessions)
        release = run.complete(model_id)
        save_release(state.path, release)
    return release, [
        {"name": name, "rows": run.rows.get(name), "rounds_missed": n, "epsilon_spent": run.spent.get(name)}
        for name, n in sessions.missed.items()
    ]


class _Run:
    def __init__(self, schema: PublicSchema, plan: Plan, sessions: SiteSessions) -> None:
        self.rows: dict[str, int] = {}
        self.spent: dict[str, float] = {}
        self._schema, self._plan, self._sessions = schema, plan, sessions
        self._nets: dict[Stage, Net] = {}

    def complete(self, model_id: str) -> Release:
        schema, plan, rng = self._schema, self._plan, np.random.default_rng(self._plan.seed)
        self._federate("model", first_net(schema, "model", plan.seed))
        model = Classifier(schema, self._nets["model"])
        with progress("Merging the sites' rules"):
            theories, histograms = self._summaries()
            synthetic = synthetic_rows(model, histograms, SYNTHETIC_ROWS, rng)
            people = sum(self.rows.values())
            rules = global_rules(theories, model, synthetic, people=people, max_rules=plan.max_rules, rng=rng)
        for stage, teacher in TEACHER.items():
            with progress(f"Starting the {stage} on synthetic rows"):
                start = warm_start(schema, stage, self._nets[teacher], synthetic, plan.seed)
            self._federate(stage, start)
        spent = None if plan.epsilon is None else max(self.spent.values())
        summary = Summary(id=model_id, epsilon_spent=spent, delta=plan.delta, rules=rules)
        return Release(schema, summary, self._nets, histograms)

    def _federate(self, stage: Stage, net: Net) -> None:
        rounds = rounds_of(self._plan, stage)
        with progress(f"Training the {stage}") as tick:
            for number in range(rounds):
                net = self._round(Round(stage=stage, number=number), net)
                tick((number + 1) / rounds)
        self._nets[stage] = net

    def _round(self, task: Round, net: Net) -> Net:
        def request(link: Link) -> None:
            link.send(task)
            send_net(link, task.stage, net)
            if teacher := TEACHER.get(task.stage):
                send_net(link, teacher, self._nets[teacher])

        def reply(link: Link) -> Net:
            self._record(link, link.receive(Answer))
            return receive_net(link, self._schema, task.stage)

        nets = self._sessions.ask(request, reply)
        return average(list(nets.values()), [self.rows[name] for name in nets])

    def _summaries(self) -> tuple[list[Theory], Floats]:
        def request(link: Link) -> None:
            link.send(Summarise())
            send_net(link, "model", self._nets["model"])

        def reply(link: Link) -> tuple[Theory, Floats]:
            answer = link.receive(LocalRules)
            self._record(link, answer)
            counts = link.receive_array("histograms", np.int64, statistics_shape(self._schema))
            histograms = counts.astype(np.float64)
            if not fit_schema(answer.rules, self._schema):
                raise link.fault("sent a rule that does not fit the schema")
            if np.abs(histograms).max() > 2 * MAX_ROWS:
                raise link.fault("sent impossible counts")
            return list(answer.rules), histograms

        theories, histograms = zip(*self._sessions.ask(request, reply).values(), strict=True)
        return list(theories), np.sum(histograms, axis=0)

    def _record(self, link: Link, answer: Answer) -> None:
        if (answer.epsilon_spent is None) != (self._plan.epsilon is None):
            raise link.fault("did not follow the plan's privacy setting")
        self.rows[link.name] = answer.rows
        if answer.epsilon_spent is not None:
            self.spent[link.name] = answer.epsilon_spent
