"""The moves that one party proposes for one person: grids of plausible values, from near to far.

All of it is local, and none of it random.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from scfe_core.limits import MAX_KNOCK_OUTS
from scfe_core.type_aliases import Bools, Floats, Ints
from scfe_joint.search.constraints.column_rules import Rules
from scfe_joint.search.constraints.feasible_set import FeasibleSet, differs
from scfe_joint.search.plausibility.plausible_steps import STRETCH
from scfe_joint.search.plausibility.population_statistics import Population

_ORDER_SHARE = 1 / 4
"""Without `max_change`, an ordered category moves by this share of its labels, and by at least one."""
_ROUNDING = 1e-9


class Move(NamedTuple):
    unit: tuple[int, ...]
    """Columns that count as one change. Moves of different units can be combined without any check."""
    values: Floats
    """The unit's columns at each step. Those that a move does not need keep the person's values."""


class _Path(NamedTuple):
    """Values to try in some columns, from near to far."""

    columns: Sequence[int]
    values: Floats
    efforts: Floats | None
    """Positive. Labels without an order have none, and each is a move of its own."""

    def where(self, is_kept: Bools) -> "_Path":
        return _Path(
            self.columns, self.values[is_kept], None if self.efforts is None else self.efforts[is_kept]
        )


def moves(
    population: Population, rules: Rules, person: Floats, steps: int, donors: int, *, rescores: bool = False
) -> list[Move]:
    """The plausible settings of each column, or group of columns, that `rules` let the `person` change.

    There are at most two moves for each number, and `width` for each category. Each has `steps` rows, which
    repeat where fewer values are possible. A `together` group tries `donors` synthetic rows each way.
    `rescores` is as for `FeasibleSet`. Without it, the inputs of an existing model are one unit.
    Every step clears the knock-out rules on its unit. Where the person fails one, the first step is the
    nearest that does. Whoever fails more rules than a notice can name gets no move.
    """
    feasible = FeasibleSet(population.schema, rules, person, rescores=rescores)
    if feasible.knock_outs.failed(person[None]).sum() > MAX_KNOCK_OUTS:
        return []
    gaps = _least_gaps(feasible, population)
    paths = [
        _completed(feasible, population, gaps, unit, path)
        for unit in feasible.units
        for path in _paths(feasible, population, unit, donors)
    ]
    paths = [path for path in _sharing_room(paths, person, gaps) if len(path.values)]
    found = [
        Move(unit, grid)
        for unit in feasible.units
        for grid in _grids([path for path in paths if path.columns == unit], steps, feasible.must_move(unit))
    ]
    return list({(move.unit, move.values.tobytes()): move for move in found}.values())


def _grids(paths: list[_Path], steps: int, starts_nearest: bool) -> list[Floats]:
    """So many rows from each of one unit's ordered paths, and a grid of equal rows for each other label."""
    grids, labels = [], list[Floats]()
    for _, values, efforts in paths:
        if efforts is None:
            labels.extend(values)
            continue
        grids.append(values[_spaced(efforts, steps)])
        if starts_nearest:
            grids[-1][0] = values[0]
    # A label that comes with a number, as a degree does with years of school, is reached in its turn.
    passed = {row.tobytes() for grid in grids for row in grid}
    return grids + [np.tile(label, (steps, 1)) for label in labels if label.tobytes() not in passed]


def _least_gaps(feasible: FeasibleSet, population: Population) -> Floats:
    """Entry (a, b) is the least by which column a must exceed column b. -inf and NaN are no bound."""
    gaps = population.gaps.copy()
    for relation in feasible.slack:
        low, high = relation.at if relation.formula.left == 0 else relation.at[::-1]
        least = min(column.grid for column in relation.columns) if relation.formula.comparison == "<" else 0
        gaps[high, low] = max(gaps[high, low], least)
    numbers = population.numbers(feasible.person[None])[0]
    return np.asarray(np.minimum(gaps, numbers[:, None] - numbers))


