"""Held-out scores as shares, and the bits that Alice is told about them."""

import numpy as np
from pydantic import Field

from scfe_core.limits import MAX_CATEGORIES
from scfe_core.type_aliases import Ints
from scfe_joint.model.shares.softmax import maxima
from scfe_mpc.computation_task import Task
from scfe_mpc.engine_interface import Engine
from scfe_mpc.fixed_point import FRACTION_BITS, ONE, to_fixed, zeros

MAX_SCORED_ROWS = 20_000
FEWEST_FOR_A_COLUMN = 20
"""Held-out people behind the generator's score or deviation for one of Bob's columns."""
_AUC_PAIRS = 400_000
_AUC_BITS = 40
_TIE_BITS = 6
_MEAN_BITS = 28
_LARGEST_ERROR = 2**7  # in standard deviations; larger ones are clipped, so their squares' sum is in range


class SquaredError(Task):
    rows: int = Field(ge=1, le=MAX_SCORED_ROWS)

    def deal(self, engine: Engine) -> None:
        self.run(engine, zeros(self.rows), zeros(self.rows), zeros(self.rows))

    def run(self, engine: Engine, outputs: Ints, scales: Ints, scaled_labels: Ints) -> Ints:
        """A share of R². The labels' owner scales the errors so that their mean square is 1 - R²."""
        engine.announce(self)
        errors = engine.truncate(engine.multiply(outputs, scales)) - scaled_labels
        (clipped,) = engine.mask(engine.clip(errors, _LARGEST_ERROR * ONE))
        total = engine.product(np.multiply, clipped, clipped).sum(keepdims=True)
        mean = engine.truncate(engine.truncate(total) * to_fixed(1 / self.rows, _MEAN_BITS), _MEAN_BITS)
        return np.asarray(engine.constant(ONE) - mean)


class Accuracy(Task):
    rows: int = Field(ge=1, le=MAX_SCORED_ROWS)
    classes: int = Field(ge=1, le=MAX_CATEGORIES + 2)

    def deal(self, engine: Engine) -> None:
        self.run(engine, zeros(self.rows, self.classes), zeros(self.rows, self.classes))

    def run(self, engine: Engine, outputs: Ints, one_hot: Ints) -> Ints:
        """A share of the number of rows that are right. A row without a label is all zeros in `one_hot`."""
        engine.announce(self)
        bits = FRACTION_BITS + _TIE_BITS + 2
        keys = (outputs << _TIE_BITS) - engine.constant(np.arange(self.classes))  # the first class wins a tie
        best = maxima(engine, keys, [self.classes], bits)[:, 0]
        is_right = engine.at_least_zero(engine.multiply(keys, one_hot).sum(axis=1) - best, bits)
        return np.asarray(is_right.share.sum(keepdims=True))


class Auc(Task):
    """One class against the rest, averaged by the classes' sizes, or a class of one row could sway it.

    Each row is paired with its next few rows, which are all the others if the table is small.
    Rows of one class give one half, which means nothing. The task runs even so, or Bob could tell.
    """

    rows: int = Field(ge=2, le=MAX_SCORED_ROWS)
    classes: int = Field(ge=2, le=MAX_CATEGORIES)

    def deal(self, engine: Engine) -> None:
        self.run(engine, zeros(self.rows, self.classes), None)

    def run(self, engine: Engine, outputs: Ints, one_hot: Ints | None) -> Ints:
        """A share of the AUC. Only Alice has `one_hot`, where a row without an outcome is all zeros."""
        engine.announce(self)
        compared = 1 if self.classes == 2 else self.classes
        shifts = np.arange(1, min(self.rows, 2 + _AUC_PAIRS // (self.rows * compared)))
        partners = (np.arange(self.rows) + shifts[:, None]) % self.rows
        own, total = engine.mask(outputs[:, :compared], outputs.sum(axis=1, keepdims=True))
        leads = engine.product(np.multiply, own, total.view(lambda part: part[partners]))
        leads -= engine.product(np.multiply, own.view(lambda part: part[partners]), total)
        votes = zeros(*leads.shape)
        if one_hot is not None:
            is_known = one_hot.sum(axis=1, keepdims=True)
            differences = (
                (one_hot[:, :compared] - one_hot[partners, :compared]) * is_known * is_known[partners]
            )
            counts = np.abs(differences).sum(axis=(0, 1))
            sizes = one_hot[:, :compared].sum(axis=0)
            votes = to_fixed(differences / np.maximum(counts, 1) * sizes / max(1, sizes.sum()), _AUC_BITS)
        agreement = 2 * engine.gate(engine.at_least_zero(leads, 2 * FRACTION_BITS + 7), votes) - votes
        lead = engine.truncate(agreement.sum().reshape(1), _AUC_BITS - FRACTION_BITS + 1)
        return np.asarray(engine.constant(ONE // 2) + lead)


class ScoreCheck(Task):
    """Opens to Alice whether a shared score reaches each of her two secret thresholds."""

    def deal(self, engine: Engine) -> None:
        self.run(engine, zeros(1), zeros(2))

    def run(self, engine: Engine, score: Ints, thresholds: Ints) -> list[bool]:
        engine.announce(self)
        bits = engine.open(engine.at_least_zero(score - thresholds).share, "score checks", ("alice",))
        return [bool(bit) for bit in bits]
