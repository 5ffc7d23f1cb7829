"""The order of messages in `predict`, `notice`, `explain` and `attribute`, for both roles.

A request is answered in passes of one or many people. Bob computes for everyone in a pass, on a synthetic row
where he will not answer, so Alice learns nothing until he has charged it. She stores her shares before he
charges, and he stores his as he charges. After a crash, `run_replay` sends those again and computes nothing,
so a paid answer is not lost, and changed inputs cannot buy a second one.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scfe_core.limits import MAX_IDS_PER_REQUEST, MAX_NOTICES_PER_PASS
from scfe_core.randomness import random_bytes
from scfe_core.structure.knock_outs import KnockOuts
from scfe_core.type_aliases import Ints
from scfe_core.wire.link import Link
from scfe_joint.attribution import shapley_values
from scfe_joint.data.linkage.shares.same_person import SamePerson
from scfe_joint.families.lookup import family_of
from scfe_joint.families.scorecard.family import ScorecardScorer
from scfe_joint.goal.shares.decision import DecisionCheck, GoalInput, PersonalGoal, blank_goal_input
from scfe_joint.goal.shares.goal_check import Margins, no_margins
from scfe_joint.goal.shares.goal_encoding import EncodedGoal, blank_goal
from scfe_joint.model.metadata import Setup
from scfe_joint.model.storage.store import Model
from scfe_joint.notice.format.notice_file import AnyPayload, sealed_size
from scfe_joint.notice.options_and_reasons import find_payload
from scfe_joint.notice.reason_inputs import name_inputs
from scfe_joint.notice.scorecard.payloads import for_each_person, scorecard_payloads
from scfe_joint.notice.shares.reason_names import ReasonNames
from scfe_joint.notice.shares.scorecard_notices import ReasonGoal, blank_reason_goal
from scfe_joint.protocol.messages import (
    PROOF_BYTES,
    Attribute,
    Commit,
    Explain,
    Granted,
    NextPass,
    Notice,
    Predict,
    Query,
    Replay,
    Saved,
    Searching,
    pass_ids,
)
from scfe_joint.protocol.party import Party
from scfe_joint.search.candidates.changeable_columns import ChangeableColumns, exchange_changeable
from scfe_joint.search.candidates.search_input import SearchInput
from scfe_joint.search.constraints.column_rules import Rules
from scfe_joint.search.disclosure import View, Winners, exchange
from scfe_joint.search.pool_search import nearest_rows
from scfe_joint.search.sparse_search import find, open_options
from scfe_joint.training.steps import model_outputs, predictor_of
from scfe_mpc.fixed_point import zeros
from scfe_mpc.pseudorandom_stream import KEY_BYTES, Stream

Bytes = NDArray[np.uint8]
_PAIRS_PER_PASS = 250_000
Scope = tuple[Rules, ChangeableColumns]
"""Of a request's sparse search: this party's rules for advice, and the columns that both may change."""


class Status(IntEnum):
    ANSWERED = 0
    WITHHELD = 1
    """A token that is not valid, an opt-out, an unknown person and an unreadable row all look alike."""
    SPENT = 2
    """She has had all the answers about this person that his policy allows."""
    ABANDONED = 3
    """It was not charged, and now never will be."""


class Shares(NamedTuple):
    """One party's, for each person of a pass."""

    opened: Ints
    """What Alice is to learn: the model's outputs, if Bob releases them, the decision, and any reasons."""
    payloads: Sequence[AnyPayload]
    """What only the person is to learn, in a notice."""
    sealed_bytes: int


class Release(NamedTuple):
    """All that Bob sends about the people of a pass. Beside any status but `ANSWERED` it is zeros."""

    statuses: Bytes
    opened: Ints
    """His shares."""
    sealed: Bytes


class QueryInputs(ABC):
    """What one party enters into `compute_shares`. The defaults are for inputs that only Alice has."""

    @abstractmethod
    def search_input(self, model: Model, row: int) -> SearchInput: ...

    def decision_goal(self, model: Model) -> Margins:
        return no_margins(model.setup.outcome.width)

    def notice_goal(self, model: Model) -> GoalInput:
        return blank_goal_input(model.setup.classes)

    def reason_goal(self, model: Model) -> ReasonGoal:
        return blank_reason_goal(model.setup.classes)


class Side(QueryInputs):
    """What each party does by itself."""

    @abstractmethod
    def update_directory(self, peer: Link) -> None:
        """Before private look-ups."""

    @abstractmethod
    def look_up(self, peer: Link) -> None:
        """Leaves in the pass only those whom Bob holds."""

    @abstractmethod
    def key_hashes(self) -> Ints:
        """Of the people of this pass, where the parties share no ID."""

    @abstractmethod
    def rows(self) -> tuple[Model, list[int]]:
        """A model that holds this party's rows for the pass, and their places in it."""

    def explanation_inputs(self, model: Model, row: int) -> tuple[SearchInput, EncodedGoal]:
        return self.search_input(model, row), blank_goal(model.setup.classes)

    def attributed_output(self, model: Model) -> Ints:
        return zeros(model.setup.outcome.width)

    def agreed(self, changeable: ChangeableColumns) -> None:
        """Is told which columns may change, before the first search."""

    def explained(self, winners: Winners, view: View) -> None:
        pass

    def attributed(self, values: shapley_values.Shares) -> None:
        pass


