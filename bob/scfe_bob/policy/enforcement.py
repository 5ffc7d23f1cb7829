"""Bob's policy, as Bob enforces it. Every release and every refusal goes into his ledger first."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from scfe_core.config.sections.study_and_policy import Candidates, Policy, Preparation
from scfe_core.errors import RefusalError
from scfe_core.state.ledger import Budget, Entry, Ledger, Outcome
from scfe_joint.jobs.query.release_and_replay import Status
from scfe_joint.model.public_setup import Setup
from scfe_joint.model.shares.sgd_schedule import Schedule
from scfe_joint.protocol.job_context import PLAIN_WARNING
from scfe_joint.protocol.messages import Terms

_REFUSALS = {
    Status.WITHHELD: "there is no valid consent or usable row, or the person has opted out",
    Status.SPENT: "`max_queries_per_person` is spent",
}
_QUERIES = ("predict", "explain", "attribute", "notice")

log = logging.getLogger(__name__)


def query_budget(policy: Policy) -> Budget:
    """A live answer is paid for by its look-up."""
    return Budget(actions=(*_QUERIES, "lookup"), limit=policy.max_queries, days=policy.period_days)


def person_budgets(policy: Policy) -> list[Budget]:
    actions, limit = (*_QUERIES, *(f"live {own}" for own in _QUERIES)), policy.max_queries_per_person
    return (
        [Budget(actions=actions, limit=limit, days=policy.period_days, is_per_person=True)] if limit else []
    )


def validation_budget(policy: Policy) -> Budget:
    return Budget(actions=("validate", "inspect"), limit=policy.max_validations, days=policy.period_days)


def prepare_budget(policy: Policy) -> Budget:
    """`refresh` and `link` count too: each alignment lets Alice test a table of guessed IDs."""
    return Budget(actions=("prepare", "refresh", "link"), limit=policy.max_prepares, days=policy.period_days)


def terms(policy: Policy, ledger: Ledger, *, has_helper: bool) -> Terms:
    return Terms(
        policy=policy.model_copy(update={"opt_out": None}),
        queries_left=ledger.remaining(query_budget(policy)),
        prepares_left=ledger.remaining(prepare_budget(policy)),
        has_helper=has_helper,
    )


class Asked(NamedTuple):
    """One person of a query, as the ledger will have them."""

    name: str
    person: str | None
    """None for a consent token that is not valid."""
    may_answer: bool
    detail: str | None


class PolicyGate:
    """Decides on one request."""

    def __init__(self, policy: Policy, ledger: Ledger, peer: str, action: str, request: str) -> None:
        self.policy, self.action, self.request = policy, action, request
        self.model: str | None = None
        self._ledger, self._peer = ledger, peer

    @contextmanager
    def recording_refusals(self) -> Iterator[None]:
        try:
            yield
        except RefusalError as refusal:
            self.record_refusal(refusal.message)
            raise

    def record_refusal(self, cause: str) -> None:
        self._ledger.append([self._entry("refused", cause)])

    def check_study(self, preparation: Preparation) -> None:
        if objection := self.policy.objection(preparation):
            raise RefusalError(objection, "change the study, or ask him to change his policy")
        if preparation.protection == "plain":
            if not self.policy.allow_plain:
                raise RefusalError(
                    "Bob's policy does not allow plain mode",
                    "use `protection: sealed`, or ask him to set `allow_plain`",
                )
            log.warning(PLAIN_WARNING)

    def check_training(self, setup: Setup) -> None:
        """A network that has hardly moved is still its first weights, whatever the outcomes are."""
        for name, network in setup.preparation.networks.items():
            schedule = Schedule.of(network, setup.training_rows)
            training = schedule.steps * schedule.peak_rate / 2
            if training < self.policy.min_training:
                raise RefusalError(
                    f"`{name}` is hardly trained: its learning rates add up to {training:.2g}, "
                    f"and Bob's `min_training` is {self.policy.min_training:g}",
                    "raise its `learning_rate` or `epochs`, and run `prepare`",
                )

    def check_overlap(self, count: int, of_what: str = "are in both tables") -> None:
        if count < self.policy.min_overlap:
            raise RefusalError(
                f"too little overlap: {count:,} people {of_what}, "
                f"and Bob's `min_overlap` is {self.policy.min_overlap:,}"
            )

    def check_search(self, k: int, candidates: Candidates) -> None:
        if k > self.policy.max_k:
            raise RefusalError(f"Bob's `max_k` allows at most {self.policy.max_k} counterfactuals, not {k}")
        if candidates == "pool" and not self.policy.allow_pool:
            raise RefusalError("Bob's policy does not allow `pool` candidates", "use `sparse`")

    def check_open_answers(self) -> None:
        if key := self.policy.closing_key:
            raise RefusalError(
                f"Bob's {key} refuses `{self.action}`",
                "use `notice`; open answers need `require_consent: false`, `release: prediction` and "
                "`allow_open_explanations: true` in his policy",
            )

    def check_allowed(self, key: str, what: str) -> None:
        if not getattr(self.policy, key):
            raise RefusalError(f"Bob's policy does not allow {what}", f"ask him to set `{key}`")

    def record(self) -> None:
        self._ledger.append([self._entry("released")])

    def charge_validation(self, detail: str) -> None:
        budget = validation_budget(self.policy)
        self._charge(budget, f"`max_validations` of {budget.limit:,}", detail)

    def charge_alignment(self, detail: str | None = None) -> None:
        budget = prepare_budget(self.policy)
        self._charge(budget, f"`max_prepares` of {budget.limit:,} runs", detail)

    def _charge(self, budget: Budget, named: str, detail: str | None) -> None:
        if not self._ledger.append([self._entry("released", detail)], budget):
            raise RefusalError(f"Bob's budget {named} in {budget.days:g} days is spent")

    def check_queries_left(self, needed: int) -> None:
        budget = query_budget(self.policy)
        if (left := self._ledger.remaining(budget)) < needed:
            raise RefusalError(
                f"Bob's budget `max_queries` of {budget.limit:,} in {budget.days:g} days has "
                f"{left:,} left, and this request needs {needed:,}"
            )

    def charge_lookups(self, names: Sequence[str]) -> None:
        """Private ones, before anything about them is told. He does not know their IDs."""
        self._spend([self._entry("charged", "private", action="lookup", request=name) for name in names])

    def charge_answers(self, asked: Sequence[Asked], lookup: str | None) -> list[Status]:
        """Whoever is not answered costs a query too, or Alice could test tokens and opt-outs for free."""
        statuses = [Status.ANSWERED if own.may_answer else Status.WITHHELD for own in asked]
        places = [at for at, own in enumerate(asked) if own.may_answer]
        for budget in person_budgets(self.policy):
            for at in self._ledger.past_limit(budget, [str(asked[place].person) for place in places]):
                statuses[places[at]] = Status.SPENT
        entries = []
        for own, status in zip(asked, statuses, strict=True):
            entry = partial(self._entry, request=own.name, id=own.person)
            if lookup == "direct":
                entries.append(entry("charged", "direct", action="lookup"))
            if status == Status.ANSWERED:
                entries.append(entry("released", own.detail))
                continue
            if self.action in _QUERIES:  # otherwise the look-up has paid
                entries.append(entry("charged", own.detail))
            entries.append(entry("refused", _REFUSALS[status]))
        self._spend(entries)
        if lookup == "consent":  # `SPENT` would tell her that the token is valid
            return [Status.WITHHELD if own == Status.SPENT else own for own in statuses]
        return statuses

    def record_replays(self, names: Sequence[str]) -> None:
        self._ledger.append([self._entry("repeated", request=name) for name in names])

    def _spend(self, entries: Sequence[Entry]) -> None:
        if not self._ledger.append(entries, query_budget(self.policy)):
            raise RefusalError("Bob's budget `max_queries` was spent meanwhile")

    def _entry(self, outcome: Outcome, detail: str | None = None, **more: Any) -> Entry:
        fields = {"peer": self._peer, "action": self.action, "model": self.model, "request": self.request}
        return Entry(outcome=outcome, detail=detail, **fields | more)
