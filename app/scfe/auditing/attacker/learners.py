"""How an attacker learns to guess a column.

With many labelled rows, it uses scikit-learn's models. With a few, `Attacker` blends kernel ridge regressions
by their leave-one-out errors (stacking, Wolpert 1992). Those errors have a closed form, so that one attack
takes milliseconds and the audit can afford a thousand.
"""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.optimize import nnls
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor, StackingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.svm import SVR

from scfe.auditing.attacker.scoring import squared_errors
from scfe_core.type_aliases import Floats, Ints

Learner = Literal["svr", "trees"]
"""The paper's, and a stronger one."""
_ROWS_FOR_BOOSTING = 2000
_KNOWN_ROWS = 100
_FEWEST_PEOPLE = 4
_MOST_FOLDS = 3
_MOST_SELECTED = 12
_PENALTIES = np.logspace(-6, 1, 15)
_OUTLIER = 4.0


def new_learner(learner: Learner, rows: int) -> Any:
    """Trees are poor at sums and ratios of columns, so a linear fit is one more of their inputs.

    Boosting needs many rows; on few, a forest does better.
    """
    if learner == "svr":
        return SVR()
    trees = (
        ExtraTreesRegressor(50, min_samples_leaf=3, random_state=0)
        if rows < _ROWS_FOR_BOOSTING
        else HistGradientBoostingRegressor(random_state=0)
    )
    return StackingRegressor([("linear", RidgeCV(np.logspace(-4, 2, 7)))], trees, passthrough=True)


def guess(learner: Learner, inputs: Floats, labels: Floats, own: Floats) -> Floats:
    """Fits one model to each column of `labels`, and applies it to `own`."""
    return np.column_stack(
        [new_learner(learner, len(inputs)).fit(inputs, column).predict(own) for column in labels.T]
    )


class _Fit(NamedTuple):
    left_out: Floats
    """For each known person, as guessed from the other known ones."""
    guesses: Floats
    """For everyone."""


def known_rows(people: int) -> int:
    return min(_KNOWN_ROWS, people // 2)


class Attacker:
    """Knows the peer's column for a few people, and guesses it for the others.

    Several groups take turns at being the known ones, and nobody is scored while known.

    Args:
        own: What the attacker holds anyway, with a row for each person, in random order.
        truth: The peer's column, with NaN where a person has no value.
        given: What every attack sees. It has fits of its own, so that many weak features cannot drown it.
    """

    def __init__(self, own: Floats, truth: Floats, given: Floats | None = None) -> None:
        self.truth, self._present = truth, ~np.isnan(truth).any(axis=1)
        self._features, self._labels = _standardised(own[self._present]), truth[self._present]
        count = len(self._labels)
        size = known_rows(count)
        folds = min(_MOST_FOLDS, count // size) if count >= _FEWEST_PEOPLE else 0
        self._known = [np.arange(fold * size, (fold + 1) * size) for fold in range(folds)]
        self._fits = self._refitted(self._features, [[] for _ in self._known])
        self.baseline = self._errors(self._fits)
        """The errors of the same attacker with only `own`."""
        if given is not None and given.size:
            self._features = self._with(given)
            self._fits = self._refitted(self._features, self._fits)

    def errors(self, seen: Floats) -> Floats:
        """Each person's squared error once the attacker has `seen` this too. It is NaN for the unscored."""
        return self._errors(self._refitted(self._with(seen), self._fits))

    def _with(self, seen: Floats) -> Floats:
        return np.hstack([self._features, _standardised(seen[self._present])])

    def _refitted(self, features: Floats, earlier: list[list[_Fit]]) -> list[list[_Fit]]:
        """For each group of known people, the earlier fits and those on these features."""
        return [fits + self._fit(features, known) for fits, known in zip(earlier, self._known, strict=True)]

    def _fit(self, features: Floats, known: Ints) -> list[_Fit]:
        labels = self._labels[known] - self._labels[known].mean(axis=0)
        fits = []
        for chosen in (features, features[:, _selected_features(features[known], labels)]):
            linear = chosen @ chosen[known].T / max(1, chosen.shape[1])
            sizes = np.square(chosen).sum(axis=1) / max(1, chosen.shape[1])
            radial = np.exp((2 * linear - sizes[:, None] - sizes[known]) / 2)
            fits += [_kernel_ridge(kernel, known, labels) for kernel in (linear, linear + radial)]
        return fits

    def _errors(self, fits_per_fold: list[list[_Fit]]) -> Floats:
        totals, counts = np.zeros((2, len(self._labels)))
        for known, fits in zip(self._known, fits_per_fold, strict=True):
            truth = self._labels[known]
            weights = _blending_weights(fits, truth - truth.mean(axis=0))
            blend = np.tensordot(weights, [fit.guesses for fit in fits], 1)
            guesses = np.clip(truth.mean(axis=0) + blend, *_plausible_range(truth))
            is_scored = ~np.isin(np.arange(len(totals)), known)
            totals += is_scored * squared_errors(self._labels, guesses)
            counts += is_scored
        errors = np.full(len(self.truth), np.nan)
        errors[self._present] = totals / np.where(counts, counts, np.nan)
        return errors


def _blending_weights(fits: list[_Fit], labels: Floats) -> Floats:
    """No weight is negative. A heavy extra equation makes them add up to one, with a weight for the mean."""
    left_out = np.column_stack([*(fit.left_out.ravel() for fit in fits), np.zeros(labels.size)])
    heavy = 10.0 * labels.size
    equations = np.vstack([left_out, np.full(len(fits) + 1, heavy)])
    weights: Floats = nnls(equations, np.append(labels, heavy), maxiter=1000)[0]
    return weights[:-1]


def _plausible_range(known: Floats) -> tuple[Floats, Floats]:
    """A wild guess would hide many good ones."""
    margin = np.ptp(known, axis=0) / 4
    return known.min(axis=0) - margin, known.max(axis=0) + margin


def _standardised(features: Floats) -> Floats:
    """A missing value becomes the mean, beside an indicator. Constant features are dropped."""
    is_missing = np.isnan(features)
    means = np.nansum(features, axis=0) / np.maximum(1, (~is_missing).sum(axis=0))
    centred = np.hstack([np.where(is_missing, 0, features - means), is_missing])
    centred = centred[:, (centred != centred[:1]).any(axis=0)]
    if not centred.size:
        return centred
    scaled: Floats = (centred - centred.mean(axis=0)) / centred.std(axis=0)
    return scaled.clip(-_OUTLIER, _OUTLIER)


def _selected_features(features: Floats, labels: Floats) -> list[int]:
    """Forward selection, which finds one leaking feature among thousands of masked ones.

    It stops at a share of the remaining variance that the best of so many noise features could explain.
    """
    features, chosen = features - features.mean(axis=0), []
    by_chance = (2 * math.log(max(1, features.shape[1])) + 4) / len(labels)
    for _ in range(min(_MOST_SELECTED, features.shape[1])):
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
