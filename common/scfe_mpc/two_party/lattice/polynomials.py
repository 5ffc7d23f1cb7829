"""Polynomials mod X^8192 + 1 and mod a product Q of four primes, between NumPy, SEAL and the wire.

In NumPy a polynomial is a row of residues for each prime. Only residues cross the wire, so SEAL parses
nothing of the peer's: its headers are made here. That relies on its layout, which a test pins.

SEAL's BFV takes no plaintext modulus above 2^60. Its CKKS context is bare ring-LWE, whose plaintexts are
any polynomials mod Q, so that is what carries BFV's encoding here. CKKS's own encoding is not used.
"""

import itertools
import math
import struct
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import seal

from scfe_core.type_aliases import Ints
from scfe_core.wire.peer_link import Link
from scfe_mpc.two_party.full_duplex_byte_streams import Bytes, from_low_bytes, low_bytes

DEGREE = 8192
PRIMES = (0xFF_FFFD_C001, 0xFFFF_FFFF_C001, 0xFF_FFFF_FFF7_8001, 0xFF_FFFF_FFFB_4001)
"""They have 200 bits together. For 128-bit security with a secret of -1, 0 and 1, the Homomorphic Encryption
Standard (2018) allows 218, and the security guidelines of 2024 allow 214."""
REPLY_PRIMES = PRIMES[:2]
WORD = 2**64
_UNUSED_PRIME = 0x1_C001
"""SEAL keeps the last prime for its own public keys, of which none is made."""
_SAVED_BY_SEAL = bytes.fromhex("5ea1100404000000")

Ciphertext = Any
Plaintext = Any
"""SEAL's: from 2 to 16 polynomials, and one. Unless a name says coefficients, they are in the form of its
number-theoretic transform."""


class Ring:
    """Holds no secret, so one serves every job."""

    def __init__(self, primes: Sequence[int]) -> None:
        parameters = seal.EncryptionParameters(seal.scheme_type.ckks)
        parameters.set_poly_modulus_degree(DEGREE)
        parameters.set_coeff_modulus([seal.Modulus(prime) for prime in (*primes, _UNUSED_PRIME)])
        self.context = seal.SEALContext(parameters, True, seal.sec_level_type.tc128)
        self.evaluator = seal.Evaluator(self.context)
        self._level_with, level = {}, self.context.first_context_data()
        for count in range(len(primes), 0, -1):
            self._level_with[count], level = level.parms_id(), level.next_context_data()

    def ciphertext(self, parts: Sequence[Ints], *, as_coefficients: bool = False) -> Ciphertext:
        """SEAL's arithmetic throws if all parts after the first are zero."""
        count, result = len(parts[0]), seal.Ciphertext()
        fields = (*self._level_with[count], not as_coefficients, len(parts), DEGREE, count, 1.0, 1)
        result.load_bytes(self.context, _saved(struct.pack("<4Q?3QdQ", *fields), parts))
        return result

    def plaintext(self, values: Ints) -> Plaintext:
        result, fields = seal.Plaintext(), (*self._level_with[len(values)], values.size, 1.0)
        result.load_bytes(self.context, _saved(struct.pack("<5Qd", *fields), [values]))
        return result

    def transform(self, polynomials: Iterable[Ints], *, back: bool = False) -> Iterator[Ints]:
        """From coefficients to the values at the roots of X^8192 + 1, or back. SEAL transforms only a
        ciphertext, so they go through in twos."""
        step = self.evaluator.transform_from_ntt_inplace if back else self.evaluator.transform_to_ntt_inplace
        remaining = iter(polynomials)
        while two := list(itertools.islice(remaining, 2)):
            filler = [] if len(two) == 2 and two[1].any() else [np.ones_like(two[0])]
            step(together := self.ciphertext([*two, *filler], as_coefficients=not back))
            yield from parts_of(together)[: len(two)]


@cache
def ring(primes: tuple[int, ...] = PRIMES) -> Ring:
    return Ring(primes)


def _saved(fields: bytes, parts: Sequence[Ints]) -> bytes:
    """A header with the whole size, the fields, and then an array with a header of its own."""
    words = sum(part.size for part in parts)
    size = 24 + 8 * words
    head = struct.pack("<8sQ", _SAVED_BY_SEAL, 16 + len(fields) + size)
    array = struct.pack("<8s2Q", _SAVED_BY_SEAL, size, words)
    return b"".join([head, fields, array, *(np.ascontiguousarray(part).data for part in parts)])


def parts_of(ciphertext: Ciphertext) -> Ints:
    return last_words(ciphertext.to_string(), ciphertext.size(), ciphertext.coeff_modulus_size(), DEGREE)


def last_words(saved: bytes, *shape: int) -> Ints:
    return np.frombuffer(saved, np.int64, offset=len(saved) - 8 * math.prod(shape)).reshape(shape)


def reduce(values: Ints, prime: int) -> Ints:
    """NumPy's `//` by a constant is five times as fast as its `%`."""
    return values - values // prime * prime


def times(values: Ints, factor: int, modulus: int) -> Ints:
    """Mod `WORD`, or a modulus below 2^61. With the values cut in halves a float gives the quotient to
    within one, so what is left fits in a word."""
    factor %= modulus
    if modulus == WORD:
        return values * np.uint64(factor).view(np.int64)
    high, low, shifted = values >> 32, values & 2**32 - 1, (factor << 32) % modulus
    quotient = (high * (shifted / modulus) + low * (factor / modulus)).astype(np.int64)
    return reduce(high * shifted + low * factor - quotient * modulus, modulus)


def packed_size(count: int, primes: Sequence[int]) -> int:
    return count * sum(map(_size, primes))


def pack(residues: Ints, primes: Sequence[int]) -> Bytes:
    return np.concatenate([low_bytes(row, _size(prime)) for row, prime in zip(residues, primes, strict=True)])


def unpack(peer: Link, data: Bytes, primes: Sequence[int]) -> Ints:
    """At least a whole polynomial. No honest one is zero."""
    count = len(data) // packed_size(1, primes)
    parts = np.split(data, [packed_size(count, primes[:at]) for at in range(1, len(primes))])
    residues = np.stack([from_low_bytes(part, _size(p)) for part, p in zip(parts, primes, strict=True)])
    if (residues.max(axis=1) >= primes).any() or not residues[:, :DEGREE].any(axis=1).all():
        raise peer.fault("sent a broken ciphertext")
    return residues


def _size(prime: int) -> int:
    return -(-prime.bit_length() // 8)
