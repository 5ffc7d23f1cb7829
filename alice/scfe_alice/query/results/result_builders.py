"""Turns what is opened to Alice into the results that her caller gets."""

import time
from typing import Any

from scfe_alice.goal.decision_rule import DecisionRule
from scfe_alice.goal.parsing import Goal, Target
from scfe_alice.query.requested_people import RequestRows
from scfe_core.config.node_configs import AliceConfig
from scfe_core.type_aliases import Ints
from scfe_core.wire.peer_link import Link
from scfe_joint.attribution import shapley_values
from scfe_joint.model.outcome_encoding import Outcome
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.protocol.messages import Explain
from scfe_joint.result_types import Attribution, Counterfactual, Explanation, Prediction, Traffic
from scfe_joint.search.column_labels import captions_of
from scfe_joint.search.reveal_to_peer import View, Winners
from scfe_joint.training.model_warnings import far_outside

_POOL_HINT = (
    " A row must share the person's age, dates and protected characteristics, unless those set `change`."
)


class Meter:
    """Time and traffic, in laps."""

    def __init__(self) -> None:
        self._since, self._rounds, self._bytes = time.monotonic(), 0, 0

    def lap(self, link: Link) -> dict[str, Any]:
        traffic = Traffic(rounds=link.rounds - self._rounds, bytes=link.bytes_moved - self._bytes)
        seconds = time.monotonic() - self._since
        self._since, self._rounds, self._bytes = time.monotonic(), link.rounds, link.bytes_moved
        return {"seconds": round(seconds, 3), "traffic": traffic}


def blank_prediction(rows: RequestRows, person: str) -> Prediction:
    """With the fields that Alice knows by herself."""
    model = rows.model
    values = model.people.values[model.people.row_of[person]]
    warnings = rows.warnings(person) + far_outside(model.schema, values)
    return Prediction(
        id=person,
        model=model.id,
        prediction=None,
        live=rows.is_live,
        rows_as_of=rows.as_of,
        warnings=warnings,
    )


def verdict(
    outcome: Outcome, outputs: Ints, rule: DecisionRule | None, *, is_cleared: bool
) -> dict[str, Any]:
    """The fields of a prediction that follow from the model's outputs. Unless the person `is_cleared` by
    the knock-out rules, they are declined."""
    if rule is None:
        return outcome.answer(outputs)
    is_met = is_cleared and bool(rule.goal.target().is_met(outputs[None])[0])
    return outcome.answer(outputs) | {"goal_met": is_met, "decision": rule.word(is_met=is_met)}


def explanation(
    config: AliceConfig,
    model: Model,
    query: Explain,
    goal: Goal,
    told: Prediction,
    outputs: Ints,
    winners: Winners,
    view: View,
    **more: Any,
) -> Explanation:
    target, outcome = goal.target(outputs), model.outcome
    are_met = target.is_met(winners.outputs).tolist()
    options = zip(winners.outputs, view.options, winners.is_sure.tolist(), are_met, strict=True)
    return Explanation(
        **told.model_dump(exclude={"warnings"}),
        target=outcome.column.name,
        goal=goal.text,
        goal_class=None if target.code is None else outcome.classes[target.code],
        goal_low=target.low,
        goal_high=target.high,
        candidates=query.search.candidates,
        counterfactuals=tuple(
            Counterfactual(**outcome.answer(output), changes=changes, sure=is_sure == 1, reaches_goal=is_met)
            for output, changes, is_sure, is_met in options
        ),
        summary=view.summary,
        reason=_why_fewer(target, outputs, sum(are_met), query),
        captions=captions_of(config, model),
        warnings=model.warnings + told.warnings,
        **more,
    )


def attribution(
    model: Model, told: Prediction, name: str, outputs: Ints, code: int, shares: shapley_values.Attributions
) -> Attribution:
    outcome = model.outcome
    return Attribution(
        id=told.id,
        model=model.id,
        request=name,
        values=dict(zip(model.people.names, (shares.values * outcome.scale).tolist(), strict=True)),
        peer_total=shares.peer_total * outcome.scale,
        is_exact=shares.is_exact,
        prediction=outcome.numbers(outputs[None])[0, code],
        of_class=outcome.classes[code] if outcome.classes else None,
        rows_as_of=told.rows_as_of,
    )


def _why_fewer(target: Target, own: Ints, found: int, query: Explain) -> str | None:
    if found == query.k:
        return None
    if not found and target.is_met(own[None])[0]:
        return "The prediction already meets the goal."
    kind = "synthetic row" if query.search.candidates == "pool" else "change"
    if not found:
        hint = _POOL_HINT if query.search.candidates == "pool" else ""
        return f"No {kind} that was tried reaches the goal within the constraints.{hint}"
    if query.search.candidates != "pool":
        return "Every other change that was tried falls short, is less sure, or only adds to one of these."
    counted = (
        f"1 {kind} that was tried reaches"
        if found == 1
        else f"{found} different {kind}s that were tried reach"
    )
    return f"Only {counted} the goal within the constraints."
