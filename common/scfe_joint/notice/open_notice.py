"""From a file and a code to the answer. page/opening.js does the same in the person's browser."""

import math
from typing import Any, cast

import numpy as np

from scfe_core.tables.column_encoding import Column
from scfe_core.type_aliases import Ints
from scfe_joint.model.outcome_encoding import Outcome
from scfe_joint.notice.format.access_code import read_code
from scfe_joint.notice.format.encrypted_envelope import damaged
from scfe_joint.notice.format.notice_file import Contents, Question, unseal
from scfe_joint.notice.format.payload import Payload
from scfe_joint.notice.format.personal_facts import Fact, PartyFacts
from scfe_joint.notice.format.scorecard_payload import DeviceSearch
from scfe_joint.notice.result_types import GoalBounds, HeldFact, Holder, Notice, Reason, Side, why_fewer
from scfe_joint.notice.scorecard.offered_changes import OfferedChanges
from scfe_joint.notice.scorecard.option_search import find_options
from scfe_joint.notice.shares.reason_codes import REASONS
from scfe_joint.report import formatting
from scfe_joint.result_types import Change, Counterfactual

_GOAL = set(GoalBounds.model_fields)


def read_notice(file: bytes, code: str, name: str = "the file") -> Notice:
    contents = unseal(file, read_code(code), name)
    try:
        return _notice(contents)
    except (ValueError, TypeError, OverflowError, LookupError):
        raise damaged(name) from None


def _notice(contents: Contents) -> Notice:
    hers, his, payload = contents
    question, verdict = hers.question, hers.verdicts
    holdings: dict[Side, PartyFacts] = {"alice": hers.holding}
    if his:
        holdings["bob"] = his
    held = {side: [_held(fact, own, side) for fact in own.facts] for side, own in holdings.items()}
    facts = [fact for own in held.values() for fact in own]
    present = _prediction(question, payload.present)
    goal = _goal(question, present["prediction"])
    written = [fact for own in holdings.values() for fact in own.facts]
    reasons = [
        Reason(**held[side][rule.column].model_dump(), reason=rule.reason)
        for side, own in holdings.items()
        for rule in own.knock_outs
    ]
    named = {own.column for own in reasons}
    options, card, is_out_of_reach = list[Counterfactual](), None, False
    if isinstance(payload, Payload):
        is_met, k = bool(payload.is_met[0]), len(payload.exists)
        for row in np.flatnonzero(payload.exists):
            predicted, is_sure = _prediction(question, payload.outputs[row]), bool(payload.is_sure[row])
            changes, reaches = _changes(written, payload.values[row]), is_sure or _meets(goal, **predicted)
            options.append(Counterfactual(**predicted, changes=changes, sure=is_sure, reaches_goal=reaches))
    else:
        card = OfferedChanges.of(
            payload,
            cast(DeviceSearch, hers.search),
            question,
            (goal.goal_low, goal.goal_high),
            [fact.name for fact in written],
            lambda places, words: _changes([written[at] for at in places], words),
        )
        is_met, k = _meets(goal, **present) and not named, card.k
        if not is_met:
            options[:], is_out_of_reach = find_options(card, required=named)

    decision_met, decision_goal = verdict and is_met, verdict and goal
    if verdict and verdict.is_met is not None:
        decision_met, decision_goal = bool(verdict.is_met), GoalBounds(**verdict.model_dump(include=_GOAL))
    is_score_enough = bool(named) and all(_meets(own, **present) for own in (goal, decision_goal) if own)
    if (not is_met or decision_met is False) and not is_score_enough:
        scored = (facts[at] for at in payload.reason_columns[payload.reason_exists == 1])
        reasons += [Reason(**f.model_dump()) for f in scored if f.column not in named][
            : max(0, REASONS - len(reasons))
        ]
    gives_advice = bool(options) or any(own.gives_advice for own in holdings.values())
    return Notice(
        **hers.subject.model_dump(),
        **present,
        **goal.model_dump(),
        **question.model_dump(include={"target", "goal", "candidates"}),
        **{
            f"target_{name}": getattr(question, name)
            for name in ("label", "unit", "decimals", "words", "is_flag")
        },
        **hers.model_dump(include={"seconds", "traffic", "live", "rows_as_of", "date", "legal"}),
        counterfactuals=tuple(options),
        summary={},  # it only stands in for values that are withheld
        reason=why_fewer(options, k, is_met=is_met, gives_advice=gives_advice, is_certain=is_out_of_reach),
        scorecard=card,
        out_of_reach=is_out_of_reach,
        reasons=tuple(reasons),
        goal_met=is_met,
        decision=verdict and (verdict.met if decision_met else verdict.unmet),
        decision_met=decision_met,
        decision_goal=decision_goal,
        decision_if_met=verdict and verdict.met,
        fell_back=his is None,
        facts=tuple(facts),
        holders={side: Holder(name=own.name, contact=own.contact) for side, own in holdings.items()},
        gives_advice=gives_advice,
    )


def _held(fact: Fact, party: PartyFacts, side: Side) -> HeldFact:
    return HeldFact(
        **fact.model_dump(exclude={"name", "categories", "value", "words", "follows"}),
        column=fact.name,
        value=fact.show(fact.value),
        held_by=side,
        words={formatting.cell(fact.show(value)): text for value, text in fact.words},
        follows=tuple(party.facts[at].name for at in fact.follows),
    )


def _goal(question: Question, prediction: Any) -> GoalBounds:
    """With a relative goal's bounds in the outcome's units."""
    low, high = (
        prediction + abs(prediction) * bound / 100 if is_percent and bound is not None else bound
        for bound, is_percent in zip(
            (question.goal_low, question.goal_high), question.are_percentages, strict=True
        )
    )
    return GoalBounds(goal_class=question.goal_class, goal_low=low, goal_high=high)


def _meets(goal: GoalBounds, prediction: Any, probabilities: dict[str, float] | None) -> bool:
    low, high = goal.goal_low, goal.goal_high
    if low is None and high is None:
        return bool(prediction == goal.goal_class)
    value = probabilities[str(goal.goal_class)] if probabilities else prediction
    return bool((low is None or value >= low) and (high is None or value <= high))


def _prediction(question: Question, outputs: Ints) -> dict[str, Any]:
    if question.classes and (outputs.min() < 0 or not outputs.any()):
        raise ValueError("these are not the weights of classes")
    column = Column(name=question.target, kind="category", categories=question.classes)
    return Outcome(column=column, centre=question.centre, scale=question.scale).answer(outputs)


def _changes(facts: list[Fact], words: Ints) -> dict[str, Change]:
    values = [None if math.isnan(value) else value for value in words.view(np.float64).tolist()]
    return {
        fact.name: Change.model_validate({"from": fact.show(fact.value), "to": fact.show(value)})
        for fact, value in zip(facts, values, strict=True)
        if value != fact.value
    }
