"""What predictions, decisions, explanations and attributions say about the person who was asked about.

The clear twin gives the answers, since thousands are needed. `compare_with_clear_twin` checks it.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import get_args
from unittest.mock import patch

import numpy as np

from scfe.auditing.attacker.attacked_people_and_columns import PEER, People, Secret, predicted_by_others
from scfe.auditing.attacker.learners import Attacker
from scfe.auditing.attacker.observed_features import ExplanationView, attributions_in_twin, view_in_twin
from scfe.auditing.attacker.scoring import figures_of
from scfe.auditing.result_types import Attack, Figure
from scfe.clear_twin import Found, Twin
from scfe_alice.goal.parsing import parse_goal
from scfe_core.config.sections.study_and_policy import Candidates, Release, Reveal, Search
from scfe_core.type_aliases import Floats, Ints, Tick
from scfe_joint.model.outcome_encoding import Outcome
from scfe_mpc.engine_interface import BOTH, Owner

QUESTIONS = (1, 2, 4)
LEVELS: tuple[Reveal, ...] = get_args(Reveal)
CANDIDATES: tuple[Candidates, ...] = get_args(Candidates)
_BACKGROUNDS = 4
"""Of the nodes' 32 for an attribution. All the people share them, so fewer tell as much, and far sooner."""
_STEPS = (0.25, -0.25, 0.75, -0.75)
"""How far the goals lie from the prediction, in the outcome's standard deviations."""


def goals(outcome: Outcome, outputs: Ints) -> list[str]:
    """Different goals for one person, since the same question gets the same answer."""
    numbers = outcome.numbers(outputs[None])[0]
    if not outcome.classes:
        bounds = numbers[0] + outcome.scale * np.array(_STEPS)
        return [f"{b:.9e}.." if step > 0 else f"..{b:.9e}" for b, step in zip(bounds, _STEPS, strict=True)]
    first, second = np.argsort(-numbers, kind="stable")[:2]
    likeliest, runner_up = outcome.classes[first], outcome.classes[second]
    return [
        runner_up,
        f"{likeliest}:{(1 + numbers[first]) / 2:.6f}..",
        f"{runner_up}:{numbers[second] + 0.1:.6f}..",
        f"{runner_up}:0.8..",
    ]


class AnswerAttacks:
    """Alice asks about some people, and both parties attack each other's columns from the answers.

    `released` is what a prediction and a decision on the `goal` each tell her about these people.
    """

    def __init__(self, twin: Twin, rows: Ints, secrets: dict[Owner, list[Secret]], goal: str) -> None:
        self._twin, self._secrets = twin, secrets
        self.people, self.goal = People.as_of_now(twin, rows), goal
        self.outputs, outcome, hers = twin.outputs(self.people.whole), twin.outcome, twin.alice
        self._own = {side: self.people.inputs(side, model) for side, model in twin.models.items()}
        # The joint prediction differs by Bob's part from what Alice predicts alone.
        alone = predicted_by_others(hers, hers.schema, hers.rows.table.values, rows)
        self._own["alice"] = np.hstack([self._own["alice"], alone])
        # Columns act on a probability's logarithm, and on a number's normal score.
        numbers = outcome.numbers(self.outputs)
        rescaled = np.log(numbers + 1e-4) if outcome.classes else outcome.column.encode(numbers[:, 0])
        self.released: dict[Release, Floats] = {
            "prediction": np.hstack([numbers, rescaled]),
            "decision": parse_goal(goal, outcome).target().is_met(self.outputs)[:, None].astype(np.float64),
        }
        self._attackers = {side: self.attackers(side, "prediction") for side in BOTH}

    def attackers(self, side: Owner, release: Release) -> list[tuple[Secret, Attacker]]:
        """One for each of the peer's secrets. Every answer gives Alice what is released, and Bob nothing."""
        given = self.released[release] if side == "alice" else None
        return [
            (secret, Attacker(self._own[side], self.people.truth(PEER[side], secret), given))
            for secret in self._secrets[PEER[side]]
        ]

    def releases(self) -> list[Figure]:
        figures = []
        for release in self.released:
            for secret, attacker in self.attackers("alice", release):
                attack = Attack(attacker="alice", column=secret.column.name, source=release)
                figures += self._figures(attacker, attack, np.empty((len(self.outputs), 0)))
        return figures

    def attributions(self, tick: Tick) -> list[Figure]:
        answers = []
        for place, person in enumerate(self.people.whole):
            tick(place / len(self.outputs))
            answers.append(attributions_in_twin(self._twin, person, _BACKGROUNDS))
        figures = []
        for side in BOTH:
            values = np.array([answer[side] for answer in answers])
            seen = np.column_stack([values, values.sum(axis=1)])
            if side == "alice" and self._twin.outcome.classes:
                seen = _per_class(seen, self.outputs)
            for secret, attacker in self._attackers[side]:
                attack = Attack(attacker=side, column=secret.column.name, source="attribution")
                figures += self._figures(attacker, attack, seen)
        return figures

    def explanations(self, search: Search, k: int, tick: Tick) -> list[Figure]:
        twin, found = self._twin, []
        for place, (person, outputs) in enumerate(zip(self.people.ids, self.outputs, strict=True)):
            tick(place / len(self.outputs))
            with patch.object(twin.predictor, "inputs", _cached(twin.predictor.inputs)):
                found.append(twin.explain_each(person, goals(twin.outcome, outputs), k, search))
        return [
            figure
            for side, level in itertools.product(BOTH, LEVELS)
            for figure in self._attack_explanations(found, side, level, search.candidates)
        ]

    def _attack_explanations(
        self, found: list[list[Found]], side: Owner, level: Reveal, candidates: Candidates
    ) -> Iterator[Figure]:
        seen = [[view_in_twin(self._twin, one, side, level) for one in own] for own in found]
        general = np.array(
            [
                [self._general_features(side, place, one) for one in answers]
                for place, answers in enumerate(seen)
            ]
        )
        for secret, attacker in self._attackers[side]:
            particular = np.array([[_column_features(secret, one) for one in answers] for answers in seen])
            for count in QUESTIONS:
                attack = Attack(
                    attacker=side,
                    column=secret.column.name,
                    source="explanation",
                    amount=count,
                    candidates=candidates,
                    reveal=level,
                )
                each = particular[:, :count]
                features = [_mean(general[:, :count], 1), _mean(each, 1), each.reshape(len(each), -1)]
                yield from self._figures(attacker, attack, np.hstack(features))

    def _general_features(self, side: Owner, place: int, seen: ExplanationView) -> Floats:
        """The options' number, and their means: own changes, the peer's directions, and predictions."""
        schema, person = self._twin.models[side].schema, self.people.values[side][place]
        spans = [column.span for column in schema.columns]
        moves = np.nan_to_num(seen.own - person) / spans
        parts = [
            ~np.isnan(seen.own),
            moves,
            np.abs(moves),
            seen.is_changed,
            seen.directions,
            seen.predictions,
        ]
        return np.append(_mean(np.hstack(parts), 0), len(moves))

    def _figures(self, attacker: Attacker, attack: Attack, seen: Floats) -> list[Figure]:
        return figures_of(
            attack, attacker.truth, attacker.errors(seen), attacker.baseline, self.people.is_member
        )


