"""A party that knows the peer's column for a few people, and guesses it for the others.

It blends kernel ridge regressions by their leave-one-out errors (stacking, Wolpert 1992). Those errors
have a closed form, so that one attack takes milliseconds and the audit can afford a thousand.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from scfe.auditing.results import Errors, errors_of, squared_errors
from scfe_core.type_aliases import Floats, Ints

KNOWN_ROWS = 100
_FEWEST_PEOPLE = 4
_MOST_FOLDS = 3
_MOST_TELLING = 12
_PENALTIES = np.logspace(-6, 1, 15)
_OUTLIER = 4.0


class _Fit(NamedTuple):
    left_out: Floats
    """For each known person, as guessed from the other known ones."""
    guesses: Floats
    """For everyone."""


def known_rows(people: int) -> int:
    return min(KNOWN_ROWS, people // 2)


class Attacker:
    """`truth` has NaN where a person has no value. The people come in random order.

    Several groups take turns at being the known ones, and nobody is scored while known. `given` is
    seen in every attack. It has fits of its own, so that many weak features cannot drown it.
    """

    def __init__(self, own: Floats, truth: Floats, given: Floats | None = None) -> None:
        self._present = np.flatnonzero(~np.isnan(truth).any(axis=1))
        self._features, self._truth = _standardised(own[self._present]), truth[self._present]
        count = len(self._present)
        size = known_rows(count)
        folds = min(_MOST_FOLDS, count // size) if count >= _FEWEST_PEOPLE else 0
        self._known = [np.arange(fold * size, (fold + 1) * size) for fold in range(folds)]
        self._fits = self._refitted(self._features, [[] for _ in self._known])
        self._baseline = self._errors(self._fits)
        if given is not None and given.size:
            self._features = self._with(given)
            self._fits = self._refitted(self._features, self._fits)

    def attack(self, seen: Floats, *groups: Ints) -> list[Errors | None]:
        """For each group of people. The baseline is the same attacker with only `own`."""
        if not self._known:
            return [None for _ in groups]
        errors = self._errors(self._refitted(self._with(seen), self._fits))
        masks = [np.isin(self._present, group) for group in groups]
        return [errors_of(self._truth[mask], errors[mask], self._baseline[mask]) for mask in masks]

    def _with(self, seen: Floats) -> Floats:
        return np.hstack([self._features, _standardised(seen[self._present])])

    def _refitted(self, features: Floats, earlier: list[list[_Fit]]) -> list[list[_Fit]]:
        """For each group of known people, the earlier fits and those on these features."""
        return [fits + self._fit(features, known) for fits, known in zip(earlier, self._known, strict=True)]

    def _fit(self, features: Floats, known: Ints) -> list[_Fit]:
        labels = self._truth[known] - self._truth[known].mean(axis=0)
        fits = []
        for chosen in (features, features[:, _telling(features[known], labels)]):
            linear = chosen @ chosen[known].T / max(1, chosen.shape[1])
            sizes = np.square(chosen).sum(axis=1) / max(1, chosen.shape[1])
            radial = np.exp((2 * linear - sizes[:, None] - sizes[known]) / 2)
            fits += [_kernel_ridge(kernel, known, labels) for kernel in (linear, linear + radial)]
        return fits

    def _errors(self, fits_per_fold: list[list[_Fit]]) -> Floats:
        totals, counts = np.zeros((2, len(self._truth)))
        for known, fits in zip(self._known, fits_per_fold, strict=True):
            truth = self._truth[known]
            weights = _blending_weights(fits, truth - truth.mean(axis=0))
            blend = np.tensordot(weights, [fit.guesses for fit in fits], 1)
            guesses = np.clip(truth.mean(axis=0) + blend, *_reach(truth))
            is_scored = ~np.isin(np.arange(len(totals)), known)
            totals += is_scored * squared_errors(self._truth, guesses)
            counts += is_scored
        return np.divide(totals, np.maximum(counts, 1), dtype=np.float64)


def _blending_weights(fits: list[_Fit], labels: Floats) -> Floats:
    """None is negative. A heavy extra equation makes them add up to one, with a weight for the mean."""
    left_out = np.column_stack([*(fit.left_out.ravel() for fit in fits), np.zeros(labels.size)])
    heavy = 10.0 * labels.size
    equations = np.vstack([left_out, np.full(len(fits) + 1, heavy)])
    weights: Floats = nnls(equations, np.append(labels, heavy), maxiter=1000)[0]
    return weights[:-1]


def _reach(known: Floats) -> tuple[Floats, Floats]:
    """A wild guess would hide many good ones."""
    margin = np.ptp(known, axis=0) / 4
    return known.min(axis=0) - margin, known.max(axis=0) + margin


def _standardised(features: Floats) -> Floats:
    """That a feature is missing is a feature too."""
    is_missing = np.isnan(features)
    means = np.nansum(features, axis=0) / np.maximum(1, (~is_missing).sum(axis=0))
    centred = np.hstack([np.where(is_missing, 0, features - means), is_missing])
    centred = centred[:, (centred != centred[:1]).any(axis=0)]
    if not centred.size:
        return centred
    scaled: Floats = (centred - centred.mean(axis=0)) / centred.std(axis=0)
    return scaled.clip(-_OUTLIER, _OUTLIER)


def _telling(features: Floats, labels: Floats) -> list[int]:
    """Forward selection, which finds one leaking feature among thousands of masked ones.

    It stops at a share of the remaining variance that the best of so many noise features could explain.
    """
    features, chosen = features - features.mean(axis=0), []
    by_chance = (2 * math.log(max(1, features.shape[1])) + 4) / len(labels)
    for _ in range(min(_MOST_TELLING, features.shape[1])):
        sizes = np.square(features).sum(axis=0) + 1e-9
        explained = np.square(features.T @ labels).sum(axis=1) / sizes
        best = int(explained.argmax())
        if explained[best] <= by_chance * np.linalg.eigvalsh(labels.T @ labels)[-1]:
            break
        chosen.append(best)
        unit = features[:, [best]] / math.sqrt(sizes[best])
        features, labels = features - unit @ (unit.T @ features), labels - unit @ (unit.T @ labels)
    return chosen


def _kernel_ridge(kernel: Floats, known: Ints, labels: Floats) -> _Fit:
    """Leave-one-out residuals as in Rifkin and Lippert, Notes on Regularized Least Squares (2007)."""
    kernel = kernel + 1  # for the intercept
    values, vectors = np.linalg.eigh(kernel[known])
    inverses = 1 / (np.maximum(values, 0) + len(known) * _PENALTIES[:, None])
    duals = vectors @ (inverses[:, :, None] * (vectors.T @ labels))
    residuals = duals / (inverses @ np.square(vectors).T)[:, :, None]
    best = np.square(residuals).sum(axis=(1, 2)).argmin()
    return _Fit(labels - residuals[best], kernel @ duals[best])
