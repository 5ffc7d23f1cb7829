"""What one party brings to the search for one person. All of it is local, and none of it random, so
asking again gives Alice nothing new to average."""

import time
from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np

from scfe_core.config.sections.study_and_policy import Search
from scfe_core.tables.column_encoding import Schema
from scfe_core.type_aliases import Bools, Floats, Ints
from scfe_core.wire.timing_padding import fixed_time
from scfe_joint.model.predictor_interfaces import Scorer
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.search.candidates.change_costs import losses
from scfe_joint.search.candidates.proposed_values import Move, moves
from scfe_joint.search.constraints.column_rules import Rules
from scfe_joint.search.constraints.feasible_set import FeasibleSet
from scfe_joint.search.plausibility.out_of_distribution import OutlierTest
from scfe_joint.search.plausibility.population_statistics import Population
from scfe_joint.search.shares.candidate_layout import LOSS_BITS, STEPS, CandidateInputs, MoveSets
from scfe_joint.training.model_warnings import only_guesses
from scfe_mpc.engine_interface import Owner
from scfe_mpc.fixed_point import to_fixed

_LOSS_FRACTION_BITS = 12
_DEADLINE, _SPARE_SECONDS = 2, 0.005
"""The deadline is this multiple of the time that a row with no blank cell takes, and a little more."""


def value_words(schema: Schema, values: Floats) -> Ints:
    """A party's rows as float64 bit patterns.

    Rare labels are pooled, since a rare label's own code tells how many others there are.
    """
    most = [len(column.categories) if column.kind == "category" else np.inf for column in schema.columns]
    return np.minimum(values, most, dtype=np.float64).view(np.int64)


@dataclass(frozen=True)
class SearchInput:
    """One party, about one person."""

    side: Owner
    model: Model
    rules: Rules
    """As `advice_rules` gives them."""
    row: int
    promising: Bools | None = None
    """Alice's: which synthetic rows have an outcome on the goal's side."""

    def __post_init__(self) -> None:
        # A live row may have a label that the table had not when the rules were applied to it.
        object.__setattr__(self, "rules", replace(self.rules, fields=self.model.people.fields))

    @property
    def person(self) -> Floats:
        return np.asarray(self.model.people.values[self.row])

    @property
    def population(self) -> Population:
        return Population.of(self.model, self.rules.skipped)

    def candidates(
        self, scorer: Scorer, search: Search, sets: MoveSets, columns: list[int], *, hides_time: bool
    ) -> CandidateInputs:
        """This party's row at each step of each of the `sets`. Only its changeable `columns` are kept.

        With `hides_time`, the time taken does not depend on the person: the moves are listed by a deadline,
        and everything else is done for every set, whether it is usable or not.

        A person who fails a knock-out rule starts from their nearest row that clears it, which is then the
        empty set's row. If there is none, no set is usable.
        """
        schema, person = self.model.schema, self.person
        deadline = None
        if hides_time:  # it is measured anew each time, so that it follows the machine's load
            started = time.perf_counter()
            self._moved(self.population.median_row, search, sets)
            deadline = _DEADLINE * (time.perf_counter() - started) + _SPARE_SECONDS
        with fixed_time(deadline) if deadline else nullcontext():
            values, changes, outlier_test = self._moved(person, search, sets)
        rows, start = np.concatenate(values), values[0, 0]
        is_failing, is_stuck = (own.any() for own in self.rules.knock_outs.failed(np.stack([person, start])))
        costs, encoded = losses(schema, self.rules, person, rows, search.loss), schema.encode(rows)
        most = 2 ** (LOSS_BITS - _LOSS_FRACTION_BITS) - 1
        is_outlier = (outlier_test.fails(encoded[0], encoded) | only_guesses(self.model)) & bool(
            search.margin
        )
        return CandidateInputs(
            inputs=scorer.inputs(self.side, encoded).reshape(len(values), STEPS, -1),
            losses=to_fixed(np.clip(costs, 0, most), _LOSS_FRACTION_BITS).reshape(-1, STEPS),
            is_outlier=is_outlier.reshape(-1, STEPS).astype(np.int64),
            is_usable=((changes.any(axis=1) | (sets.sizes == 0)) & ~is_stuck).astype(np.int64),
            changes=changes[:, columns].astype(np.int64),
            words=value_words(schema, values)[:, :, columns],
            present=scorer.inputs(self.side, schema.encode(person[None])),
            is_knocked_out=np.array([is_failing], np.int64),
        )

    def _moved(self, person: Floats, search: Search, sets: MoveSets) -> tuple[Floats, Bools, OutlierTest]:
        """The rows by (set, step), the columns that each set changes, and the test for those rows."""
        schema, population, start = self.model.schema, self.population, person.copy()
        feasible = FeasibleSet(schema, self.rules, person, rescores=True)
        found = moves(population, self.rules, person, STEPS, search.donors, rescores=True)
        for unit in filter(feasible.must_move, {move.unit for move in found}):
            firsts = [move.values[0] for move in found if move.unit == unit]
            rows = np.tile(start, (len(firsts), 1))
            rows[:, unit] = firsts
            start = rows[losses(schema, self.rules, person, rows, search.loss).argmin()]
        values, changes = _applied(self._in_order(found, feasible), sets, start)
        values = feasible.rescored(np.concatenate(values)).reshape(values.shape)
        groups = tuple(unit for unit in feasible.units if len(unit) > 1)
        return values, changes, population.regressions.outlier_test(groups, frozenset(feasible.derived))

    def _in_order(self, found: list[Move], feasible: FeasibleSet) -> list[Move]:
        """Every unit's most promising move, then every unit's second, and so on. Only the first places in the
        list are tried in pairs and triples."""
        found = [found[at] for at in np.argsort(-self._expected_gains(found, feasible), kind="stable")]
        seen, turns = Counter[tuple[int, ...]](), []
        for move in found:
            turns.append(seen[move.unit])
            seen[move.unit] += 1
        return [found[at] for at in np.argsort(turns, kind="stable")]

    def _expected_gains(self, found: list[Move], feasible: FeasibleSet) -> Floats:
        """What a linear model of the synthetic rows expects of each move's last step. Bob knows no outcome,
        and takes its length: someone who falls short tends to be far from where they should be."""
        rows = np.tile(feasible.person, (1 + len(found), 1))
        for row, move in zip(rows[1:], found, strict=True):
            row[list(move.unit)] = move.values[-1]
        encoded = self.model.schema.encode(feasible.rescored(rows))
        if self.promising is None:
            return np.asarray(np.linalg.norm(encoded[1:] - encoded[0], axis=1))
        return np.asarray(encoded[1:] @ self.population.regressions.slopes(self.promising))


def _applied(listed: list[Move], sets: MoveSets, person: Floats) -> tuple[Floats, Bools]:
    """The rows by (set, step), and the columns that each set changes.

    A set changes nothing if it names a place with no move, or two moves of one unit.
    """
    values = np.tile(person, (len(sets.places), STEPS, 1))
    changes = np.zeros((len(sets.places), len(person)), bool)
    for at, places in enumerate(sets.places):
        taken = [listed[place] for place in places if place < len(listed)]
        if len({move.unit for move in taken}) == len(places):
            for move in taken:
                values[at][:, move.unit], changes[at, move.unit] = move.values, True
    return values, changes