def _cached(inputs: Callable[[Owner, Floats], Ints]) -> Callable[[Owner, Floats], Ints]:
    """One person's goals try mostly the same rows, whose features take most of a search's time."""
    known: dict[tuple[Owner, bytes], Ints] = {}

    def cached(side: Owner, encoded: Floats) -> Ints:
        keys = [(side, row.tobytes()) for row in encoded]
        if new := [at for at, key in enumerate(keys) if key not in known]:
            known.update(zip((keys[at] for at in new), inputs(side, encoded[new]), strict=True))
        return np.array([known[key] for key in keys])

    return cached


def _column_features(secret: Secret, seen: ExplanationView) -> Floats:
    """What one explanation shows of one of the peer's columns, on the scale on which it is scored."""
    if secret.at is None:
        return np.array([len(seen.own)], np.float64)
    is_changed, directions, to = (part[:, secret.at] for part in (seen.is_changed, seen.directions, seen.to))
    by_rank = 1 / np.arange(1, len(to) + 1)
    shown = ~np.isnan(to)
    values = secret.encode(to[shown])
    features = [
        np.array([is_changed.sum(), is_changed @ by_rank, directions.sum()]),
        _mean(values, 0),
        _mean(values[:1], 0),
    ]
    if secret.column.kind != "category":
        # The real value lies below every value that is reached by going up, and above all the others.
        ups, downs = (values[directions[shown] == sign, 0] for sign in (1, -1))
        bracket = np.array([min(ups, default=np.nan), max(downs, default=np.nan)])
        features += [bracket, _mean(bracket[:, None], 0), secret.encode(seen.summary[:, secret.at])[:, 0]]
    return np.concatenate(features)


def _per_class(values: Floats, outputs: Ints) -> Floats:
    """An attribution concerns the predicted class, so its meaning changes with that class."""
    codes = outputs.argmax(axis=1)
    return np.hstack([values * (codes == code)[:, None] for code in np.unique(codes)])


def _mean(values: Floats, axis: int) -> Floats:
    """Leaves out NaN, and unlike `np.nanmean` does not warn where nothing else is left."""
    counts = (~np.isnan(values)).sum(axis=axis)
    return np.where(counts, np.nansum(values, axis=axis) / np.maximum(counts, 1), np.nan)
