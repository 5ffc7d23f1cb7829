"""What Alice and Bob run alike for a pass of a scorecard's notices, of which nothing is opened."""

import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from scfe_core.config.sections.study_and_policy import Search
from scfe_core.structure.relations.relation_checks import Computed
from scfe_core.tables.column_encoding import Schema
from scfe_core.type_aliases import Floats, Ints
from scfe_core.wire.timing_padding import fixed_time
from scfe_joint.families.scorecard.family import ScorecardScorer
from scfe_joint.notice.format.scorecard_payload import COST_BITS, DROPPED_BITS, ScorecardPayload
from scfe_joint.notice.reason_inputs import named_columns
from scfe_joint.notice.shares.scorecard_notices import (
    SETTINGS,
    WHOLE,
    ScorecardGoals,
    ScorecardInputs,
    ScorecardNotices,
)
from scfe_joint.search.candidates.candidates_for_a_person import SearchInput, value_words
from scfe_joint.search.candidates.change_costs import losses
from scfe_joint.search.candidates.changeable_columns import ChangeableColumns
from scfe_joint.search.candidates.proposed_values import moves
from scfe_joint.search.constraints.feasible_set import FeasibleSet
from scfe_mpc.engine_interface import BOTH, Engine
from scfe_mpc.fixed_point import to_fixed, zeros
from scfe_mpc.pseudorandom_stream import Stream

_APPLICANTS = 16
_TIMED_ROWS, _DEADLINE, _SPARE_SECONDS = 8, 1.3, 0.01
"""A pass's deadline is this multiple of the time that as many full rows take, and one row more."""


class _Actions(NamedTuple):
    """By person, and then as in `ScorecardPayload`. `values` are the person's where none is offered."""

    actions: Ints
    is_offered: Ints
    values: Floats
    costs: Floats


def scorecard_payloads(
    engine: Engine,
    scorer: ScorecardScorer,
    search_inputs: Sequence[SearchInput],
    rows: Sequence[int],
    changeable: ChangeableColumns,
    goals: ScorecardGoals,
    is_knocked_out: Ints,
    search: Search,
) -> tuple[ScorecardPayload, Ints]:
    """Shares of the notices of the people in `rows`, with a first axis by person, and of their decisions.

    A party gives its own among the `search_inputs`, and the clear twin gives both.
    """
    task = ScorecardNotices(
        shape=scorer.shape, rows=len(rows), alice=changeable.alice.columns, bob=changeable.bob.columns
    )
    inputs, first_of = [*map(task.blank_inputs, BOTH)], {"alice": 0, "bob": len(task.alice)}
    actions = zeros(len(rows), len(task.alice) + len(task.bob))
    is_offered, values, costs = (zeros(*actions.shape, SETTINGS) for _ in range(3))
    for own in search_inputs:
        columns, people, schema = (
            list(task.changeable(own.side)),
            own.model.people.values[[*rows]],
            own.model.schema,
        )
        found = _find_actions(own, people, columns, search, hides_time=len(search_inputs) == 1)
        whole, changes = scorer.inputs(own.side, schema.encode(people)), []
        for place, at in enumerate(columns):
            moved = scorer.column_inputs(
                own.side, at, schema.columns[at].encode(found.values[:, place].ravel())
            )
            changes.append(moved - np.repeat(whole[:, scorer.shape.spans(own.side)[at]], SETTINGS, axis=0))
        inputs[BOTH.index(own.side)] = ScorecardInputs(whole, changes, *_reason_weights(own, people))
        places = slice(first := first_of[own.side], first + len(columns))
        offered = Schema(columns=[schema.columns[at] for at in columns])
        actions[:, places], is_offered[:, places] = (
            found.actions + first * (found.actions > 0),
            found.is_offered,
        )
        values[:, places] = (
            value_words(offered, found.values.swapaxes(1, 2)).swapaxes(1, 2) * found.is_offered
        )
        costs[:, places] = to_fixed(found.costs, COST_BITS)
    outputs, is_met, members, gains, exists, reasons = task.run(
        engine, scorer.shared_weights, inputs, goals, is_knocked_out
    )
    payloads = ScorecardPayload(
        outputs, members, actions, is_offered, values, costs, gains, exists, reasons, zeros(len(rows), 1)
    )
    return payloads, is_met


def for_each_person(payloads: ScorecardPayload, masks: Stream, sign: int) -> list[ScorecardPayload]:
    """Splits a pass's shares up, and makes them fit for a reader who gets both parties'.

    One party adds the `masks` and the other subtracts them, so that the shares show only their sum. Dropping
    each share's low bits then rounds that sum, which would otherwise be an exact equation in the weights.
    """
    fresh = ScorecardPayload(*(own + sign * masks.words(*own.shape) for own in payloads))
    half = (sign > 0) << DROPPED_BITS  # both parties round down, which loses one unit on average
    rounded = {
        name: (getattr(fresh, name) + half) >> DROPPED_BITS << DROPPED_BITS for name in ("members", "gains")
    }
    return [ScorecardPayload(*own) for own in zip(*fresh._replace(**rounded), strict=True)]


