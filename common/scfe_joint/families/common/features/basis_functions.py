"""Functions of a party's encoded columns, from which its features are mixed. All of it is local.

Each kind comes with a prior: a matrix that turns it into inputs whose weights are alike and independent.
Their principal components are then the smoothest functions, which are the ones worth sharing.
"""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from scfe_core.tables.column_encoding import Schema
from scfe_core.text_normalisation import fold
from scfe_core.type_aliases import Bools, Floats, Ints
from scfe_joint.model.monotonicity_rules import Effect

_MOST_KNOTS, _FEWEST_KNOTS, _KNOTS_IN_ALL = 32, 5, 1024
_MOST_ONE_WAY_RAMPS = 8
_PEOPLE_PER_LANDMARK = 5
_CLUSTERED_ROWS = 8192


@dataclass(frozen=True)
class InputKinds:
    """What each of a schema's encoded inputs is."""

    column: Ints
    is_number: Bools
    sign: Ints
    """Its column's effect, or zero. Whether a value is missing, or is a code, has none."""

    @classmethod
    def of(cls, schema: Schema, effects: Mapping[int, Effect]) -> Self:
        widths = [column.width for column in schema.columns]
        column = np.repeat(np.arange(len(widths)), np.array(widths, np.int64))
        is_number = np.diff(column, prepend=-1) > 0
        is_number[is_number] = [c.kind != "category" or at in effects for at, c in enumerate(schema.columns)]
        signs = np.array([effects[at].sign if at in effects else 0 for at in range(len(widths))], np.int64)
        coded = np.array([at for at in effects for _ in schema.columns[at].codes], np.int64)
        column, is_number = np.append(column, coded), np.append(is_number, np.zeros(len(coded), bool))
        return cls(column, is_number, is_number * signs[column])

    @property
    def is_free(self) -> Bools:
        return np.asarray(self.sign == 0)

    @property
    def scales(self) -> Floats:
        """For distances. Two categories are then one apart, and an input with an effect takes no part."""
        return np.where(self.is_number, 1, np.sqrt(0.5)) * self.is_free


@dataclass(frozen=True)
class Ordinals:
    """Turns each category that has an effect into a number, which stands in the first of its inputs.

    A label that is pooled, or not in the order, stands in the middle. So does a code in a number that has an
    effect, since it is no quantity. Each such code gets a free input of its own, after all the others.
    """

    inputs: Ints
    firsts: Ints
    scores: Floats
    coded_inputs: Ints
    encoded_codes: Floats

    @classmethod
    def of(cls, schema: Schema, effects: Mapping[int, Effect]) -> Self:
        entries, codes = [], []
        for at, effect in effects.items():
            column, first = schema.columns[at], sum(earlier.width for earlier in schema.columns[:at])
            score_of = dict(zip(effect.order, np.linspace(-1.5, 1.5, len(effect.order)), strict=True))
            scores = [score_of.get(fold(label), 0) for label in column.categories] + [0] * column.has_pooled
            entries += [(first + code, first, score) for code, score in enumerate(scores)]
            codes += [(first, own[0]) for own in column.encode(np.array(column.codes))]
        inputs, firsts, values = np.reshape(entries, (-1, 3)).T
        coded_inputs, encoded_codes = np.reshape(codes, (-1, 2)).T
        return cls(
            inputs.astype(np.int64),
            firsts.astype(np.int64),
            values,
            coded_inputs.astype(np.int64),
            encoded_codes,
        )

    def __call__(self, encoded: Floats) -> Floats:
        """It overwrites `encoded`."""
        numbers = encoded[:, self.inputs] * self.scores
        encoded[:, self.inputs] = 0
        np.add.at(encoded.T, self.firsts, numbers.T)
        is_code = encoded[:, self.coded_inputs] == self.encoded_codes
        rows, codes = np.nonzero(is_code)
        encoded[rows, self.coded_inputs[codes]] = 0
        return np.hstack([encoded, is_code])


@dataclass(frozen=True)
class Ramps:
    """Each goes from zero at its start to one at its end, and is flat beyond."""

    inputs: Ints
    starts: Floats
    ends: Floats

    def __call__(self, encoded: Floats) -> Floats:
        return np.clip((encoded[:, self.inputs] - self.starts) / (self.ends - self.starts), 0, 1)

    @classmethod
    def between(cls, knots: Mapping[int, Floats]) -> Self:
        return cls(
            np.array([at for at, own in knots.items() for _ in own[1:]], np.int64),
            np.array([start for own in knots.values() for start in own[:-1]]),
            np.array([end for own in knots.values() for end in own[1:]]),
        )


