"""Shares of one party's number times the other's vector, mod 2^64 (Gilboa, CRYPTO 1999).

There is an OT for each bit b of the number. Its receiver has a random choice c, and sends e = b XOR c. Its
sender has the vector y, and sends pad0 - pad1 + y, from which the receiver gets pad0 + cy. Then
by = ey + (1 - 2e)cy. Bit i counts 2^i times, so its message goes without the bytes that would wrap away.

It takes one round. A number of 64 bits costs 256 bytes, and each entry of its vector 288.
"""

import numpy as np

from scfe_core.type_aliases import Ints
from scfe_mpc.two_party.full_duplex_byte_streams import exchange, from_low_bytes, low_bytes
from scfe_mpc.two_party.oblivious_transfer.random_ot import Transfers

_WORDS_AT_ONCE = 1 << 20


def traffic(numbers: int, entries: int) -> int:
    """The bytes of one direction, for whole words."""
    return 256 * numbers + 288 * entries


def cross_products(
    transfers: Transfers, numbers: Ints, vectors: Ints, own_bits: int, their_bits: int
) -> Ints:
    """A share of own numbers times the peer's vectors, plus the peer's numbers times own vectors.

    `vectors` has a column for each number. Only so many low bits of each party's numbers count, and with
    none that direction costs nothing.
    """
    result = np.empty(vectors.shape, np.int64)
    step = max(1, _WORDS_AT_ONCE // max(1, len(vectors) * max(own_bits, their_bits)))
    for start in range(0, len(numbers), step):
        part = slice(start, start + step)
        result[:, part] = _at_once(transfers, numbers[part], vectors[:, part], own_bits, their_bits)
    return result


def _at_once(transfers: Transfers, numbers: Ints, vectors: Ints, own_bits: int, their_bits: int) -> Ints:
    words, count = vectors.shape
    pads = transfers.take(their_bits * count, own_bits * count, words)
    if_zero, if_one = (pad.reshape(words, their_bits, count) for pad in pads[:2])
    choices, chosen = pads.choices.reshape(own_bits, count), pads.chosen.reshape(words, own_bits, count)
    flips = (numbers >> np.arange(own_bits)[:, None]).astype(np.uint8) & 1 ^ choices
    offers = if_zero - if_one + vectors[:, None]

    outgoing = [np.packbits(flips), *(low_bytes(offers[:, bits], size) for bits, size in _octets(their_bits))]
    sizes = [-(-their_bits * count // 8), *(chosen[:, bits].size * size for bits, size in _octets(own_bits))]
    (received,) = exchange(transfers.peer, [np.concatenate(outgoing)], [sum(sizes)])
    packed, *their_offers = np.split(received, np.cumsum(sizes[:-1], dtype=np.int64))

    for offer, (bits, size) in zip(their_offers, _octets(own_bits), strict=True):
        chosen[:, bits] += choices[bits] * from_low_bytes(offer, size).reshape(words, -1, count)
    their_flips = np.unpackbits(packed, count=their_bits * count).reshape(their_bits, count)
    own_places, their_places = (1 << np.arange(bits)[:, None] for bits in (own_bits, their_bits))
    flipped = their_flips * their_places
    as_sender = flipped.sum(axis=0) * vectors - np.einsum("bn,wbn->wn", their_places - 2 * flipped, if_zero)
    as_receiver = np.einsum("bn,wbn->wn", own_places - 2 * own_places * flips, chosen)
    return np.asarray(as_sender + as_receiver)


def _octets(bits: int) -> list[tuple[slice, int]]:
    """Runs of eight bits, each with the bytes that its messages need."""
    return [(slice(start, start + 8), 8 - start // 8) for start in range(0, bits, 8)]