class AliceSide(Side):
    @abstractmethod
    def accept(self, granted: Granted) -> None: ...

    @abstractmethod
    def next_pass(self) -> NextPass: ...

    @abstractmethod
    def proofs(self) -> Bytes:
        """Of the consents of this pass."""

    @abstractmethod
    def shared_names(self) -> list[str]:
        """What both parties call the people of this pass."""

    @abstractmethod
    def store(self, shares: Shares) -> Commit: ...

    @abstractmethod
    def combine(self, release: Release) -> None:
        """Records and hands out the answers, before she gives Bob anything in return."""


class BobSide(Side):
    @abstractmethod
    def grant(self) -> Granted:
        """Raises a `RefusalError` unless his policy allows the request."""

    @abstractmethod
    def begin_pass(self, count: int) -> None:
        """Alice has the answers of the pass before. A count of zero ends the request."""

    @abstractmethod
    def find_by_consent(self, proofs: Bytes) -> None: ...

    @abstractmethod
    def keep_found(self, is_same: Ints) -> None:
        """A token of someone else than Alice's person then counts as a wrong one."""

    @abstractmethod
    def find_by_id(self, ids: list[str]) -> None: ...

    @abstractmethod
    def charge(self, shares: Shares) -> Release:
        """Spends the tokens and the budgets, and stores the release, in one transaction."""


