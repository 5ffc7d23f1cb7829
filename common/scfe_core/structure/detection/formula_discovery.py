"""Finds columns that are a sum, a difference, a product or a ratio of others.

Each column is regressed on those before it, by trimmed least squares, so that a few wrong rows hide nothing.
The same regression on logarithms finds products. A fit is only a candidate: its rounded formula must then
hold in the rows, to the last digit.
"""

import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from scfe_core.config.formula_parser import quoted
from scfe_core.structure.relations.relation_checks import tolerance
from scfe_core.tables.column_encoding import Column
from scfe_core.type_aliases import Floats

_FITTED_ROWS = 1500
_SPARE_ROWS = 12
_TRIMMINGS = 8
_CLOSE_FIT = 0.15
"""The most that a fit may leave of a column's standard deviation."""
_MOST_FACTORS, _MOST_WEIGHTED_TERMS = 4, 5
_FINE_COLUMN = 50
"""A column this many roundings wide is not matched by free weights through luck."""
_DIFFERENCE = re.compile(
    r"(?i)(?<![a-z])(net|profit|margin|diff\w*|remaining|left|available|gap|change)(?![a-z])"
)

Weights = dict[int, float]
"""By column. The weighted sum of the columns, or of their logarithms, is a constant."""
Formulas = Callable[[Sequence[Column], Floats, Weights], Iterator[str]]


def find_equations(columns: Sequence[Column], numbers: Floats, is_true: Callable[[str], bool]) -> list[str]:
    """`numbers` is NaN wherever a cell is no quantity."""
    sums = _search(columns, numbers, numbers, _sums, is_true)
    is_factor = (numbers > 0) & np.array([column.kind != "date" for column in columns], bool)
    logarithms = np.log(np.where(is_factor, numbers, np.nan))
    logarithms[:, [at for at, (weights, _) in sums.items() if len(weights) == 2]] = np.nan  # copies
    products = _search(columns, numbers, logarithms, _products, is_true)
    return [text for _, text in (*sums.values(), *products.values())]


def _search(
    columns: Sequence[Column],
    numbers: Floats,
    scale: Floats,
    formulas: Formulas,
    is_true: Callable[[str], bool],
) -> dict[int, tuple[Weights, str]]:
    is_gap = np.isnan(scale)
    known = (~is_gap).sum(axis=0)
    order = [int(at) for at in np.argsort(-known, kind="stable") if known[at] > _SPARE_ROWS]
    is_whole = ~is_gap[:, order].any(axis=1)
    sample = (scale[is_whole] if is_whole.sum() >= 100 + 3 * len(order) else scale)[:_FITTED_ROWS]
    deviations, standard = np.ones(len(columns)), np.ones((len(sample), len(columns) + 1))
    found, basis = {}, [len(columns)]  # the last column of `standard` stands for the constant
    for at in order:
        is_known = ~np.isnan(sample[:, at])
        if is_known.sum() < _SPARE_ROWS or not (deviation := sample[is_known, at].std()):
            continue
        deviations[at] = deviation
        standard[:, at] = np.nan_to_num((sample[:, at] - sample[is_known, at].mean()) / deviation)
        slopes = _trimmed_fit(standard[:, basis][is_known], standard[is_known, at])
        terms = {basis[own]: -slope * deviation / deviations[basis[own]] for own, slope in slopes.items()}
        weights = dict(sorted((terms | {at: 1.0}).items()))
        if slopes and (text := next(filter(is_true, formulas(columns, numbers, weights)), None)):
            found[at] = weights, text
        else:
            basis.append(at)
    return found


def _trimmed_fit(inputs: Floats, target: Floats) -> dict[int, float]:
    """The slopes that matter, by place among the inputs after the first. Empty unless the fit is close."""
    if len(target) < inputs.shape[1] + _SPARE_ROWS:
        return {}
    gram, moments = inputs.T @ inputs + 1e-9 * np.eye(inputs.shape[1]), inputs.T @ target
    is_kept = np.ones(len(target), bool)
    for _ in range(_TRIMMINGS):
        slopes = np.linalg.solve(gram, moments)
        misses = np.abs(target - inputs @ slopes)
        miss = max(np.sqrt(np.mean(misses[is_kept] ** 2)), 1e-8)
        is_outlier = is_kept & (misses > 3 * miss)
        if not is_outlier.any():
            break
        is_kept &= ~is_outlier
        gram -= inputs[is_outlier].T @ inputs[is_outlier]
        moments -= inputs[is_outlier].T @ target[is_outlier]
    if miss > _CLOSE_FIT:
        return {}
    freedom = max(1 - inputs.shape[1] / is_kept.sum(), 0.01)
    errors = miss * np.sqrt(np.abs(np.diag(np.linalg.inv(gram))) / freedom)
    places = [0, *(place for place in range(1, len(slopes)) if abs(slopes[place]) > 5 * errors[place])]
    slopes = np.linalg.lstsq(inputs[:, places][is_kept], target[is_kept])[0]
    return dict(zip(places[1:], slopes[1:].tolist(), strict=True))