def _completed(
    feasible: FeasibleSet, population: Population, gaps: Floats, unit: tuple[int, ...], path: _Path
) -> _Path:
    """With all the unit's columns, and without the values that are rare or that break a rule or a gap."""
    rows, is_possible = feasible.completed(path.columns, path.values)
    is_possible &= ~feasible.knock_outs.fail_in(rows, unit)
    for at in unit:
        cells = rows[:, [at]]
        is_wrong = (cells - rows < gaps[at] - _ROUNDING) | (rows - cells < gaps[:, at] - _ROUNDING)
        is_possible &= ~is_wrong.any(axis=1)
        is_listed = feasible.limits[at].allowed is not None and feasible.columns[at].kind != "category"
        if at not in feasible.derived and not is_listed:
            is_common = population.distributions[at].is_common(rows[:, at])
            is_possible &= is_common | (rows[:, at] == feasible.person[at])
    return _Path(unit, rows[:, unit], path.efforts).where(is_possible)


def _sharing_room(paths: list[_Path], person: Floats, gaps: Floats) -> list[_Path]:
    """Where the moves of two units could close a gap between them, each may use half of the room."""
    lows, highs, is_apart = person.copy(), person.copy(), np.ones(gaps.shape, bool)
    for columns, values, _ in paths:
        at = list(columns)
        lows[at], highs[at] = np.vstack([lows[at], values]).min(0), np.vstack([highs[at], values]).max(0)
        is_apart[np.ix_(at, at)] = False
    is_shared = is_apart & (lows[:, None] - highs < gaps - _ROUNDING)
    room = np.where(is_shared, (person[:, None] - person - gaps) / 2, np.inf)
    lows, highs = person - room.min(axis=1, initial=np.inf), person + room.min(axis=0, initial=np.inf)
    return [
        path.where(((lows[[*path.columns]] <= path.values) & (path.values <= highs[[*path.columns]])).all(1))
        for path in paths
    ]


def _paths(
    feasible: FeasibleSet, population: Population, unit: tuple[int, ...], donors: int
) -> Iterator[_Path]:
    groups = [group for group in feasible.groups if not set(group).isdisjoint(unit)]
    for group in groups:
        yield from _towards_donors(feasible, population, group, donors)
    left = sorted(set(unit).difference(feasible.derived, *groups))
    while leaders := [at for at in left if feasible.limits[at].may_lead]:
        at = leaders[0]
        copies = [
            own for group in feasible.copies if at in group for own in group if own in left and own != at
        ]
        left = [own for own in left if own not in (at, *copies)]
        for path in _paths_of_column(feasible, population, at):
            followed = [_following(population, feasible.person, at, path.values[:, 0], own) for own in copies]
            yield _Path([at, *copies], np.column_stack([path.values, *followed]), path.efforts)


def _paths_of_column(feasible: FeasibleSet, population: Population, at: int) -> Iterator[_Path]:
    """A path upwards and a path downwards, or else the column's other labels, the commonest first."""
    column, limit, old = feasible.columns[at], feasible.limits[at], feasible.person[at]
    has_default_step = not (limit.has_max_change or feasible.must_move([at])) and limit.allowed is None
    if column.kind == "category":
        values = np.arange(len(column.categories), dtype=np.float64)
        values = values[feasible.admits(at, values) & (values != old)]
        if limit.order is None:
            counts = (population.sample[:, at, None] == values).sum(axis=0)
            yield _Path([at], values[np.argsort(-counts, kind="stable"), None], None)
            return
        efforts = limit.place(values) - limit.place(np.array(old))
        if has_default_step:
            efforts[np.abs(efforts) > max(1, _ORDER_SHARE * len(limit.order))] = np.nan
    else:
        distribution = population.distributions[at].of(column)
        values, rules = distribution.new_values(old, limit), feasible.knock_outs
        if feasible.must_move([at]):  # a rule's bound is offered even where it is further than usual
            bounds = [own for place, own in zip(rules.columns, rules.values, strict=True) if place == at]
            nearby = np.add.outer(np.concatenate(bounds), column.grid * np.arange(-1, 2))
            values = np.union1d(values, column.levels or column.on_grid(nearby))
        values = values[feasible.admits(at, values)]
        efforts = distribution.place(values) - distribution.place(np.array(old))
        if limit.is_advised and has_default_step:
            is_unbounded = np.isinf(np.where(values > old, limit.high, limit.low))
            efforts[is_unbounded & distribution.overshoots(old, values)] = np.nan
    for sign in (1, -1):
        ahead = np.flatnonzero(sign * efforts > 0)
        ahead = ahead[np.argsort(sign * efforts[ahead])]
        if len(ahead):
            yield _Path([at], values[ahead, None], sign * efforts[ahead])


