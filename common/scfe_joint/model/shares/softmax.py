"""Softmax under shares, for several choices side by side. `sizes` gives each one's number of columns."""

from collections.abc import Sequence

import numpy as np

from scfe_core.type_aliases import Floats, Ints
from scfe_mpc.engine_interface import Engine
from scfe_mpc.fixed_point import FRACTION_BITS, ONE

_BASE_BITS = 15  # so that a fourth power fits in 61 bits


def maxima(engine: Engine, values: Ints, sizes: Sequence[int], bits: int) -> Ints:
    """Each choice's largest column, by a tournament. No two differ by 2^bits or more."""
    while max(sizes) > 1:
        ends = np.cumsum(sizes)
        halves = [(size + 1) // 2 for size in sizes]
        left = np.concatenate([np.arange(half) for half in halves]) + np.repeat(ends - sizes, halves)
        right = left + np.repeat(np.subtract(sizes, halves), halves)
        values = values[:, right] + engine.relu(values[:, left] - values[:, right], bits)
        sizes = halves
    return values


def exponentials(engine: Engine, logits: Ints, sizes: Sequence[int], bits: int) -> Ints:
    """ReLU(1 + z / 16)^16 stands in for exp(z), where z is a logit less its choice's largest.

    The network is trained through this same function, so its probabilities are calibrated for it.
    """
    below_top = logits - np.repeat(maxima(engine, logits, sizes, bits), sizes, axis=1)
    base, is_positive = engine.truncate_with_sign((below_top + engine.constant(16 * ONE)) << (_BASE_BITS - 4))
    fourth = engine.truncate(_fourth_power(engine, engine.gate(is_positive, base)), 3 * _BASE_BITS)
    return engine.truncate(_fourth_power(engine, fourth), 4 * _BASE_BITS - FRACTION_BITS)


def reciprocals(engine: Engine, sums: Ints, classes: int) -> Ints:
    """Newton's iteration, for sums between one and the number of classes."""
    estimate = engine.constant(np.full(sums.shape, 2 * ONE // (1 + classes)))
    for _ in range(classes.bit_length() + 3):
        correction = engine.constant(2 * ONE * ONE) - engine.multiply(sums, estimate)
        estimate = engine.truncate(engine.multiply(estimate, correction), 32)
    return estimate


def inverse_softmax(log_probabilities: Floats) -> Floats:
    """In the clear: the logits from which `exponentials` makes these probabilities."""
    below_top = log_probabilities - log_probabilities.max(axis=-1, keepdims=True)
    return np.asarray(16 * np.expm1(below_top / 16))


def gradient(engine: Engine, weights: Ints, one_hot: Ints, sizes: Sequence[int]) -> Ints:
    """Cross-entropy's gradient, p - y, times a factor between 0.75 and 1.5.

    Dividing by a power of two near the weights' sum saves a reciprocal. The factor does not depend on
    the label, so the gradient still vanishes where the probabilities are right.
    """
    sums = np.add.reduceat(weights, np.cumsum(sizes) - sizes, axis=1)
    scaled_errors = weights - engine.multiply(one_hot, np.repeat(sums, sizes, axis=1))
    halvings = max(1, int(np.ceil(np.log2(max(sizes) / 1.5))))
    thresholds = engine.constant(3 * ONE // 2 << np.arange(halvings))
    passed = engine.at_least_zero(sums[:, :, None] - thresholds, FRACTION_BITS + 7).share
    factors = engine.constant(1 << halvings) - passed @ (1 << np.arange(halvings))[::-1]
    return engine.truncate(engine.multiply(scaled_errors, np.repeat(factors, sizes, axis=1)), halvings)


def _fourth_power(engine: Engine, share: Ints) -> Ints:
    for _ in range(2):
        (masked,) = engine.mask(share)
        share = engine.product(np.multiply, masked, masked)
    return share
