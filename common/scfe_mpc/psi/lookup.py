"""Private look-up of a few IDs among Bob's many: the intersection, with his half done once for a key.

With his key b, Bob's directory holds a token SHA-256(H(y)^b) for each of his IDs y. For an ID x and a fresh
key a, Alice sends H(x)^a, gets H(x)^ab, and removes a. So she can make a token only with his help, and he
sees a random point (Jarecki and Liu 2010).

Alice keeps a copy of the directory. Its tokens fall into buckets by their first bits. She sends a checksum of
each bucket, and he sends the buckets that differ. That needs no history, so any of his replicas can do it.
"""

import hashlib
import hmac
import threading
from collections import Counter
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from scfe_core.limits import MAX_ROWS
from scfe_core.wire.frames import Message
from scfe_core.wire.peer_link import Link
from scfe_mpc.psi.cipher import POINT_BYTES, Cipher, Points, as_bytes
from scfe_mpc.psi.intersection import CHUNK_POINTS, reencrypt

TOKEN_BYTES = 16
BUCKETS = 1024
_CHECKSUM_BYTES = 8
Tokens = NDArray[np.bytes_]


class Update(Message):
    """A flag follows for each bucket that differs, and then all the tokens of those buckets, sorted."""

    count: int = Field(ge=0, le=MAX_ROWS)


class Directory:
    """Bob's, for the life of one key. It is never stored."""

    def __init__(self, secret: bytes) -> None:
        """Directories with the same 32-byte secret have the same tokens."""
        self.secret, self._cipher = secret, Cipher.from_secret(secret)
        self._token_of: dict[str, bytes] = {}
        self._buckets: list[set[bytes]] = [set() for _ in range(BUCKETS)]
        self._checksums = np.zeros(BUCKETS, np.uint64)
        self._lock = threading.Lock()

    def send_update(self, alice: Link, ids: Set[str]) -> None:
        """`ids` are all for whom he answers now."""
        hers = alice.receive_array("checksums", np.uint8, (BUCKETS * _CHECKSUM_BYTES,)).view("<u8")
        with self._lock:
            self._follow(ids)
            differs = hers != self._checksums
            tokens = sorted(chain.from_iterable(compress(self._buckets, differs)))
        alice.send(Update(count=len(tokens)))
        alice.send_array("buckets", differs.astype(np.uint8))
        alice.send_array("tokens", np.frombuffer(b"".join(tokens), np.uint8))

    def answer(self, alice: Link, count: int, charge: Callable[[list[str]], None]) -> None:
        """Each point is a guess at one of his IDs, so it must be paid for first.

        `charge` gets a fingerprint of each point, which is the same only if the answer would be too.
        """
        points = alice.receive_array("Alice's blinded IDs", np.uint8, (count, POINT_BYTES))
        seen, fingerprints = Counter[bytes](), []
        for point in as_bytes(points):
            seen[point] += 1
            fingerprints.append(hmac.digest(self.secret, b"%b%d" % (point, seen[point]), "sha256").hex())
        charge(fingerprints)
        alice.send_array("Bob's answers", reencrypt(self._cipher, points, alice))

    def _follow(self, ids: Set[str]) -> None:
        changes = [self._token_of.pop(person) for person in self._token_of.keys() - ids]
        come = list(ids - self._token_of.keys()) if len(ids) > len(self._token_of) else []
        for start in range(0, len(come), CHUNK_POINTS):  # in parts, so that the heartbeat gets its turn
            part = come[start : start + CHUNK_POINTS]
            tokens = _tokens(self._cipher.encrypt(part))
            self._token_of.update(zip(part, tokens, strict=True))
            changes += tokens
        tokens_changed = as_tokens(np.frombuffer(b"".join(changes), np.uint8))
        self._checksums ^= _checksums(tokens_changed)
        for token, bucket in zip(changes, _buckets(tokens_changed).tolist(), strict=True):
            self._buckets[bucket] ^= {token}


@dataclass(frozen=True)
class Copy:
    """Alice's, of the directory."""

    tokens: Tokens
    """Sorted."""

    @cached_property
    def _checksums(self) -> NDArray[np.uint8]:
        return _checksums(self.tokens).view(np.uint8)

    def updated(self, bob: Link) -> "Copy":
        """Returns this very copy if nothing has changed."""
        bob.send_array("checksums", self._checksums)
        count = bob.receive(Update).count
        differs = bob.receive_array("buckets", np.uint8, (BUCKETS,)) != 0
        sent = as_tokens(bob.receive_array("tokens", np.uint8, (count * TOKEN_BYTES,)))
        if not differs.any():
            return self
        kept = self.tokens[~differs[_buckets(self.tokens)]]
        return Copy(np.sort(np.concatenate([kept, sent]), kind="stable"))  # which merges two sorted runs

    def look_up(self, bob: Link, ids: Sequence[str], secret: bytes | None = None) -> list[bool]:
        """Whether he answers for each. He can see which of them are the same.

        Attempts with the same `secret` send the same points, so he need not charge for them again.
        """
        cipher = Cipher.from_secret(secret) if secret else Cipher.fresh()
        bob.send_array("Alice's blinded IDs", cipher.encrypt(ids))
        answers = bob.receive_array("Bob's answers", np.uint8, (len(ids), POINT_BYTES))
        asked = np.array(_tokens(reencrypt(cipher.inverse(), answers, bob)), self.tokens.dtype)
        return list(map(bool, self.tokens.searchsorted(asked, "right") - self.tokens.searchsorted(asked)))


def as_tokens(data: NDArray[np.uint8]) -> Tokens:
    return data.view(f"S{TOKEN_BYTES}")


def no_copy() -> Copy:
    return Copy(as_tokens(np.empty(0, np.uint8)))


def _buckets(tokens: Tokens) -> NDArray[np.uint16]:
    return np.asarray(tokens.view(">u2")[:: TOKEN_BYTES // 2] // ((1 << 16) // BUCKETS))


def _checksums(tokens: Tokens) -> NDArray[np.uint64]:
    """Of each bucket, the XOR of its tokens' last eight bytes."""
    checksums = np.zeros(BUCKETS, "<u8")
    np.bitwise_xor.at(checksums, _buckets(tokens), tokens.view("<u8")[1::2])
    return checksums


def _tokens(points: Points) -> list[bytes]:
    return [hashlib.sha256(point).digest()[:TOKEN_BYTES] for point in as_bytes(points)]