def pass_size(query: Query, setup: Setup) -> int:
    """The most people who are computed, and then charged, together."""
    if isinstance(query, Notice) and family_of(setup).is_additive:  # its reasons compare all pairs of columns
        return max(1, min(MAX_NOTICES_PER_PASS, _PAIRS_PER_PASS // setup.column_count**2))
    return MAX_IDS_PER_REQUEST if isinstance(query, Predict) else 1


def run_query(party: Party, query: Query, side: Side) -> None:
    alice, bob = side if isinstance(side, AliceSide) else None, side if isinstance(side, BobSide) else None
    peer = party.peer
    granted = peer.pass_message(Granted, bob.grant() if bob else None)
    if alice:
        alice.accept(granted)
    if granted.needs_consent:  # and so she has named nobody
        return
    if query.lookup == "private":
        side.update_directory(peer)
    scope = None
    while True:
        count = peer.pass_message(NextPass, alice.next_pass() if alice else None).count
        if bob:
            bob.begin_pass(count)
        if not count:
            return

        if query.lookup == "consent":
            proofs = peer.pass_array(
                "consents", np.uint8, (count, PROOF_BYTES), alice.proofs() if alice else None
            )
            if bob:
                bob.find_by_consent(proofs)
            if query.link_keys:
                _check_same_person(party, side)
        else:
            if query.lookup == "private":
                side.look_up(peer)
            ids = pass_ids(peer, count, alice.shared_names() if alice else None)
            if bob:
                bob.find_by_id(ids)
        model, rows = side.rows()
        if not rows:
            continue

        if scope is None and isinstance(query, Searching) and query.search.candidates == "sparse":
            rules = side.search_input(model, rows[0]).rules
            scope = exchange_changeable(party, model, rules, declared_only=isinstance(query, Notice))
            side.agreed(scope[1])

        shares = compute_shares(party, query, granted, side, model, rows, scope)
        peer.pass_message(Commit, alice.store(shares) if alice else None)
        sizes = len(rows), shares.opened.shape[1], shares.sealed_bytes
        release = _pass_release(peer, sizes, bob.charge(shares) if bob else None, granted.opens_prediction)
        if alice:
            alice.combine(release)

        if release.statuses[0] == Status.ANSWERED and isinstance(query, Explain):
            _explain(party, query, side, model, rows[0], scope)
        if release.statuses[0] == Status.ANSWERED and isinstance(query, Attribute):
            side.attributed(shapley_values.attribute(party, model, rows[0], side.attributed_output(model)))


class Retry(NamedTuple):
    """Alice's side of a replay."""

    names: list[str]
    """Of the answers that were cut off."""
    combine: Callable[[Release], None]


class ReleaseStore(ABC):
    """Bob's side of a replay."""

    @abstractmethod
    def replayed(self, names: Sequence[str], request: Replay) -> Release:
        """Whichever of these he has not charged is abandoned, in the same transaction."""

    @abstractmethod
    def delete(self, names: Sequence[str]) -> None: ...


def run_replay(peer: Link, request: Replay, side: Retry | ReleaseStore) -> None:
    alice, bob = (side, None) if isinstance(side, Retry) else (None, side)
    names = pass_ids(peer, request.count, alice and alice.names)
    if len(names) != request.count:
        raise peer.fault("named fewer answers than announced")
    sizes = request.count, request.words, request.sealed_bytes
    release = _pass_release(
        peer, sizes, bob.replayed(names, request) if bob else None, request.opens_prediction
    )
    if alice:
        alice.combine(release)
    peer.pass_message(Saved, alice and Saved())
    if bob:
        bob.delete(names)


def _check_same_person(party: Party, side: Side) -> None:
    hashes = side.key_hashes()
    check = SamePerson(rows=len(hashes), keys=hashes.shape[1])
    shares = check.run(party.engine, hashes if party.side == "alice" else -hashes)
    is_same = party.engine.open(shares, "same person", ("bob",))
    if isinstance(side, BobSide):
        side.keep_found(is_same)


def compute_shares(
    party: Party,
    query: Query,
    granted: Granted,
    side: QueryInputs,
    model: Model,
    rows: list[int],
    scope: Scope | None,
) -> Shares:
    """Nothing is opened here."""
    engine = party.engine
    outputs = model_outputs(party, model, model.people.values[rows])
    knock_outs = KnockOuts(party.config.knock_outs, model.people.fields)
    failed = knock_outs.failed(model.people.values[rows])
    check = DecisionCheck(rows=len(rows), outputs=outputs.shape[1])
    opened = check.run(engine, outputs, side.decision_goal(model), np.minimum(failed.sum(axis=1), 1))[:, None]
    if granted.opens_prediction:
        opened = np.hstack([outputs, opened])
    if not (isinstance(query, Notice) and scope):
        return Shares(opened, [], 0)
    payloads = _payloads(party, query, side, model, rows, scope, outputs)
    if granted.holder:
        is_enough = check.run(engine, outputs, side.decision_goal(model), zeros(len(rows)))
        exists, places = np.stack([(own.reason_exists, own.reason_columns) for own in payloads], axis=1)
        own = name_inputs(side.search_input(model, rows[0]), knock_outs.columns, failed)
        task = ReasonNames(rows=len(rows), columns=model.setup.column_count)
        opened = np.hstack([opened, task.run(engine, is_enough, exists, places, *own)])
    return Shares(opened, payloads, sealed_size(payloads[0], model.setup.bob))


def _payloads(
    party: Party, query: Notice, side: QueryInputs, model: Model, rows: list[int], scope: Scope, outputs: Ints
) -> Sequence[AnyPayload]:
    engine, scorer, (rules, changeable) = party.engine, predictor_of(party, model), scope
    inputs = [replace(side.search_input(model, rows[0]), rules=rules)]
    if not isinstance(scorer, ScorecardScorer):
        payloads = []
        for row, own in zip(rows, outputs, strict=True):
            goal = PersonalGoal(classes=model.setup.classes).run(engine, side.notice_goal(model), own)
            inputs = [replace(inputs[0], row=row)]
            payloads.append(find_payload(engine, scorer, inputs, changeable, goal, query.k, query.search))
        return payloads
    is_alice = party.side == "alice"
    key = np.frombuffer(random_bytes(KEY_BYTES, "mask key"), np.uint8) if is_alice else None
    masks = Stream(party.peer.pass_array("mask key", np.uint8, (KEY_BYTES,), key).tobytes())
    shares = scorecard_payloads(
        engine, scorer, inputs, rows, changeable, outputs, side.reason_goal(model), query.search
    )
    return for_each_person(shares, masks, 1 if is_alice else -1)


def _pass_release(
    peer: Link, sizes: tuple[int, int, int], release: Release | None, is_prediction: bool
) -> Release:
    count, words, sealed_bytes = sizes
    purpose = "predictions" if is_prediction else "decisions"
    statuses = peer.pass_array("statuses", np.uint8, (count,), release and release.statuses)
    if statuses.max() > max(Status):
        raise peer.fault("sent an unknown status")
    opened = peer.pass_array(purpose, np.int64, (count, words), release and release.opened)
    sealed = np.zeros((count, 0), np.uint8)
    if sealed_bytes:
        sealed = peer.pass_array("sealed part", np.uint8, (count, sealed_bytes), release and release.sealed)
    return Release(statuses, opened, sealed)


def _explain(party: Party, query: Explain, side: Side, model: Model, row: int, scope: Scope | None) -> None:
    own, goal = side.explanation_inputs(model, row)
    if scope is None:
        winners = nearest_rows(party, model, own.rules, row, goal.margins, query.k, query.search)
    else:
        own, scorer = replace(own, rules=scope[0]), predictor_of(party, model)
        options = find(party.engine, scorer, [own], scope[1], goal, query.k, query.search).options
        winners = open_options(party, own, options, query.k, query.search)
    theirs = model.setup.bob if party.side == "alice" else model.setup.alice
    side.explained(winners, exchange(party.peer, winners.own_columns, party.config.reveal, theirs))
