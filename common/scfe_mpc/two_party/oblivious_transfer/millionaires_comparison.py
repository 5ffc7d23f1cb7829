"""The carries in the sum of two shares, as XOR shares: CrypTFlow2's millionaires (Rathee et al., CCS 2020).

Each share is cut into digits of four bits. For each digit, a 1-out-of-16 OT shares two bits: whether the two
digits start a carry, and whether they pass one on. A tree of ANDs joins neighbours. A bit of the shares costs
about seven bytes. Where CrypTFlow2 has Kolesnikov and Kumaresan's OT, the leaves and the triples here are
made of plain 1-out-of-2 OTs.
"""

import numpy as np

from scfe_core.randomness import random_bytes
from scfe_core.type_aliases import Ints
from scfe_mpc.engine_interface import MASKED
from scfe_mpc.pseudorandom_stream import KEY_BYTES, Stream
from scfe_mpc.two_party.full_duplex_byte_streams import Bytes
from scfe_mpc.two_party.oblivious_transfer.random_ot import Transfers

DIGIT_BITS = 4
_DIGITS_AT_ONCE = 1 << 19
_STARTS, _PASSES = 1, 2
_ENTRIES = np.arange(16)
_SUMS = _ENTRIES[:, None, None] + (_ENTRIES[:, None] ^ _ENTRIES)
_TABLES = ((_STARTS * (_SUMS > 15) + _PASSES * (_SUMS == 15)) << 2 * _ENTRIES).sum(axis=2).astype(np.uint32)
"""For Alice's digit and a shift e, a word of 16 entries: entry j is for Bob's digit j XOR e."""
_EVERY_ENTRY = np.uint32(0x5555_5555)
_ENTRIES_WITH_BIT = [
    np.uint32(sum(3 << 2 * j for j in range(16) if j >> bit & 1)) for bit in range(DIGIT_BITS)
]


def carries(transfers: Transfers, is_alice: bool, share: Ints, bits: int) -> Bytes:
    """For a flat share, rows for the carries out of the low 4, 8, 16, ... and at last `bits` bits."""
    low = (1 << bits) - 1
    share = share | ~low if is_alice else share & low  # so that the bits above pass a carry on
    count = max(1, -(-bits // DIGIT_BITS))
    parts = []
    for part in np.array_split(share, 1 + len(share) * count // _DIGITS_AT_ONCE):
        octets = part.view(np.uint8).reshape(-1, 8).T
        digits = np.stack([octets & 15, octets >> 4], axis=1).reshape(16, len(part))[:count]
        leaves = (_offer if is_alice else _look_up)(transfers, digits.reshape(-1))
        parts.append(_join(transfers, leaves.reshape(digits.shape)))
    return np.hstack(parts)


def _offer(transfers: Transfers, digits: Bytes) -> Bytes:
    """Alice's side of the 1-out-of-16 OT, made of four OTs (Naor and Pinkas, 1999). Entry j is covered by its
    own two bits of the four pads that j's bits choose."""
    peer, count = transfers.peer, len(digits)
    pads = transfers.take(DIGIT_BITS * count, 0)
    own = Stream(random_bytes(KEY_BYTES, "key")).words(-(-count // 8)).view(np.uint8)[:count] & np.uint8(3)
    tables = own * _EVERY_ENTRY
    if_zero, if_one = (pad.astype(np.uint32).reshape(DIGIT_BITS, count) for pad in pads[:2])
    for bit, entries in enumerate(_ENTRIES_WITH_BIT):
        tables ^= if_zero[bit] & ~entries | if_one[bit] & entries
    shifts = _unpack(peer.receive_array(MASKED, np.uint8, (-(-count // 2),)), DIGIT_BITS, count)
    peer.send_array(MASKED, tables ^ _TABLES.take(digits << 4 | shifts))
    return own


def _look_up(transfers: Transfers, digits: Bytes) -> Bytes:
    peer, count = transfers.peer, len(digits)
    pads = transfers.take(0, DIGIT_BITS * count)
    choices = pads.choices.reshape(DIGIT_BITS, count)
    entry = choices[0] | choices[1] << 1 | choices[2] << 2 | choices[3] << 3
    peer.send_array(MASKED, _pack(digits ^ entry, DIGIT_BITS))
    cover = np.bitwise_xor.reduce(pads.chosen.astype(np.uint32).reshape(DIGIT_BITS, count))
    tables = peer.receive_array(MASKED, np.uint32, (count,)) ^ cover
    found: Bytes = (tables >> 2 * entry).astype(np.uint8) & 3
    return found


def _join(transfers: Transfers, nodes: Bytes) -> Bytes:
    found = [nodes[0] & _STARTS]
    while len(nodes) > 1:
        paired = len(nodes) // 2 * 2
        low, high = nodes[0:paired:2], nodes[1:paired:2]
        passed = _and(transfers, (high // _PASSES).reshape(-1), low.reshape(-1)).reshape(low.shape)
        nodes = np.concatenate([passed ^ high & _STARTS, nodes[paired:]])
        found.append(nodes[0] & _STARTS)
    return np.stack(found)


def _and(transfers: Transfers, bit: Bytes, two_bits: Bytes) -> Bytes:
    """One bit AND each of two, by a triple (a, b, ab) from an OT each way (Asharov et al., CCS 2013)."""
    count = len(bit)
    pads = transfers.take(count, count)
    if_zero, if_one, chosen = (
        pad[0].astype(np.uint8) & 3 for pad in (pads.if_zero, pads.if_one, pads.chosen)
    )
    a, b = pads.choices, if_zero ^ if_one
    ab = a * b ^ if_zero ^ chosen
    own = np.concatenate([_pack(bit ^ a, 1), _pack(two_bits ^ b, 2)])
    first, second = np.split(own ^ transfers.peer.swap_array(MASKED, own), [-(-count // 8)])
    result: Bytes = _unpack(first, 1, count) * two_bits ^ a * _unpack(second, 2, count) ^ ab
    return result


def _pack(values: Bytes, bits: int) -> Bytes:
    spaced = np.zeros((8 // bits, -(-len(values) * bits // 8)), np.uint8)
    spaced.reshape(-1)[: len(values)] = values
    packed: Bytes = np.bitwise_or.reduce(spaced << np.arange(0, 8, bits, dtype=np.uint8)[:, None])
    return packed


def _unpack(packed: Bytes, bits: int, count: int) -> Bytes:
    spaced = packed >> np.arange(0, 8, bits, dtype=np.uint8)[:, None]
    return np.asarray(spaced.reshape(-1)[:count] & (1 << bits) - 1, np.uint8)