def _sums(columns: Sequence[Column], numbers: Floats, weights: Weights) -> Iterator[str]:
    def unlikeliness(at: int) -> tuple[bool, bool]:
        """A total stands alone on its side, unless another column is called a difference."""
        return not _DIFFERENCE.search(columns[at].name), not _stands_alone(weights, at)

    for digits in range(7):
        for at in _likeliest_first(weights, unlikeliness)[:_MOST_WEIGHTED_TERMS]:
            exact = {other: -weight / weights[at] for other, weight in weights.items() if other != at}
            slopes = {other: _rounded(slope, digits) for other, slope in exact.items()}
            is_fine = np.nanstd(numbers[:, at]) > _FINE_COLUMN * tolerance(columns[at].decimals, np.zeros(()))
            if digits and not (is_fine and len(slopes) <= _MOST_WEIGHTED_TERMS):
                continue
            if not all(slopes.values()) or any(abs(slopes[o] / exact[o] - 1) > 0.05 for o in exact):
                continue
            rest = _median(numbers[:, at] - numbers[:, list(slopes)] @ list(slopes.values()))
            terms = [
                (slope, ("" if abs(slope) == 1 else f"{abs(slope):.12g} * ") + quoted(columns[other].name))
                for other, slope in slopes.items()
            ]
            for constant in dict.fromkeys([0.0, round(rest, columns[at].decimals)]):
                constants = [(constant, f"{abs(constant):.12g}")] if constant else []
                signed = sorted(terms + constants, key=lambda term: term[0] < 0)
                right = " ".join(f"{'-' if slope < 0 else '+'} {term}" for slope, term in signed)
                yield f"{quoted(columns[at].name)} = {right.removeprefix('+ ')}"


def _products(columns: Sequence[Column], numbers: Floats, weights: Weights) -> Iterator[str]:
    def unlikeliness(at: int) -> tuple[bool, bool]:
        """A column with many decimals is likely to be the result of a division."""
        others = max(columns[other].decimals for other in weights if other != at)
        return columns[at].decimals < min(4, others + 1), not _stands_alone(weights, at)

    for at in _likeliest_first(weights, unlikeliness):
        powers = {other: round(-weight / weights[at]) for other, weight in weights.items() if other != at}
        powers = {other: power for other, power in powers.items() if power}
        is_fine = np.nanstd(numbers[:, at]) > 5 * tolerance(columns[at].decimals, np.zeros(()))
        if not (is_fine and 2 <= sum(map(abs, powers.values())) <= _MOST_FACTORS):
            continue
        with np.errstate(all="ignore"):
            product = np.prod(numbers[:, list(powers)] ** list(powers.values()), axis=1)
            factor = _median(numbers[:, at] / product)
        above, below = (
            [quoted(columns[other].name) for other, power in powers.items() for _ in range(sign * power)]
            for sign in (1, -1)
        )
        for constant in dict.fromkeys(_rounded(factor, digits) for digits in range(1, 7)):
            top = " * ".join([f"{constant:.12g}"] * (constant != 1 or not above) + above)
            yield f"{quoted(columns[at].name)} = {' / '.join([top, *below])}"


def _stands_alone(weights: Weights, at: int) -> bool:
    """Whether the column is the only one on its side of the equation."""
    return sum(weight * weights[at] > 0 for weight in weights.values()) <= 1


def _likeliest_first(weights: Weights, unlikeliness: Callable[[int], tuple[bool, bool]]) -> list[int]:
    """Among equally likely columns the last comes first, since tables put a derived column last."""
    return sorted(weights, key=lambda at: (unlikeliness(at), -at))


def _rounded(value: float, digits: int) -> float:
    """To so many significant digits, or with none, to a whole number."""
    return float(f"{value:.{digits}g}") if digits else float(round(value))


def _median(values: Floats) -> float:
    finite = values[np.isfinite(values)]
    return float(np.median(finite)) if len(finite) else 0.0
