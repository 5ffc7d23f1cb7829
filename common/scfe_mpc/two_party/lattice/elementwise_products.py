"""Shares of one party's numbers times the other's, entry by entry mod 2^64, from BFV's slots.

Mod a prime t that splits X^8192 + 1, a polynomial is its 8192 values at the roots, and polynomials multiply
value by value (Smart and Vercauteren, 2014). 2^64 has no such roots. So the product z of two words, which is
at most 2^126 in size, is taken mod three primes, whose product T has 180 bits. Rathee, Schneider and Shukla
make triples in such slots (CANS 2019); the mask below is our own choice.

The party that multiplies adds a uniform r mod T, and the other decrypts z + r mod T, which tells it nothing.
Their shares are -r and z + r, mod 2^64. They are right unless z + r wraps, which for each product has a
chance of 2^-54 at most, and of 2^-78 or less if one of its numbers has no more than 40 bits.

A product costs 141 bytes, in batches of 8192. It takes six rounds.
"""

import numpy as np

from scfe_core.type_aliases import Ints
from scfe_mpc.two_party.lattice.bfv import MESSAGE_BYTES, Keys, reply_size
from scfe_mpc.two_party.lattice.polynomials import DEGREE, WORD, reduce, ring, times

SLOT_PRIMES = (0xFFF_FFFF_FFFD_8001, 0xFFF_FFFF_FFFE_8001, 0xFFF_FFFF_FFFF_C001)
_AT_ONCE = 32 * DEGREE
_EVERY = np.arange(DEGREE)


def traffic(count: int) -> int:
    """The bytes of one direction."""
    return -(-count // DEGREE) * len(SLOT_PRIMES) * (MESSAGE_BYTES + reply_size(DEGREE))


def cross_products(keys: Keys, left: Ints, right: Ints, has_own_left: bool, has_their_left: bool) -> Ints:
    """A share of own `left` times the peer's `right`, plus the peer's `left` times own `right`. Either term
    may be left out. The arrays are flat."""
    if has_own_left and has_their_left:
        return np.asarray(np.add(*_products(keys, left, right)))
    # Each party encrypts half of a single term, so that both work at once.
    middle = -(-len(left) // (2 * DEGREE)) * DEGREE
    if has_own_left:
        return np.concatenate(_products(keys, left[:middle], left[middle:]))
    return np.concatenate(_products(keys, right[middle:], right[:middle])[::-1])


def _products(keys: Keys, to_encrypt: Ints, plain: Ints) -> tuple[Ints, Ints]:
    """Shares of `to_encrypt` times the peer's `plain`, and of `plain` times the peer's `to_encrypt`."""
    results = np.empty_like(to_encrypt), np.empty_like(plain)
    for start in range(0, max(len(to_encrypt), len(plain)), _AT_ONCE):
        part = slice(start, start + _AT_ONCE)
        messages, factors = _encode(to_encrypt[part]), _encode(plain[part])
        masks, sums = [], []
        for at, t in enumerate(SLOT_PRIMES):
            theirs = keys.upload((message[at][None] for message in messages), [1] * len(factors), t)
            totals = (
                (keys.sum_of_products([ciphertext], [factor]), _EVERY)
                for ciphertext, factor in zip(
                    theirs, keys.factors((own[at] for own in factors), t), strict=True
                )
            )
            kept, read = keys.share(totals, [(1, _EVERY)] * len(messages), t)
            masks.append(kept)
            sums.append(read)
        for result, sign, by_prime in zip(results, (1, -1), (sums, masks), strict=True):
            batches = ring(SLOT_PRIMES).transform(np.stack(own) for own in zip(*by_prime, strict=True))
            if words := [_decode(batch) for batch in batches]:
                result[part] = sign * np.concatenate(words)[: len(result[part])]
    return results


def _encode(values: Ints) -> list[Ints]:
    batches = np.pad(values, (0, -len(values) % DEGREE)).reshape(-1, DEGREE)
    residues = (np.stack([reduce(batch, t) for t in SLOT_PRIMES]) for batch in batches)
    return list(ring(SLOT_PRIMES).transform(residues, back=True))


def _decode(residues: Ints) -> Ints:
    """Each slot's value in [0, T), mod 2^64, from its digits in the mixed base of the primes (Garner)."""
    rest = list(residues)
    words, place = np.zeros(DEGREE, np.int64), 1
    for at, t in enumerate(SLOT_PRIMES):
        digit = rest.pop(0)
        words += times(digit, place, WORD)
        rest = [
            times(row - digit, pow(t, -1, p), p) for row, p in zip(rest, SLOT_PRIMES[at + 1 :], strict=True)
        ]
        place *= t
    return words
