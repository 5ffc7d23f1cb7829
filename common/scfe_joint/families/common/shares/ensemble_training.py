"""Trains an ensemble of linear models under shares, and opens nothing.

The rows fall into five folds, and each member leaves out one. Every stage solves a ridge regression, from
where the last one ended and with a weaker penalty. For classes a member's target is its own last logit plus
its error over a fixed curvature (Böhning and Lindsay, 1988). A row is always judged by the member that left
it out, and the stage with the least squared error is kept.

Only that member's probabilities are worked out in full, and the others' follow to first order. They cannot
just take its targets: those hold the labels of their own folds, and the weakest penalty would always win.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from scfe_core.type_aliases import Ints, Tick
from scfe_joint.families.common.shares.ridge_solver import (
    SYSTEM_BITS,
    WEIGHT_BITS,
    WEIGHT_LIMIT,
    Box,
    capacity_bits,
    descend,
)
from scfe_joint.model.shares import softmax
from scfe_joint.model.shares.candidate_scorer_interface import MEMBERS, STORED_BITS
from scfe_joint.model.shares.logits_to_outputs import class_weights, logit_count
from scfe_mpc.engine_interface import Engine, Masked
from scfe_mpc.fixed_point import FRACTION_BITS, ONE, matmul, to_fixed, zeros
from scfe_mpc.ranking.oblivious_top_k import OnShares, best_of_each

MAX_TOP_ROWS = 50_000
"""A few hundred weights gain little from more, and the memory grows with them."""
_STEPS = 12
_STRIDE_FOR_TWO, _STRIDE_FOR_MANY = 6, 4
"""One over the assumed curvature. The true one is 1/4 or 1/2 at most, so no step overshoots twofold."""
_LOGIT_LIMIT_BITS = 5
_LOSS_BITS = 61


class Prior(NamedTuple):
    """For each weight. Each party gives the entries of its own features, and Bob those of the products."""

    start: Ints
    """Where the penalty pulls it. With these weights the top passes on the mean of Alice's experts."""
    penalty: Ints
    """At the weakest strength."""
    is_non_negative: Ints
    """One where it must not be negative."""


def no_prior(width: int, logits: int) -> Prior:
    return Prior(zeros(width, logits), zeros(width, 1), zeros(width, 1))


class MemberTraining(NamedTuple):
    """The cross-validated ridge regression, for any linear model."""

    rows: int
    classes: int
    strengths: tuple[float, ...]

    def run(
        self, engine: Engine, design: Callable[[slice], Masked], labels: Ints, prior: Prior, tick: Tick
    ) -> Ints:
        """By member, feature and logit. `design` gives the features of some rows."""
        rows_of = [slice(member, None, MEMBERS) for member in range(MEMBERS)]
        folds, grams = [], []
        for member, rows in enumerate(rows_of):
            tick(member / MEMBERS / 2)
            folds.append(design(rows))
            grams.append(engine.upper_gram(folds[-1]))
        labels = np.vstack([labels[rows] for rows in rows_of])
        of_folds = self._means(engine, np.stack(grams))
        system = _System(engine, of_folds.sum(axis=0) - of_folds, prior)
        path, stages, losses = self.strengths, [np.stack([prior.start] * MEMBERS)], []
        for stage, strength in enumerate(path):
            tick((1 + stage / len(path)) / 2)
            if self.classes:
                targets, loss = self._judge(
                    engine, _logits(engine, folds, stages[-1], MEMBERS if stage else 1), labels
                )
                pulls = self._means(engine, _moments(engine, folds, targets))
                losses.append(loss)
            elif not stage:
                pulls = self._means(engine, _moments(engine, folds, labels[:, None]))
            stages.append(system.solve(pulls, round(strength / path[-1]), stages[-1]))
        if self.classes:
            losses.append(self._judge(engine, _logits(engine, folds, stages[-1], 1), labels)[1])
        else:  # no target depends on a stage, so one pass over the rows judges them all
            losses = [*_squares(engine, labels - _logits(engine, folds, np.dstack(stages), 1)[:, 0])]
        judged = np.column_stack([losses, np.reshape(stages, (len(stages), -1))])
        best = best_of_each(OnShares(engine, _LOSS_BITS), judged[None])[0, 1:].reshape(stages[0].shape)
        return engine.truncate(best * to_fixed(1 / MEMBERS, 24), 24 + WEIGHT_BITS - STORED_BITS)

    def _means(self, engine: Engine, sums: Ints) -> Ints:
        return engine.truncate(sums, 2 * FRACTION_BITS + capacity_bits(self.rows) - SYSTEM_BITS)

    def _judge(self, engine: Engine, logits: Ints, labels: Ints) -> tuple[Ints, Ints]:
        """The next targets of the members that train on each row, or one for all; and the squared error."""
        judged, others = logits[:, :1], logits[:, 1:]
        stride = _STRIDE_FOR_TWO if self.classes == 2 else _STRIDE_FOR_MANY
        chances = self._probabilities(engine, judged[:, 0])[:, None]
        errors = labels[:, None] - chances
        targets = stride * errors + (
            others - stride * _shifts(engine, chances, others - judged) if others.size else judged
        )
        return targets, _squares(engine, errors).sum(axis=1)

    def _probabilities(self, engine: Engine, logits: Ints) -> Ints:
        classes = self.classes
        weights = class_weights(engine, logits, classes, FRACTION_BITS + _LOGIT_LIMIT_BITS + 2)
        scales = softmax.reciprocals(engine, weights.sum(axis=1, keepdims=True), classes)
        return engine.truncate(engine.multiply(weights[:, -logit_count(self.classes) :], scales))


