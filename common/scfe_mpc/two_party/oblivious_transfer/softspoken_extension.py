"""Correlated OTs from 128 base OTs: SoftSpokenOT (Roy, CRYPTO 2022), semi-honest, with k = 4.

The sender has a secret D of 128 bits. Each OT gives it a row q, and the receiver a random bit c and the row
q XOR cD. It costs 31 bits on the wire.

D is cut into groups d of k bits. For each, the receiver has 2^k streams r[x], and the sender has all but
r[d]. The receiver takes u = XOR of all r[x], and v[j] = XOR of those with bit j of x set. The sender takes
the XOR of those with bit j of (x XOR d) set, which is v[j] XOR d[j]u. The first group's u is c, and the
receiver sends how each other group's differs from it.
"""

import hashlib
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from scfe_core.randomness import random_bytes
from scfe_core.type_aliases import Ints
from scfe_core.wire.peer_link import Link
from scfe_mpc.dealer.bit_slicing import from_plane, to_planes
from scfe_mpc.engine_interface import MASKED
from scfe_mpc.pseudorandom_stream import KEY_BYTES, Stream
from scfe_mpc.two_party.full_duplex_byte_streams import Bytes
from scfe_mpc.two_party.oblivious_transfer.base_ot import base_transfers

_ROW_BITS = 128
_K = 4
_GROUPS = _ROW_BITS // _K
CHUNK = 1 << 17
"""So many OTs are made at a time."""
_WORDS = CHUNK // 64
CORRECTION_BYTES = (_GROUPS - 1) * _WORDS * 8


class Chosen(NamedTuple):
    choices: Bytes
    rows: Ints


class SoftSpoken:
    """Both directions: this party sends with its own D, and receives under the peer's."""

    def __init__(self, peer: Link) -> None:
        secret = np.frombuffer(random_bytes(_ROW_BITS // 8, "key"), np.uint8)
        self.delta = secret.view(np.int64)
        self._bits = np.unpackbits(secret, bitorder="little").astype(np.int64).reshape(_GROUPS, _K)
        both, chosen = base_transfers(peer, (1 - self._bits).reshape(-1).tolist())
        starts = range(0, _ROW_BITS, _K)
        trees = [_plant(both[start : start + _K]) for start in starts]
        self._all = [[Stream(leaf) for leaf in leaves] for leaves, _ in trees]
        own_sums = np.frombuffer(b"".join(sums for _, sums in trees), np.uint8)
        their_sums = peer.swap_array(MASKED, own_sums).reshape(_GROUPS, _K, 2, KEY_BYTES)
        self._all_but_one = [
            [Stream(leaf) for leaf in _puncture(bits.tolist(), chosen[start : start + _K], sums)]
            for bits, start, sums in zip(self._bits, starts, their_sums, strict=True)
        ]

    def receive(self) -> tuple[Chosen, Bytes]:
        """The next chunk, and the corrections that its sender needs."""
        planes, totals = _fold(self._all)
        choices = from_plane(totals[0], (CHUNK,)).astype(np.uint8)
        return Chosen(choices, _to_rows(planes)), (totals[1:] ^ totals[0]).view(np.uint8)

    def send(self, corrections: Bytes) -> Ints:
        planes, _ = _fold(self._all_but_one)
        planes[1:] ^= corrections.view(np.int64).reshape(-1, 1, _WORDS) & -self._bits[1:, :, None]
        return _to_rows(planes)


def _plant(keys: Sequence[tuple[bytes, bytes]]) -> tuple[list[bytes], bytes]:
    """A tree's leaves (Goldreich, Goldwasser and Micali), and each level's XOR of the left children and of
    the right ones, under the two keys of a base OT. Bit j of a leaf's index is its turn at level j."""
    nodes, sums = [random_bytes(KEY_BYTES, "key")], b""
    for level_keys in keys:
        sides = [_children(nodes, side) for side in (0, 1)]
        sums += b"".join(reduce(_xor, side, key) for side, key in zip(sides, level_keys, strict=True))
        nodes = sides[0] + sides[1]
    return nodes, sums


def _puncture(path: Sequence[int], keys: Sequence[bytes], sums: Bytes) -> list[bytes]:
    """The peer's leaves, in the order of x XOR d. The first, unknown, is a dummy and never used."""
    nodes = [bytes(KEY_BYTES)]
    for turn, key, level in zip(path, keys, sums, strict=True):
        others = _children(nodes[1:], 1 - turn)
        sibling = reduce(_xor, others, _xor(level[1 - turn].tobytes(), key))
        nodes = [*_children(nodes, turn), sibling, *others]
    return nodes


def _children(nodes: Sequence[bytes], side: int) -> list[bytes]:
    return [hashlib.sha256(bytes([side]) + node).digest() for node in nodes]


def _xor(left: bytes, right: bytes) -> bytes:
    return (int.from_bytes(left) ^ int.from_bytes(right)).to_bytes(KEY_BYTES)


def _fold(groups: list[list[Stream]]) -> tuple[Ints, Ints]:
    """Each group's v and u."""
    planes, totals = np.empty((_GROUPS, _K, _WORDS), np.int64), np.empty((_GROUPS, _WORDS), np.int64)
    for group, streams in enumerate(groups):
        drawn = bytearray().join([stream.octets(8 * _WORDS) for stream in streams])
        low = np.frombuffer(drawn, np.int64).reshape(-1, _WORDS)
        for bit in reversed(range(_K)):
            low, high = low[: 1 << bit], low[1 << bit :]
            np.bitwise_xor.reduce(high, out=planes[group, bit])
            low ^= high
        totals[group] = low[0]
    return planes, totals


def _to_rows(planes: Ints) -> Ints:
    """From 128 planes, two words for each OT."""
    return np.column_stack([to_planes(half).reshape(-1) for half in planes.reshape(2, -1)])
