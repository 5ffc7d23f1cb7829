"""Whether options could be sent to a person: each change needed, each row possible, each result sure."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from scfe.evaluation.evaluated_model import JoinedModel
from scfe.evaluation.measures.counterfactuals import Answer, Case, mean, median
from scfe.evaluation.measures.independent_models import ReferenceModel
from scfe.evaluation.result_types import Advice
from scfe_alice.goal.parsing import Target, parse_goal
from scfe_core.type_aliases import Bools, Floats
from scfe_joint.search.constraints.feasible_set import FeasibleSet, differs
from scfe_mpc.fixed_point import to_fixed

ENOUGH = 3
_IDLE_SHARE = 1 / 20


class GoalScale(NamedTuple):
    """One person's goal, as a scale on which more is better."""

    target: Target
    must_fall: bool

    @classmethod
    def of(cls, joined: JoinedModel, case: Case) -> "GoalScale":
        return cls(case.target, bool(case.target.must_fall(joined.twin.outputs(case.values[None])[0])))

    def anew(self, goal: str, present: float) -> "GoalScale":
        """With a goal in percent counted from another model's prediction."""
        outcome = self.target.outcome
        outputs = to_fixed(np.array([(present - outcome.centre) / outcome.scale]))
        return self._replace(target=parse_goal(goal, outcome).target(outputs))

    def standing(self, numbers: Floats) -> Floats:
        """In the units shown. It is zero at the goal's near edge."""
        target, own = self.target, numbers[:, self.target.code or 0]
        if target.high is not None and (self.must_fall or target.low is None):
            return target.high - own
        if target.low is not None:
            return own - target.low
        return np.asarray((own - np.delete(numbers, target.code or 0, axis=1).max(axis=1)) / 2)

    def is_met(self, numbers: Floats) -> Bools:
        low, high = self.target.low, self.target.high
        width = np.inf if low is None or high is None else high - low
        return (self.standing(numbers) >= 0) & (self.standing(numbers) <= width)


def advice(
    joined: JoinedModel,
    cases: Sequence[Case],
    answers: Sequence[Answer],
    trees: ReferenceModel,
    again: ReferenceModel | None,
) -> Advice:
    each = [
        _verdicts(joined, case, answer, trees, again)
        for case, answer in zip(cases, answers, strict=True)
        if len(answer.values)
    ]

    def pooled(name: str) -> Floats:
        return np.concatenate([[], *(verdicts.get(name, []) for verdicts in each)])

    counts = np.array([len(answer.values) for answer in answers])
    return Advice(
        options=counts.sum(),
        people_with_any=np.mean(counts > 0),
        people_with_three=np.mean(counts >= ENOUGH),
        median_gain=median(pooled("gain")),
        **{name: mean(pooled(name)) for name in Advice.means()},
    )


def _verdicts(
    joined: JoinedModel, case: Case, answer: Answer, trees: ReferenceModel, again: ReferenceModel | None
) -> dict[str, Floats | Bools]:
    """For each of one person's options. A reference model's first row is the person as they are."""
    rows, scale, scope = answer.values, GoalScale.of(joined, case), joined.scope(case.values)
    both, is_changed = np.vstack([case.values, rows]), differs(rows, case.values)
    numbers = joined.numbers(both)
    asked, by_trees = -scale.standing(numbers)[0], scale.standing(trees(both))
    is_idle, is_spare = _idleness(joined, scope, scale, answer)
    contains = (is_changed[:, None] >= is_changed).all(axis=2) & (answer.is_sure[:, None] <= answer.is_sure)
    verdicts: dict[str, Floats | Bools] = {
        "meets_goal": case.target.is_met(joined.twin.outputs(rows)),
        "keeps_rules": scope.keeps(rows),
        "sure": answer.is_sure,
        "has_idle_change": is_idle,
        "contains_better": np.asarray(np.tril(contains, -1).any(axis=1)),
        "has_change_for_margin": is_spare & ~is_idle,
        "columns_changed": is_changed.sum(axis=1),
        "half_gain_under_trees": by_trees[1:] - by_trees[0] >= asked / 2,
        "wrong_way_under_trees": by_trees[1:] < by_trees[0],
    }
    if not joined.outcome.classes and numbers[0, 0]:
        verdicts["gain"] = np.abs(numbers[1:, 0] / numbers[0, 0] - 1)
    if again:
        anew = again(both)
        verdicts["survives_retraining"] = scale.is_met(anew[1:])
        if case.target.is_relative:
            verdicts["survives_as_asked_anew"] = scale.anew(case.goal, anew[0, 0]).is_met(anew[1:])
    return verdicts


def _idleness(
    joined: JoinedModel, scope: FeasibleSet, scale: GoalScale, answer: Answer
) -> tuple[Bools, Bools]:
    """Whether each option has an idle change, and whether it has one without which the goal is still met."""
    rows, is_idle, is_spare = answer.values, *np.zeros((2, len(answer.values)), bool)
    pairs = [(at, undone) for at, row in enumerate(rows) for undone in _undone(scope, row)]
    if pairs:
        owners, undone = (np.array(part) for part in zip(*pairs, strict=True))
        whole, less = joined.numbers(rows)[owners], joined.numbers(undone)
        gains = scale.standing(whole) - scale.standing(joined.numbers(scope.person[None]))
        losses, is_met = scale.standing(whole) - scale.standing(less), scale.is_met(less)
        is_as_sure = is_met & ((losses <= 0) | ~answer.is_sure[owners])
        is_idle[owners[is_as_sure | (np.abs(losses) < _IDLE_SHARE * gains)]] = True
        is_spare[owners[is_met]] = True
    return is_idle, is_spare


def _undone(scope: FeasibleSet, row: Floats) -> Iterator[Floats]:
    """The row without each related set, and without each column that no rule forces to change."""
    changed, is_kept = set(np.flatnonzero(differs(row, scope.person)).tolist()), scope.keeps(row[None])[0]
    sets = {frozenset(changed.intersection(unit)) for unit in scope.units}
    sets |= {frozenset([at]) for at in changed.difference(*scope.groups, *scope.copies)}
    for own in sets - {frozenset(), frozenset(changed)}:
        less = row.copy()
        less[list(own)] = scope.person[list(own)]
        if not is_kept or scope.keeps(less[None])[0]:
            yield less
