"""Alice's steps in a query, in the order that `jobs.query.message_order` calls them."""

from copy import copy
from functools import cached_property
from itertools import compress
from threading import Event
from typing import Any, cast

import numpy as np

from scfe_alice.connection import Connect
from scfe_alice.goal.decision_rule import DecisionRule
from scfe_alice.goal.goal_to_logits import explanation_inputs, goal_input
from scfe_alice.goal.parsing import class_code
from scfe_alice.goal.scorecard_goal import device_search, goal_pivot
from scfe_alice.query.batch.concurrent_jobs import FEWEST_TO_OVERLAP, overlap
from scfe_alice.query.batch.finish_answers import complete, refused, replay
from scfe_alice.query.batch.record_results import Batch, PersonResult
from scfe_alice.query.psi_lookup_cache import DirectoryCopy
from scfe_alice.query.requested_people import NOT_HELD
from scfe_alice.query.results import result_builders
from scfe_alice.query.results.notice_writing import NoticeDrafter, check_folder
from scfe_alice.query.results.pending_answers import PendingAnswer, PendingAnswers
from scfe_core.config.node_configs import AliceConfig
from scfe_core.errors import ConsentRequiredError, InputError, PeerRefusedError, ScfeError
from scfe_core.setup.init.table_settings import HOW_TO_DECLARE
from scfe_core.type_aliases import Ints
from scfe_core.wire.peer_link import Link
from scfe_joint.attribution import shapley_values
from scfe_joint.families.family_by_name import predictor_of
from scfe_joint.goal.shares.goal_check import Margins
from scfe_joint.goal.shares.goal_inequalities import EncodedGoal
from scfe_joint.goal.shares.personal_goal import GoalInput
from scfe_joint.governance.consent_tokens import digest_of, reference_of
from scfe_joint.jobs.query.message_order import run_query
from scfe_joint.jobs.query.release_and_replay import Bytes, Release, Status
from scfe_joint.jobs.query.role_interfaces import AliceSide
from scfe_joint.jobs.query.secure_computation import Shares, pass_size
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.protocol import messages
from scfe_joint.protocol.messages import Commit, Explain, Granted, NextPass, Notice, Predict, Searching
from scfe_joint.search.candidates.candidates_for_a_person import SearchInput
from scfe_joint.search.candidates.changeable_columns import ChangeableColumns
from scfe_joint.search.reveal_to_peer import View, Winners

_NO_ADVICE = f"Neither party lets a column change, so the notice gives reasons alone. {HOW_TO_DECLARE}"


