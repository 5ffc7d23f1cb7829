"""The random polynomials of `bfv`, as coefficients. The first two have the distributions that SEAL uses."""

import numpy as np

from scfe_core.type_aliases import Ints
from scfe_mpc.pseudorandom_stream import Stream
from scfe_mpc.two_party.lattice.polynomials import DEGREE, PRIMES, reduce, times

FLOOD_BITS = 134
_FLOOD_DIGITS = 3
_FLOOD_DIGIT_BITS = (FLOOD_BITS + 1) // _FLOOD_DIGITS
_COINS = 21


def small(random: Stream) -> Ints:
    """The heads of 21 coins, less those of 21 more. Its deviation is 3.24."""
    words = random.words(DEGREE)
    some, others = (np.bitwise_count(coins & (1 << _COINS) - 1) for coins in (words, words >> _COINS))
    return np.asarray(some.astype(np.int64) - others)


def ternary(random: Stream) -> Ints:
    """-1, 0 or 1, uniform to within 2^-64."""
    return reduce(random.words(DEGREE), 3) - 1


def flood(random: Stream, count: int) -> Ints:
    """Uniform in [-2^134, 2^134), with a row for each prime, not fully reduced."""
    digits = random.words(_FLOOD_DIGITS, count) & (1 << _FLOOD_DIGIT_BITS) - 1
    return np.stack(
        [
            digits[0]
            + sum(times(digits[at], 1 << _FLOOD_DIGIT_BITS * at, prime) for at in range(1, _FLOOD_DIGITS))
            - pow(2, FLOOD_BITS, prime)
            for prime in PRIMES
        ]
    )


def below(random: Stream, prime: int, count: int) -> Ints:
    """Uniform, by rejection, which is rare: each prime is just below a power of two."""
    while True:
        drawn = random.words(count) & (1 << prime.bit_length()) - 1
        if drawn.max() < prime:
            return drawn