class _System:
    """Every member's normal equations, with the penalty and the box."""

    def __init__(self, engine: Engine, upper_grams: Ints, prior: Prior) -> None:
        width = len(prior.start)
        places = zeros(width, width)
        upper = np.triu_indices(width)
        places[upper] = places.T[upper] = np.arange(len(upper[0]))
        grams, self._penalty, start = engine.mask(upper_grams, prior.penalty, prior.start)
        self._grams = [grams[member][places] for member in range(MEMBERS)]
        self._pull_to_start = engine.product(np.multiply, self._penalty, start)
        limit = WEIGHT_LIMIT << WEIGHT_BITS
        self._box = Box(limit * prior.is_non_negative - engine.constant(limit), engine.constant(limit))
        self._engine = engine

    def solve(self, pulls: Ints, strength: int, weights: Ints) -> Ints:
        engine = self._engine

        def residual(masked: Masked) -> Ints:
            fitted = np.stack(
                [engine.product(matmul, gram, masked[at]) for at, gram in enumerate(self._grams)]
            )
            held_back = engine.product(np.multiply, self._penalty, masked) - self._pull_to_start
            return np.asarray((pulls << WEIGHT_BITS) - fitted - strength * held_back)

        return descend(engine, residual, weights, self._box, _STEPS)


def _logits(engine: Engine, folds: list[Masked], weights: Ints, members: int) -> Ints:
    """By row, member and logit. A row's first member is the one that left it out, and the rest follow."""
    (masked,) = engine.mask(weights.transpose(1, 0, 2) << (FRACTION_BITS - WEIGHT_BITS))
    sums = [
        engine.product(matmul, fold, masked[:, (first + np.arange(members)) % MEMBERS].view(_flat))
        for first, fold in enumerate(folds)
    ]
    limit = engine.constant(ONE << _LOGIT_LIMIT_BITS)
    return engine.truncate_into(np.vstack(sums), 16, -limit, limit).reshape(-1, members, weights.shape[-1])


def _squares(engine: Engine, errors: Ints) -> Ints:
    """Summed over the rows."""
    (error,) = engine.mask(errors)
    return np.asarray(engine.product(np.multiply, error, error).sum(axis=0))


def _shifts(engine: Engine, chances: Ints, leads: Ints) -> Ints:
    """How far the probabilities move when the logits do: softmax's derivative, which is p (d - p . d)."""
    chance, lead = engine.mask(chances, leads)
    mean = engine.product(np.multiply, chance, lead).sum(axis=-1, keepdims=True)
    (beyond,) = engine.mask((leads << FRACTION_BITS) - mean)
    return engine.truncate(engine.product(np.multiply, chance, beyond), 2 * FRACTION_BITS)


def _moments(engine: Engine, folds: list[Masked], targets: Ints) -> Ints:
    """Each member's sums of features times targets, over the folds that it trains on."""
    parts = engine.mask(*np.split(_flat(targets), np.cumsum([len(fold.mask) for fold in folds[:-1]])))
    sums = zeros(folds[0].mask.shape[1], MEMBERS, targets.shape[-1])
    for first, (fold, part) in enumerate(zip(folds, parts, strict=True)):
        own = engine.product(matmul, fold.view(np.transpose), part)
        sums[:, (first + np.arange(1, MEMBERS)) % MEMBERS] += own.reshape(-1, *targets.shape[1:])
    return sums.transpose(1, 0, 2)


def _flat(values: Ints) -> Ints:
    return values.reshape(len(values), -1)