class QueryJob(AliceSide):
    """One request. Making it checks the arguments, and `run` dials."""

    def __init__(self, config: AliceConfig, batch: Batch, directory: DirectoryCopy) -> None:
        self._config, self._batch, self._directory = config, batch, directory
        self._request, self._rows, self._model = request, _, model = (
            batch.request,
            batch.rows,
            batch.rows.model,
        )
        self._query = request.query(config, model)
        self._rule = DecisionRule.of(config.decision, model.outcome)
        if isinstance(self._query, Searching):
            self._rules, self._goal = request.rules(config, model), request.parsed_goal(config, model)
        self._class = None if request.of_class is None else class_code(request.of_class, model.outcome)
        for folder in filter(None, (request.out, request.print_to)):
            check_folder(folder)
        self._pending = PendingAnswers(batch.records)
        self._retry_name: str | None = None
        """Where several jobs share the request: the name by which a retry finds all their pending answers."""
        self._changeable: ChangeableColumns | None = None
        self._places: list[int] = []
        """In the request, of the people in this pass."""
        self._first = self._asked = 0
        """How many people the earlier passes had, and how many with this one."""

    def run(self, dial: Connect) -> None:
        batch, rows = self._batch, self._rows
        keys = {place: key for place in batch.open_places if (key := self._key(place, self._request.repeats))}
        cut_off = self._pending.find(keys, rows.ids)
        batch.cut_off = self._request.repeats
        batch.settle_obstacles(but=cut_off)
        replay(batch, cut_off, dial)
        batch.settle_obstacles()
        places = batch.open_places
        is_slow = isinstance(self._query, Notice) and pass_size(self._query, self._model.setup) == 1
        if is_slow and len(places) >= FEWEST_TO_OVERLAP:
            # A first job asks about nobody, so that Bob refuses all of the request or none.
            batch.cut_off = self._retry_name = self._ask(dial, [], announced=len(places))
            overlap(
                places,
                lambda own, stopped: copy(self)._ask(dial, own, stopped=stopped),
                batch.hand_out,
                has_helper=self._config.has_helper,
            )
        elif places:
            self._ask(dial, places)

    def _ask(
        self, dial: Connect, places: list[int], *, announced: int = 0, stopped: Event | None = None
    ) -> str:
        """One job, which ends early once it is `stopped`. Returns the name of its first answer."""
        self._query = self._query.model_copy(update={"count": announced or len(places)})
        self._waiting, self._stopped, self._meter = places, stopped or Event(), result_builders.Meter()
        self._first = self._asked = 0
        with dial(self._query) as self._party:
            run_query(self._party, self._query, self)
        if self._granted.needs_consent:
            raise ConsentRequiredError
        return messages.answer_id(self._granted.request, 0)

    def accept(self, granted: Granted) -> None:
        self._granted = granted
        if self._request.print_to and not (granted.holder or granted.needs_consent):
            cause = "a printed letter names the reasons, and Bob's policy does not release them"
            raise PeerRefusedError("bob", cause, "he can set `release: reasons`; nothing was charged")
        if isinstance(self._query, Predict) and not (
            granted.opens_prediction or self._rule or granted.needs_consent
        ):
            raise InputError(
                "Bob releases only decisions, and Alice's config has no `decision`",
                'add one, such as decision: {goal: "repaid:0.75..", met: Approved, unmet: Declined}',
            )

    def update_directory(self, peer: Link) -> None:
        self._bobs_directory = self._directory.updated(peer)

    def next_pass(self) -> NextPass:
        self._batch.cut_off, self._places = self._retry_name, []
        while self._waiting and not (self._places or self._stopped.is_set()):
            self._check_wanted()
            size, ids = pass_size(self._query, self._model.setup), self._rows.ids
            places, self._waiting = self._waiting[:size], self._waiting[size:]
            erased = self._batch.erased.among(ids[place] for place in places)
            self._batch.settle({place: PersonResult(NOT_HELD) for place in places if ids[place] in erased})
            self._places = [place for place in places if ids[place] not in erased]
        self._first, self._asked = self._asked, self._asked + len(self._places)
        self._batch.cut_off = self._retry_name or (self._name(0) if self._places else None)
        return NextPass(count=len(self._places))

    def proofs(self) -> Bytes:
        return np.array([list(self._rows.proofs[person]) for person in self.ids()], np.uint8)

    def look_up(self, peer: Link) -> None:
        """Those who are found are numbered without gaps, which would tell Bob where the others stood."""
        replies = self._request.replies
        secret = self._batch.records.state.key("look-up", replies.key) if replies else None
        are_found = self._bobs_directory.look_up(peer, self.ids(), secret)
        absent = [place for place, is_found in zip(self._places, are_found, strict=True) if not is_found]
        self._places = list(compress(self._places, are_found))
        self._batch.settle(
            {at: refused(self._batch, at, Status.WITHHELD, self._granted.request) for at in absent}
        )

    def ids(self) -> list[str]:
        return [self._rows.ids[place] for place in self._places]

    def shared_names(self) -> list[str]:
        return [str(self._model.shared_name(person)) for person in self.ids()]

    def key_hashes(self) -> Ints:
        return np.array([self._rows.key_hashes[person] for person in self.ids()])

    def rows(self) -> tuple[Model, list[int]]:
        return self._model, [self._model.people.row_of[person] for person in self.ids()]

    def decision_goal(self, model: Model) -> Margins:
        if self._rule:
            return self._rule.goal.target().margins
        nobody = super().decision_goal(model)  # if all met it, the bit would show Bob's knock-outs alone
        return nobody._replace(offsets=nobody.offsets - 1)

    def notice_goal(self, model: Model) -> GoalInput:
        margin = cast(Notice, self._query).search.margin
        return goal_input(self._goal, model, predictor_of(self._party, model), margin)

    def goal_pivot(self, model: Model) -> Ints:
        return goal_pivot(self._goal)

    def search_input(self, model: Model, row: int) -> SearchInput:
        return SearchInput("alice", model, self._rules, row, self._goal.promising(model.synthetic[:, -1]))

    def agreed(self, changeable: ChangeableColumns) -> None:
        self._changeable = changeable

    def store(self, shares: Shares) -> Commit:
        self._check_wanted()
        cost = self._cost_of_each() if shares.payloads else {}
        self._held = {place: self._pending_answer(at, shares, cost) for at, place in enumerate(self._places)}
        if self._query.can_be_replayed:
            with self._batch.records.writing():
                erased = self._batch.erased.among(self.ids())
                kept = {at: own for at, own in self._held.items() if own.prediction.id not in erased}
                self._pending.add(
                    [(str(self._key(at, self._retry_name or own.name)), own) for at, own in kept.items()]
                )
        return Commit()

    def combine(self, release: Release) -> None:
        if self._query.can_be_replayed:
            complete(self._batch, self._held, release, abandoned=self._batch.withheld)
            return
        ((place, held),) = self._held.items()
        if (status := release.statuses[0]) != Status.ANSWERED:
            self._batch.settle({place: refused(self._batch, place, status, held.name)})
            return
        self._outputs, self._told = held.opened(release.opened[0])[:-1], held.completed(release.opened[0])
        if not held.opens_prediction:
            raise self._party.peer.fault("granted an open answer, though he releases only decisions")
        self._batch.settle({place: PersonResult(None, self._batch.entries.told(self._told, held.name))})

    def explanation_inputs(self, model: Model, row: int) -> tuple[SearchInput, EncodedGoal]:
        search, target = cast(Explain, self._query).search, self._goal.target(self._outputs)
        own, goal = explanation_inputs(
            target, model, predictor_of(self._party, model), self._rules, row, self._outputs, search
        )
        if search.candidates == "pool":
            goal = goal._replace(margins=target.margins_for(self._outputs))
        return own, goal

    def explained(self, winners: Winners, view: View) -> None:
        may_fall_short = self._changeable is not None and len(winners.outputs) == 1
        if not (may_fall_short or self._goal.target(self._outputs).is_met(winners.outputs).all()):
            raise self._party.peer.fault("holds shares that do not belong to this model")
        question = self._config, self._model, cast(Explain, self._query), self._goal
        more = {"request": self._name(0), **self._meter.lap(self._party.peer)}
        undeclared = self._changeable.undeclared(self._model.setup) if self._changeable else []
        more["undeclared"] = [name for name in undeclared if any(name in own for own in view.options)]
        result = result_builders.explanation(*question, self._told, self._outputs, winners, view, **more)
        self._batch.settle({self._places[0]: PersonResult(result)})

    def attributed_output(self, model: Model) -> Ints:
        return np.asarray(np.eye(len(self._outputs), dtype=np.int64)[self._attributed_class])

    def attributed(self, values: shapley_values.Attributions) -> None:
        name, code = self._name(0), self._attributed_class
        result = result_builders.attribution(self._model, self._told, name, self._outputs, code, values)
        self._batch.settle({self._places[0]: PersonResult(result)})

    @property
    def _attributed_class(self) -> int:
        return int(self._outputs.argmax()) if self._class is None else self._class

    def _name(self, at: int) -> str:
        return messages.answer_id(self._granted.request, self._first + at)

    def _key(self, place: int, name: str | None) -> str | None:
        """By which a retry finds a pending answer. `name` is that of any answer of the first attempt."""
        request, proof = self._request, self._rows.proofs.get(self._rows.ids[place])
        if proof:
            return f"{request.action} {digest_of(proof)}"
        if request.replies:
            return request.replies.key
        return name and f"{request.action} {name.partition('-')[0]}"

    def _check_wanted(self) -> None:
        if not self._request.is_wanted():
            raise ScfeError("the caller has left")

    @cached_property
    def _drafter(self) -> NoticeDrafter:
        search = self._changeable and device_search(self._model, cast(Notice, self._query), self._changeable)
        return NoticeDrafter(self._config, self._model, self._goal, search, self._granted)

    def _cost_of_each(self) -> dict[str, Any]:
        """The people of a pass share its seconds and bytes, and each waits through all its rounds."""
        whole, count = self._meter.lap(self._party.peer), len(self._places)
        traffic = whole["traffic"].model_copy(update={"bytes": whole["traffic"].bytes // count})
        return {"seconds": round(whole["seconds"] / count, 4), "traffic": traffic}

    def _pending_answer(self, at: int, shares: Shares, cost: dict[str, Any]) -> PendingAnswer:
        person, granted = self._rows.ids[self._places[at]], self._granted
        blank, proof = result_builders.blank_prediction(self._rows, person), self._rows.proofs.get(person)
        if granted.rows_as_of:
            blank = blank.model_copy(update={"rows_as_of": min(self._rows.as_of, granted.rows_as_of)})
        draft = None
        if isinstance(self._query, Notice):
            warnings = (_NO_ADVICE,) if self._changeable and self._changeable.is_empty else ()
            blank = blank.model_copy(update={"warnings": self._model.warnings + warnings + blank.warnings})
            draft = self._drafter.draft(person, shares, at, gives_advice=not warnings, **cost)
        return PendingAnswer(
            name=self._name(at),
            prediction=blank,
            outcome=self._model.outcome,
            decision=self._config.decision,
            consent=reference_of(digest_of(proof)) if proof else None,
            share=tuple(shares.opened[at].tolist()),
            opens_prediction=granted.opens_prediction,
            checks_same_person=self._query.checks_same_person,
            notice=draft,
        )
