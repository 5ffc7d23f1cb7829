"""Finds a numeric column's sentinel codes such as -999, its grid of values, and its outliers."""

import re

import numpy as np

from scfe_core.tables.column_encoding import MIN_CATEGORY_ROWS
from scfe_core.type_aliases import Floats

_FEWEST_CODED_ROWS = 3
_MOST_CODES_A_SIDE = 4
_FEWEST_QUANTITIES = 4
_NINES = re.compile(r"9|-?(9+[6-9]|8{2,}|7{2,}|9{2,}\.9+)")
_GAP_IN_SPACINGS, _GAP_IN_RANGES = 3, 0.1
_SPIKE = 4
_REMOTE_IN_RANGES, _FEWEST_BESIDE_REMOTE = 3, 10
_ON_GRID_ROWS, _ON_GRID_VALUES = 0.97, 0.8
_ROUND_STEPS = (1, 2, 3, 5, 6, 7, 12, 15, 25)
_BY_WIDER = 0.9
_CHANCE = 1e-3
_MOST_LEVELS, _STRAYS = 24, 0.02
_FEWEST_MISTYPED, _MISTYPED, _FAR = 4, 0.01, 2


def find_codes(values: Floats) -> tuple[float, ...]:
    """Values that several rows share at either end, that look like codes, and that stand apart."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    low = _codes_at_start(distinct, counts.astype(np.float64))
    high = _codes_at_start(distinct[low:][::-1], counts[low:][::-1].astype(np.float64))
    return (*distinct[:low].tolist(), *distinct[len(distinct) - high :].tolist())


def _codes_at_start(distinct: Floats, counts: Floats) -> int:
    for count in range(min(_MOST_CODES_A_SIDE, len(distinct) - _FEWEST_QUANTITIES), 0, -1):
        codes, rest = distinct[:count], distinct[count:]
        are_negative = (codes < 0).all() and (codes % 1 == 0).all() and (rest >= 0).all()
        if counts[:count].sum() < _FEWEST_CODED_ROWS * count or not (
            are_negative or all(_NINES.fullmatch(f"{code:.15g}") for code in codes)
        ):
            continue
        gap, spacing = abs(rest[0] - codes[-1]), np.median(np.abs(np.diff(rest[:10])))
        is_apart = gap >= _GAP_IN_SPACINGS * spacing
        if are_negative:  # -1 may lie right beside 0, and then only its high count marks it as a code
            is_spike = counts[:count].max() >= _SPIKE * (counts[count : count + 3].max() + 1)
            if is_apart or is_spike:
                return count
        elif is_apart and gap >= _GAP_IN_RANGES * abs(np.median(rest) - rest[0]):
            return count
    return int(_starts_with_remote_value(distinct, counts))


def _starts_with_remote_value(distinct: Floats, counts: Floats) -> bool:
    """A repeated value far from all the others is a code, whatever its digits, unless it is zero."""
    if len(distinct) <= _FEWEST_BESIDE_REMOTE or counts[0] < MIN_CATEGORY_ROWS or distinct[0] == 0:
        return False
    return bool(abs(distinct[1] - distinct[0]) >= _REMOTE_IN_RANGES * abs(distinct[-1] - distinct[1]))


def find_step(values: Floats, decimals: int) -> float | None:
    """The widest step, above their last digit, of which nearly all values are multiples beyond chance."""
    units = np.abs(np.round(values[~np.isnan(values)] * 10.0**decimals))
    distinct, counts = np.unique(units[units > 0], return_counts=True)
    if len(distinct) < 2 or distinct[-1] > 2**53:
        return None
    whole = distinct.astype(np.int64)
    round_steps = [digits * 10**power for power in range(len(str(whole[-1]))) for digits in _ROUND_STEPS]
    for step in sorted({*round_steps, int(np.gcd.reduce(whole))} - {1}, reverse=True):
        is_on = whole % step == 0
        if is_on.mean() < _ON_GRID_VALUES or counts[is_on].sum() < _ON_GRID_ROWS * counts.sum():
            continue
        is_by_wider = any((whole % (times * step) == 0).mean() > _BY_WIDER * is_on.mean() for times in (2, 5))
        if is_by_wider and not is_on.all():
            continue  # it only gathers a few strays of a wider grid
        if float(step) ** -(is_on.sum() - 2.0 * (~is_on).sum()) < _CHANCE / 10:
            return float(round(step * 10.0**-decimals, decimals))
    return None


def find_levels(values: Floats) -> tuple[float, ...]:
    """The values that people share, if there are only a few: terms of 12, 36 and 60 months."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    is_shared = counts >= MIN_CATEGORY_ROWS
    is_few = 2 <= is_shared.sum() <= _MOST_LEVELS and counts[~is_shared].sum() <= _STRAYS * counts.sum()
    # Among mostly zeros, the strays may be all the other values.
    is_whole = counts[~is_shared].sum() <= 4 * _STRAYS * (counts.sum() - counts.max(initial=0))
    return tuple(distinct[is_shared].tolist()) if is_few and is_whole else ()


def usual_range(values: Floats) -> tuple[float, float]:
    """The range without outliers: the few cells that lie several times that range beyond either end."""
    ordered = np.sort(values[~np.isnan(values)])
    if not len(ordered):
        return 0.0, 0.0
    few = min(max(_FEWEST_MISTYPED, int(_MISTYPED * len(ordered))), len(ordered) // 10)

    def end(outwards: Floats) -> float:
        tail = outwards[len(outwards) - few - 1 :]
        widths = np.abs(tail[:-1] - outwards[few])
        is_last = (np.abs(np.diff(tail)) > _FAR * widths) & (widths > 0)
        return float(tail[np.append(is_last, True).argmax()])

    return end(ordered[::-1]), end(ordered)
