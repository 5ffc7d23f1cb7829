"""Asks the real nodes some of the audit's questions, and compares both parties' answers with the twin's."""

import datetime
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from queue import Queue
from unittest.mock import patch

import numpy as np

from scfe.auditing.attacker.attacked_people_and_columns import PEER
from scfe.auditing.attacker.observed_features import ExplanationView, attributions_in_twin, view_in_twin
from scfe.auditing.attacks.inference_from_answers import CANDIDATES, LEVELS, goals
from scfe.auditing.recording.in_process_nodes import Configs, running
from scfe.auditing.result_types import TwinCheck
from scfe.clear_twin import Twin
from scfe_alice.client import Alice
from scfe_bob.query.bob_steps import QueryJob
from scfe_core.tables.table import EPOCH, Field
from scfe_core.type_aliases import Cell, Floats, Tick
from scfe_joint.attribution.shapley_values import Attributions
from scfe_joint.result_types import Counterfactual, Prediction
from scfe_joint.search.reveal_to_peer import View
from scfe_mpc.engine_interface import Owner

_FIXED_POINT_ERROR = 1e-3
_PREDICTIONS = 50
_PATIENCE_SECONDS = 60
_SIGNS = {"up": 1, "down": -1, None: 0}


def check_twin(twin: Twin, configs: Configs, ids: Sequence[str], k: int, tick: Tick) -> TwinCheck:
    agreements: list[bool] = []
    for place, level in enumerate(LEVELS):
        tick(place / len(LEVELS))
        revealing = configs.changed({"reveal": level}, {"reveal": level})
        with _opened_to_bob() as bob, running(revealing) as alice:
            agreements += _explanations(twin, alice, bob, ids[place], k)
            if not place:
                agreements += _predictions(twin, alice, ids[:_PREDICTIONS])
                agreements += _attributions(twin, alice, bob, ids[0])
    return TwinCheck(answers=len(agreements), differing=agreements.count(False))


@contextmanager
def _opened_to_bob() -> Iterator[Queue[View | Attributions]]:
    """Bob keeps nothing of an open answer, so his view of each is taken from his node as it runs."""
    views: Queue[View | Attributions] = Queue()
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
    twin: Twin, alice: Alice, bob: Queue[View | Attributions], person: str, k: int
) -> Iterator[bool]:
    asked, level = goals(twin.outcome, twin.outputs(_values(twin, [person]))[0]), alice.config.reveal
    for candidates in CANDIDATES:
        search = alice.config.study.search.model_copy(update={"candidates": candidates})
        # An answer without options would agree too easily.
        answers = zip(asked, twin.explain_each(person, asked, k, search), strict=True)
        goal, found = max(answers, key=lambda answer: len(answer[1].values))
        (hers,) = alice.explain(person, goal, k=k, candidates=candidates, model=twin.alice.id)
        view = View(tuple(option.changes for option in hers.counterfactuals), hers.summary)
        predictions = _numbers(twin, hers.counterfactuals)
        yield agrees(twin, "alice", view, predictions, view_in_twin(twin, found, "alice", level))
        his, expected = bob.get(timeout=_PATIENCE_SECONDS), view_in_twin(twin, found, "bob", level)
        yield isinstance(his, View) and agrees(twin, "bob", his, predictions[:, :0], expected)


def agrees(twin: Twin, side: Owner, view: View, predictions: Floats, expected: ExplanationView) -> bool:
    """Whether a real explanation shows this party exactly what the audit assumes that it does."""
    own_fields, peer_fields = (twin.models[owner].people.fields for owner in (side, PEER[side]))
    own = np.full((len(view.options), len(own_fields)), np.nan)
    is_changed, directions = np.zeros((2, len(view.options), len(peer_fields)))
    to, summary = np.full_like(directions, np.nan), np.full((3, len(peer_fields)), np.nan)
    for place, option in enumerate(view.options):
        for at, field in enumerate(own_fields):
            if change := option.get(field.name):
                own[place, at] = _number(field, change.to)
        for at, field in enumerate(peer_fields):
            if change := option.get(field.name):
                is_changed[place, at], directions[place, at] = 1, _SIGNS[change.direction]
                to[place, at] = _number(field, change.to)
    for at, field in enumerate(peer_fields):
        if told := view.summary.get(field.name):
            summary[:, at] = [_number(field, cell) for cell in (told.mean, told.min, told.max)]
    real = ExplanationView(own, predictions, is_changed, directions, to, summary)
    rounding = np.array([10.0**-field.decimals for field in peer_fields])  # of a summary's mean
    return all(
        one.shape == other.shape
        and np.isclose(one, other, 1e-9, rounding if one is summary else 1e-9, equal_nan=True).all()
        for one, other in zip(real, expected, strict=True)
    )


def _attributions(twin: Twin, alice: Alice, bob: Queue[View | Attributions], person: str) -> Iterator[bool]:
    (hers,) = alice.attribute(person, model=twin.alice.id)
    expected = attributions_in_twin(twin, _values(twin, [person])[0])
    scale, his = twin.outcome.scale, bob.get(timeout=_PATIENCE_SECONDS)
    values = np.array([*hers.values.values(), hers.peer_total])
    yield bool(np.allclose(values / scale, expected["alice"], atol=_FIXED_POINT_ERROR))
    yield isinstance(his, Attributions) and bool(
        np.allclose([*his.values, his.peer_total], expected["bob"], atol=_FIXED_POINT_ERROR)
    )


def _values(twin: Twin, ids: Sequence[str]) -> Floats:
    return twin.people.values[[twin.people.row_of[person] for person in ids]]


def _numbers(twin: Twin, answers: Sequence[Prediction | Counterfactual]) -> Floats:
    rows = [[*a.probabilities.values()] if a.probabilities else [a.prediction] for a in answers]
    return np.array(rows, np.float64).reshape(len(rows), twin.setup.outcome.width)


def _number(field: Field, cell: Cell) -> float:
    if cell is None:
        return np.nan
    if field.kind == "category":
        return field.labels.index(str(cell))
    return (datetime.date.fromisoformat(str(cell)) - EPOCH).days if field.kind == "date" else float(cell)