def splines(encoded: Floats, inputs: InputKinds) -> tuple[Ramps, list[Floats]]:
    """Ramps for the free numbers, and each number's prior: mostly smooth, with some room for steps."""
    numbers = np.flatnonzero(inputs.is_number & inputs.is_free).tolist()
    count = int(np.clip(_KNOTS_IN_ALL // max(1, len(numbers)), _FEWEST_KNOTS, _MOST_KNOTS))
    knots = {at: own for at in numbers if len(own := knots_of(encoded[:, at], count)) > 2}
    priors = []
    for own in knots.values():
        # Half by value and half by rank, so that a tail with many distinct values is resolved too.
        places = (own + np.linspace(-1, 1, len(own)) * min(3, len(own) / 4)) / 2
        gaps = np.abs(places[:, None] - places)
        covariance = _matern(1.2 * gaps) + 0.5 * np.exp(-gaps)
        priors.append(np.diff(np.linalg.cholesky(covariance), axis=0))
    return Ramps.between(knots), priors


def monotone_ramps(encoded: Floats, inputs: InputKinds, room: int) -> Ramps:
    """Ramps that rise with each column's effect. Any sum of them with no negative weight keeps it."""
    bound = np.flatnonzero(inputs.sign).tolist()
    count = int(np.clip(room // max(1, len(bound)), 1, _MOST_ONE_WAY_RAMPS))
    return Ramps.between({at: knots_of(encoded[:, at], count + 1)[:: inputs.sign[at]] for at in bound})


def knots_of(values: Floats, count: int) -> Floats:
    return np.unique(np.quantile(np.unique(values), np.linspace(0, 1, count), method="nearest"))


@dataclass(frozen=True)
class Kernel:
    """How near a point is to each landmark. A landmark is the mean of five people or more, and so nobody."""

    scale: Floats
    landmarks: Floats
    is_smooth: Bools

    def __call__(self, points: Floats) -> Floats:
        return self._nearness(points * self.scale)

    def _nearness(self, points: Floats) -> Floats:
        squares = (points**2).sum(axis=1)[:, None] + (self.landmarks**2).sum(axis=1)
        squares -= 2 * points @ self.landmarks.T
        distances = np.sqrt(np.maximum(squares, 0, out=squares), out=squares)
        return _matern(distances) if self.is_smooth else np.exp(-distances)

    @classmethod
    def fit(cls, points: Floats, count: int, rng: np.random.Generator, *, is_smooth: bool = False) -> Self:
        spread = np.sqrt(points.var(axis=0).sum()) or 1.0
        scale = np.array((1.5 if is_smooth else 1) / spread)
        return cls(scale, _landmarks(points[:_CLUSTERED_ROWS] * scale, count, rng), np.array(is_smooth))

    @property
    def prior(self) -> Floats:
        """Nyström's approximation (Williams and Seeger, NeurIPS 2000)."""
        values, vectors = np.linalg.eigh(self._nearness(self.landmarks))
        is_kept = values > 1e-6 * values[-1]
        return np.asarray(vectors[:, is_kept] / np.sqrt(values[is_kept]))


def _landmarks(points: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Means of clusters. The people of a cluster that is too small join their nearest other one."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.metrics import pairwise_distances_argmin

    count = min(count, len(points) // (_PEOPLE_PER_LANDMARK + 1))
    if not points.shape[1]:
        return np.zeros((1, 0))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # of few distinct rows
        found = KMeans(count, init="random", n_init=1, max_iter=8, random_state=rng.integers(2**31)).fit(
            points
        )
    centres = found.cluster_centers_[np.bincount(found.labels_, minlength=count) >= _PEOPLE_PER_LANDMARK]
    nearest = pairwise_distances_argmin(points, centres)
    is_enough = np.bincount(nearest) >= _PEOPLE_PER_LANDMARK
    return np.array([points[nearest == at].mean(axis=0) for at in np.flatnonzero(is_enough)])


def _matern(distances: Floats) -> Floats:
    return (1 + distances) * np.exp(-distances)