def _find_actions(
    own: SearchInput, people: Floats, columns: list[int], search: Search, *, hides_time: bool
) -> _Actions:
    """With `hides_time`, the time taken depends on the number of people alone."""
    found = _Actions(
        zeros(len(people), len(columns)),
        zeros(len(people), len(columns), SETTINGS),
        np.repeat(people[:, columns, None], SETTINGS, axis=2),
        np.zeros((len(people), len(columns), SETTINGS)),
    )
    deadline = None
    if hides_time and columns:  # it is measured anew each time, so that it follows the machine's load
        started, count = time.perf_counter(), min(len(people), _TIMED_ROWS)
        for _ in range(count):
            _settings(own, own.population.median_row, search)
        deadline = (time.perf_counter() - started) / count * (_DEADLINE * len(people) + 1) + _SPARE_SECONDS
    with fixed_time(deadline) if deadline else nullcontext():
        for row, person in enumerate(people if columns else ()):
            for unit, (values, costs) in _settings(own, person, search).items():
                places, count = [columns.index(at) for at in unit], len(values)
                found.actions[row, places], found.is_offered[row, places, :count] = 1 + min(places), 1
                found.values[row, places, :count], found.costs[row, min(places), :count] = values.T, costs
    return found


def _settings(
    own: SearchInput, person: Floats, search: Search
) -> dict[tuple[int, ...], tuple[Floats, Floats]]:
    """By action: its columns' values under each setting, and the settings' costs."""
    grids, found = defaultdict(list), {}
    for move in moves(own.population, own.rules, person, SETTINGS, search.donors):
        is_new = np.append(True, (move.values[1:] != move.values[:-1]).any(axis=1))
        grids[move.unit].append(move.values[is_new])
    for unit, listed in grids.items():
        values = np.vstack(
            [grid[_spread(len(grid), room)] for grid, room in zip(listed, _rooms(listed), strict=True)]
        )
        rows = np.tile(person, (len(values), 1))
        rows[:, unit] = values
        found[unit] = values, losses(own.model.schema, own.rules, person, rows, search.loss)
    return found


def _rooms(grids: Sequence[Floats]) -> list[int]:
    """How many of an action's settings each of its moves gets. They take turns."""
    turns = sorted((step, at) for at, grid in enumerate(grids) for step in range(len(grid)))[:SETTINGS]
    return [sum(at == own for _, own in turns) for at in range(len(grids))]


def _spread(count: int, room: int) -> Ints:
    """Evenly spaced places, which end with the last."""
    return (1 + np.arange(room)) * count // max(room, 1) - 1


def _reason_weights(own: SearchInput, people: Floats) -> tuple[Ints, Ints, Ints]:
    """One fact is one reason, and a derived column's points belong to its inputs in equal parts. Those of the
    party's first existing model are parted anew for each person."""
    population = own.population
    feasible = FeasibleSet(population.schema, own.rules, population.median_row)
    weights = np.eye(len(feasible.person))
    score = next((relation for relation in feasible.relations if isinstance(relation, Computed)), None)
    relations = [relation for relation in feasible.relations if relation is not score]
    equations = [
        (relation.derived, [at for at in relation.at if at != relation.derived]) for relation in relations
    ]
    for derived, parts in equations * len(equations):  # a derived column may be a part of another
        if derived is not None:
            weights[:, parts] += weights[:, [derived]] / len(parts)
            weights[:, derived] = 0
    weights = weights @ np.eye(len(weights))[named_columns(feasible, population)]
    is_score, parted = np.zeros(len(weights)), np.zeros(people.shape)
    if score:
        is_score[score.derived], weights[:, score.derived] = 1, 0
        parted = _score_parts(score, people, population.sample) @ weights[score.at[1:]]
    return (
        np.column_stack([np.round(WHOLE * weights), is_score]).astype(np.int64),
        np.round(WHOLE * parted).astype(np.int64),
        np.asarray(~weights.any(axis=0), np.int64),
    )


def _score_parts(score: Computed, people: Floats, sample: Floats) -> Floats:
    """By person and input: its part of the score's distance from the average, which is how far the score
    moves when that input is as other applicants have it."""
    places = (2 * np.arange(_APPLICANTS) + 1) * len(sample) // (2 * _APPLICANTS)
    present, moves_by_input = score.force(people, score.derived)[:, [score.derived]], []
    for at in score.at[1:]:
        rows = people.repeat(_APPLICANTS, axis=0)
        rows[:, at] = np.tile(np.sort(sample[:, at])[places], len(people))
        swapped = score.force(rows, score.derived)[:, score.derived].reshape(len(people), -1)
        moves_by_input.append(np.nan_to_num(present - swapped).mean(axis=1))
    total = (parts := np.column_stack(moves_by_input)).sum(axis=1, keepdims=True)
    # Where the parts all but cancel, they are scaled so that none exceeds twice the whole.
    return np.asarray(
        parts / np.copysign(np.maximum(np.abs(total), np.abs(parts).max(1, keepdims=True) / 2) + 1e-12, total)
    )