def _following(population: Population, person: Floats, leader: int, values: Floats, copy: int) -> Floats:
    """The values of a near `copy` when its `leader` takes these `values`. Both pass as many people."""
    own, old = population.distributions[copy], person[copy]
    ranks = population.distributions[leader].rank(np.append(person[leader], values))
    matched = own.quantile(ranks if population.correlations[leader, copy] > 0 else 1 - ranks)
    moved = np.clip(old + matched[1:] - matched[0], min(own.low, old), max(own.high, old))
    return np.where(moved == old, old, own.rounded(moved, old))


def _spaced(efforts: Floats, steps: int) -> Ints:
    """The indexes of so many `steps`, ever further apart. None repeats while another is unused."""
    count, ranks = len(efforts), np.arange(steps)
    if count <= steps:
        return ranks * count // steps
    wanted = efforts[-1] * ((1 + ranks) / steps) ** STRETCH
    nearest = np.abs(efforts - wanted[:, None]).argmin(axis=1)
    return np.asarray(np.minimum(np.maximum.accumulate(nearest - ranks), count - steps) + ranks)


def _towards_donors(
    feasible: FeasibleSet, population: Population, group: Sequence[int], donors: int
) -> Iterator[_Path]:
    """Paths through synthetic rows, the donors, from which a `together` group takes all its values. Donors
    share a path if they differ from the person most in the same column, and in the same direction."""
    person, values = feasible.person[list(group)], population.sample[:, group]
    gaps, headings, is_usable = np.zeros_like(values), np.zeros_like(values), np.ones(len(values), bool)
    for place, at in enumerate(group):
        column, old = feasible.columns[at], person[place]
        if np.isnan(old) or old in column.codes:
            values[:, place] = old
            continue
        if column.kind == "category":
            cells = np.where(
                column.pooled(values[:, place]) == column.pooled(np.array(old)), old, values[:, place]
            )
            gaps[:, place], headings[:, place] = cells != old, cells
        else:
            own, cells = (
                population.distributions[at].of(column),
                column.on_grid(column.quantities(values[:, place])),
            )
            least, most = own.reach(old, feasible.limits[at])
            gaps[:, place], headings[:, place] = np.abs(cells - old) / own.spread, cells > old
            is_usable &= (cells == old) | ((max(own.low, least) <= cells) & (cells <= min(own.high, most)))
        values[:, place] = cells
        is_usable &= (cells == old) | feasible.admits(at, cells)
    usable = np.flatnonzero(is_usable & differs(values, person).any(axis=1))
    efforts = np.linalg.norm(gaps, axis=1)
    usable = usable[np.unique(efforts[usable] + 1j * headings[usable].sum(axis=1), return_index=True)[1]]
    widest = gaps[usable].argmax(axis=1)
    directions = widest + len(group) * headings[usable, widest]
    for direction in np.unique(directions):
        own_donors = usable[directions == direction]
        own_donors = own_donors[np.unique(_spaced(efforts[own_donors], donors))]
        yield _Path(group, values[own_donors], efforts[own_donors])
