"""Asks the real nodes some of the audit's questions, and compares both parties' answers with the twin's."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from queue import Queue
from unittest.mock import patch

import numpy as np

from scfe.auditing.attacks.answers import CANDIDATES, LEVELS, goals
from scfe.auditing.party_views import attributions_in_twin, is_same, seen_in_answer, seen_in_twin
from scfe.auditing.recording.in_process_nodes import Configs, running
from scfe.auditing.results import Check
from scfe.clear_twin import Twin
from scfe_alice.client import Alice
from scfe_bob.query.job import QueryJob
from scfe_core.config.sections.study import Reveal, Study
from scfe_core.type_aliases import Floats, Tick
from scfe_joint.attribution.shapley_values import Shares
from scfe_joint.results import Counterfactual, Prediction
from scfe_joint.search.disclosure import View

_FIXED_POINT_ERROR = 1e-3
_PREDICTIONS = 50
_PATIENCE_SECONDS = 60


def check(twin: Twin, configs: Configs, study: Study, ids: Sequence[str], k: int, tick: Tick) -> Check:
    agreements: list[bool] = []
    for place, level in enumerate(LEVELS):
        tick(place / len(LEVELS))
        revealing = configs.changed({"reveal": level, "study": study}, {"reveal": level})
        with _opened_to_bob() as bob, running(revealing) as alice:
            agreements += _explanations(twin, alice, bob, revealing, ids[place], level, k)
            if not place:
                agreements += _predictions(twin, alice, ids[:_PREDICTIONS])
                agreements += _attributions(twin, alice, bob, ids[0])
    return Check(answers=len(agreements), differing=agreements.count(False))


@contextmanager
def _opened_to_bob() -> Iterator[Queue[View | Shares]]:
    """Bob keeps nothing of an open answer, so his view of each is taken from his node as it runs."""
    views: Queue[View | Shares] = Queue()
    with (
        patch.object(QueryJob, "explained", lambda _, winners, view: views.put(view)),
        patch.object(QueryJob, "attributed", lambda _, values: views.put(values)),
    ):
        yield views


def _predictions(twin: Twin, alice: Alice, ids: Sequence[str]) -> list[bool]:
    real = _numbers(twin, alice.predict(ids, model=twin.alice.id))
    expected = twin.numbers(_values(twin, ids))
    return [bool(np.allclose(one, other)) for one, other in zip(real, expected, strict=True)]


def _explanations(
    twin: Twin, alice: Alice, bob: Queue[View | Shares], configs: Configs, person: str, level: Reveal, k: int
) -> Iterator[bool]:
    asked = goals(twin.outcome, twin.outputs(_values(twin, [person]))[0])
    for candidates in CANDIDATES:
        search = configs.alice.study.search.model_copy(update={"candidates": candidates})
        # An answer without winners would agree too easily.
        answers = zip(asked, twin.explain_each(person, asked, k, search), strict=True)
        goal, found = max(answers, key=lambda answer: len(answer[1].values))
        (hers,) = alice.explain(person, goal, k=k, candidates=candidates, model=twin.alice.id)
        options, predictions = [o.changes for o in hers.counterfactuals], _numbers(twin, hers.counterfactuals)
        real = seen_in_answer(twin, "alice", options, hers.summary, predictions)
        yield is_same(twin, "alice", real, seen_in_twin(twin, found, "alice", level))
        his = bob.get(timeout=_PATIENCE_SECONDS)
        yield isinstance(his, View) and is_same(
            twin,
            "bob",
            seen_in_answer(twin, "bob", his.options, his.summary, predictions[:, :0]),
            seen_in_twin(twin, found, "bob", level),
        )


def _attributions(twin: Twin, alice: Alice, bob: Queue[View | Shares], person: str) -> Iterator[bool]:
    (hers,) = alice.attribute(person, model=twin.alice.id)
    expected = attributions_in_twin(twin, _values(twin, [person])[0])
    scale, his = twin.outcome.scale, bob.get(timeout=_PATIENCE_SECONDS)
    values = np.array([*hers.values.values(), hers.peer_total])
    yield bool(np.allclose(values / scale, expected["alice"], atol=_FIXED_POINT_ERROR))
    yield isinstance(his, Shares) and bool(
        np.allclose([*his.values, his.peer_total], expected["bob"], atol=_FIXED_POINT_ERROR)
    )


def _values(twin: Twin, ids: Sequence[str]) -> Floats:
    people = twin.people
    return people.values[[people.row_of[person] for person in ids]]


def _numbers(twin: Twin, answers: Sequence[Prediction | Counterfactual]) -> Floats:
    rows = [[*a.probabilities.values()] if a.probabilities else [a.prediction] for a in answers]
    return np.array(rows, np.float64).reshape(len(rows), twin.setup.outcome.width)
