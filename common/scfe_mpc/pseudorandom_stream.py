"""Pseudorandom numbers from a key, by AES-256 in counter mode.

Public choices use it too: NumPy's generators may change between versions, and two parties with different
versions must still draw the same batches.
"""

import hashlib
import json
import math
from typing import Self

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from scfe_core.type_aliases import Floats, Ints

KEY_BYTES = 32
_ZEROS = memoryview(bytes(1 << 18))


class Stream:
    def __init__(self, key: bytes) -> None:
        self._cipher = Cipher(algorithms.AES(key), modes.CTR(bytes(16))).encryptor()

    @classmethod
    def public(cls, seed: int, purpose: str) -> Self:
        """For choices that every party may know. Never for a mask or a private draw."""
        return cls(hashlib.sha256(json.dumps([seed, purpose]).encode()).digest())

    def words(self, *shape: int) -> Ints:
        count = math.prod(shape)
        words = np.empty(count + 2, np.int64)  # `update_into` wants a block to spare
        space = words.view(np.uint8).data
        for start in range(0, 8 * count, len(_ZEROS)):
            self._cipher.update_into(_ZEROS[: 8 * count - start], space[start:])
        return words[:count].reshape(shape)

    def octets(self, count: int) -> bytes:
        """Quicker than `words` for a few kilobytes."""
        return self._cipher.update(bytes(count))

    def uniform(self, *shape: int) -> Floats:
        """In [0, 1)."""
        return (self.words(*shape) & (2**53 - 1)) / 2.0**53

    def below(self, limit: int, *shape: int) -> Ints:
        return (self.uniform(*shape) * limit).astype(np.int64)

    def permutation(self, count: int) -> Ints:
        return np.argsort(self.words(count), kind="stable")
