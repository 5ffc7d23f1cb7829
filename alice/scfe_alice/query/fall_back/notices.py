"""A notice from Alice's own model, under a code of her own. It is the usual search, run in the clear."""

import time
from typing import cast

import numpy as np

from scfe_alice.goal.decision_rule import DecisionRule
from scfe_alice.goal.goal_to_logits import explanation_inputs
from scfe_alice.query.request_arguments import Request
from scfe_alice.query.results.notice_writing import NoticeDrafter
from scfe_core.config.node_configs import AliceConfig
from scfe_core.randomness import random_bytes
from scfe_core.type_aliases import Floats, Ints, Tick
from scfe_joint.families.family_by_name import family_of
from scfe_joint.families.wide.shares.top_model import FACTORS, TopShape
from scfe_joint.jobs.query.secure_computation import Shares
from scfe_joint.model.predictor_interfaces import Examples, Scorer
from scfe_joint.model.shares.candidate_scorer_interface import MEMBERS, STORED_BITS
from scfe_joint.model.shares.logits_to_outputs import logit_count
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.notice.format.access_code import new_code
from scfe_joint.notice.format.encrypted_envelope import empty_part
from scfe_joint.notice.options_and_reasons import find_payload
from scfe_joint.protocol.messages import Notice, answer_id
from scfe_joint.result_types import Prediction, Traffic
from scfe_joint.search.candidates.changeable_columns import (
    ChangeableColumns,
    OwnChangeableColumns,
    advice_rules,
)
from scfe_mpc.engine_interface import ClearEngine, Engine, Owner
from scfe_mpc.fixed_point import from_fixed, to_fixed


class OwnScorer(Scorer):
    """Her model in the form that the search takes: a linear top that passes her logits on."""

    uses_bob = False
    shape: TopShape

    def __init__(self, model: Model) -> None:
        self._model, classes = model, model.setup.classes
        self.shape = TopShape(alice=3 * logit_count(classes), bob=FACTORS, products=1, classes=classes)

    @property
    def shared_weights(self) -> Ints:
        one_member = to_fixed(np.eye(self.shape.width, self.shape.logits) / MEMBERS, STORED_BITS)
        return np.stack([one_member] * MEMBERS)

    def inputs(self, side: Owner, encoded: Floats) -> Ints:
        model, rows = self._model, Examples(encoded, lambda own: own)
        logits = family_of(model.setup).alone(model.parts, rows, rows, lambda _: None)
        return np.pad(to_fixed(logits), [(0, 0), (0, self.shape.inputs(side) - self.shape.logits)])

    def predict(self, examples: Examples, tick: Tick = lambda _: None) -> Ints:
        inputs = self.inputs("alice", examples.encode(examples.values))
        return self.outputs_of(ClearEngine(), inputs[:, : self.shape.logits])

    def outputs_of(self, engine: Engine, logits: Ints) -> Ints:
        return to_fixed(self._model.outcome.from_logits(from_fixed(logits))) if self.shape.classes else logits

    def lead_for(self, log_odds: float) -> float:
        return log_odds


def own_notice(
    config: AliceConfig, request: Request, rule: DecisionRule | None, model: Model, told: Prediction
) -> Prediction:
    """Issues the notice for a prediction that fell back. `model` holds the person's row."""
    started, scorer, row = time.monotonic(), OwnScorer(model), model.people.row_of[told.id]
    goal, search = request.parsed_goal(config, model), cast(Notice, request.query(config, model)).search
    rules, hers = advice_rules(model, request.rules(config, model), declared_only=True)
    changeable = ChangeableColumns(hers, OwnChangeableColumns(columns=(), undeclared=()))
    (outputs,) = scorer.predict(Examples(model.people.values[[row]], model.schema.encode))
    own, encoded = explanation_inputs(goal.target(outputs), model, scorer, rules, row, outputs, search)
    payload = find_payload(ClearEngine(), scorer, [own], changeable, encoded, request.k, search)
    payload = payload._replace(values=payload.values[:, model.setup.columns_of("alice")])
    seconds, traffic = round(time.monotonic() - started, 3), Traffic(rounds=0, bytes=0)
    drafter, shares = NoticeDrafter(config, model, goal), Shares(outputs[None], [payload], 0)
    draft = drafter.draft(
        told.id, shares, 0, gives_advice=not changeable.is_empty, seconds=seconds, traffic=traffic
    )
    name, code = answer_id(random_bytes(6, "request").hex(), 0), new_code()
    is_enough = rule and rule.goal.target().is_met(outputs[None])[0]  # then only a knock-out is a reason
    names = (1 + payload.reason_columns) * payload.reason_exists * (not is_enough)
    return draft.issue(name, told, empty_part(code), request.out, names, request.print_to, code)
