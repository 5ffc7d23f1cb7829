"""Counterfactuals for a sample of people: ours, the paper's baselines, and the same measures for all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sklearn.neighbors import NearestNeighbors

from scfe.evaluation.evaluated_model import JoinedModel
from scfe.evaluation.result_types import Quality
from scfe_alice.goal.default_goal import suits_percent
from scfe_alice.goal.parsing import Target, parse_goal
from scfe_core.config.sections.study_and_policy import Candidates, Search
from scfe_core.errors import InputError
from scfe_core.type_aliases import Bools, Floats, Ints
from scfe_joint.report.formatting import number
from scfe_joint.search.candidates.change_costs import distances, losses

K = 10
NEIGHBOURS = 5
PAPER_GOAL = "+10%..+15%"
_MOST_SEEN = 10_000
_OTHER_GOAL = (0.2, 0.3)
"""In standard deviations, about what the paper's goal comes to on its own table."""


@dataclass(frozen=True)
class Case:
    id: str
    values: Floats
    goal: str
    target: Target


class Answer(NamedTuple):
    """Whole rows, best first, and whether each is marked as sure."""

    values: Floats
    is_sure: Bools


Explainer = Callable[[Case], Floats]
"""Gives up to K whole rows, without the outcome."""


class Benchmark:
    """Held-out people, so that neither the model nor a baseline's rows have seen them."""

    def __init__(self, joined: JoinedModel, people: int, goal: str | None = None) -> None:
        """With a `goal`, only people who fall short of it take part."""
        self._joined, twin = joined, joined.twin
        present, trained = twin.people, twin.alice.rows
        held_out = (trained.table.ids[row] for row in trained.held_out)
        ids = [person for person in held_out if person in present.row_of][: _MOST_SEEN if goal else people]
        if not ids:
            raise InputError("no held-out person is left since `refresh`", "run `scfe-alice prepare` again")
        rows = present.values[[present.row_of[person] for person in ids]]
        outputs = twin.outputs(rows)
        self.goal, goals = _goals(joined, outputs) if goal is None else (goal, [goal] * len(ids))
        self.cases = [
            Case(person, row, own, target)
            for person, row, own, output in zip(ids, rows, goals, outputs, strict=True)
            if not (target := parse_goal(own, joined.outcome).target(output)).is_met(output[None])[0]
        ][:people]
        if not self.cases:
            raise InputError("every held-out person meets this goal already", "choose one that some miss")

    def answer(self, case: Case, candidates: Candidates = "sparse") -> Answer:
        search = Search(**self._joined.alice.study.search.model_dump() | {"candidates": candidates})
        found = self._joined.twin.explain(case.id, case.goal, K, search)
        reaches = found.target.is_met(found.outputs)  # the one that only comes nearest is no counterfactual
        return Answer(found.values[reaches], found.is_sure[reaches])

    def ours(self, candidates: Candidates) -> Explainer:
        return lambda case: self.answer(case, candidates).values

    def nearest_of(self, rows: Floats) -> Explainer:
        """The paper's baseline: the rows that meet the goal, by the same loss, with no constraints."""
        rows = rows[:, :-1]
        outputs = self._joined.twin.outputs(rows)

        def explain(case: Case) -> Floats:
            valid = rows[case.target.is_met(outputs)]
            joined = self._joined
            costs = losses(joined.twin.schema, joined.rules, case.values, valid, joined.alice.study.loss)
            return valid[np.argsort(costs, kind="stable")[:K]]

        return explain

    def quality(self, answers: Sequence[Floats]) -> Quality:
        """`answers` has each case's rows. Nothing is taken on trust: the model scores them again."""
        counts = np.array([len(rows) for rows in answers])
        answered = [(case, rows) for case, rows in zip(self.cases, answers, strict=True) if len(rows)]
        each = [distances(self._joined.twin.schema, case.values, rows) for case, rows in answered]
        changes = np.vstack([np.empty((0, self._joined.setup.column_count)), *each])
        outputs = self._joined.twin.outputs
        return Quality(
            found=counts.sum(),
            people_with_any=np.mean(counts > 0),
            people_with_all=np.mean(counts >= K),
            meets_goal=mean([met for case, rows in answered for met in case.target.is_met(outputs(rows))]),
            keeps_constraints=mean(
                [kept for case, rows in answered for kept in self._joined.scope(case.values).keeps(rows)]
            ),
            mean_l0=mean((changes > 0).sum(axis=1)),
            median_l1=median(changes.sum(axis=1)),
            median_l2=median(np.linalg.norm(changes, axis=1)),
            median_neighbour_distance=self._neighbour_distance(np.vstack(answers)) if answered else None,
            mean_change_sets=mean([len(np.unique(own > 0, axis=0)) for own in each]),
            mean_spread=mean([self._spread(rows) for _, rows in answered if len(rows) > 1]),
            changes=changes.tolist(),
        )

    @property
    def real_neighbour_distance(self) -> float:
        return self._neighbour_distance(self._joined.held_out[: K * len(self.cases)])

    def _neighbour_distance(self, rows: Floats) -> float:
        """The median, over `rows`, of the mean Euclidean distance to the nearest training rows."""
        return float(np.median(self._neighbours.kneighbors(self._points(rows))[0].mean(axis=1)))

    @cached_property
    def _neighbours(self) -> NearestNeighbors:
        return NearestNeighbors(n_neighbors=NEIGHBOURS).fit(self._points(self._joined.real))

    def _points(self, rows: Floats) -> Floats:
        """Another category differs in two indicators, and counts once."""
        return self._joined.scaled(rows, indicator=0.5**0.5)

    def _spread(self, rows: Floats) -> float:
        """The mean L1 distance between two of one person's counterfactuals."""
        total = sum(distances(self._joined.twin.schema, row, rows).sum() for row in rows)
        return float(total / (len(rows) * (len(rows) - 1)))


def _goals(joined: JoinedModel, outputs: Ints) -> tuple[str, list[str]]:
    """The goal in words, and each person's as a user would type it."""
    outcome = joined.outcome
    if outcome.classes:
        runners_up = np.argsort(-outputs, axis=1, kind="stable")[:, 1]
        return "the second likeliest class", [outcome.classes[code] for code in runners_up]
    predictions = outcome.numbers(outputs)[:, 0]
    if suits_percent(outcome, predictions):
        return "a prediction 10% to 15% higher", [PAPER_GOAL] * len(predictions)
    low, high = (outcome.scale * share for share in _OTHER_GOAL)
    goals = [f"{own + low!r}..{own + high!r}" for own in predictions.tolist()]
    return f"a prediction {number(low, 2)} to {number(high, 2)} higher", goals


def mean(values: Sequence[float] | np.ndarray) -> float | None:
    return float(np.mean(values)) if len(values) else None


def median(values: Floats) -> float | None:
    return float(np.median(values)) if len(values) else None
