"""The engine's operations as protocols between Alice and Bob alone. x = a + b mod 2^64, where a is her share.

- Sign: bit k of x is bit k of a, XOR that of b, XOR the carry out of their low k bits (CrypTFlow2's DReLU:
  Rathee et al., CCS 2020).
- Truncation: x >> k = (a >> k) + (b >> k) + that carry - 2^(64 - k) w, where w says whether a + b wraps. An
  offset keeps the top bit of x at zero, and then w is the OR of the shares' top bits (SiRnn: S&P 2021).
- Bits to numbers: p XOR q = p + q - 2pq, and p OR q = p + q - pq, with one OT for pq.
- Gate: (p XOR q) a = pa + q (1 - 2p) a, with one OT for each party's share (CrypTFlow2's multiplexer).
- Keep and pick: the same, with a vector for a. The lowest bits of a bit's shares are its p and q.
- Products: each party multiplies its own shares, and OT or BFV shares the cross terms.

The ranges are those of the helper's engine. A comparison of 64 bits takes about 470 bytes and seven rounds.
"""

import math
from functools import cache, partial
from typing import Literal

import numpy as np

from scfe_core.type_aliases import Bools, Ints
from scfe_core.wire.peer_link import Link
from scfe_mpc.engine_interface import BOTH, Bilinear, Bits, LinkedEngine, Masked, Owner
from scfe_mpc.fixed_point import FRACTION_BITS, matmul
from scfe_mpc.two_party.lattice import elementwise_products
from scfe_mpc.two_party.lattice.bfv import Keys
from scfe_mpc.two_party.matrix_products import Matrices
from scfe_mpc.two_party.oblivious_transfer import gilboa_multiplication
from scfe_mpc.two_party.oblivious_transfer.millionaires_comparison import DIGIT_BITS, carries
from scfe_mpc.two_party.oblivious_transfer.random_ot import Transfers
from scfe_mpc.two_party.operand_tracking import Labeller, held_by

_OFFSET_BIT = 62
_FEW_PRODUCTS = 2000
"""A matrix product of no more is quicker entry by entry, for at most twice the bytes."""


class PairEngine(LinkedEngine):
    """For one job. Its keys and OTs are made when they are first needed."""

    def __init__(self, peer: Link) -> None:
        # Freeing a large block makes glibc keep smaller ones, which makes SEAL's exports far faster.
        np.empty(24 << 20, np.uint8)
        super().__init__(peer)
        side, self._other = BOTH if self._is_alice else BOTH[::-1]
        self._side = side
        self._labeller = Labeller()
        # Not `cached_property`: in Python 3.11 it holds one lock for all engines while it waits for the peer.
        self._transfers = cache(lambda: Transfers(peer))
        self._keys = keys = cache(lambda: Keys(peer))
        self._matrices = cache(lambda: Matrices(keys(), side))

    def mask(self, *shares: Ints) -> list[Masked]:
        return [self._labeller.label(share, BOTH) for share in shares]

    def mask_own(self, owner: Owner, values: Ints) -> Masked:
        return self._labeller.label(values if owner == self._side else np.zeros_like(values), [owner])

    def product(self, operation: Bilinear, left: Masked, right: Masked) -> Ints:
        if operation is not matmul:
            crossed = self._entry_by_entry(left, right)
        elif left.mask.size * right.mask.shape[1] <= _FEW_PRODUCTS:
            crossed = self._entry_by_entry(left[:, :, None], right[None]).sum(axis=1)
        else:
            crossed = self._matrices().cross_terms(left, right)
        return operation(left.mask, right.mask) + crossed

    def upper_gram(self, design: Masked) -> Ints:
        whole = self.product(matmul, design.view(np.transpose), design)
        return np.asarray(whole[np.triu_indices(len(whole))])

    def keep(self, bits: Ints, share: Ints) -> Ints:
        return _by_number(bits, share, self._gated)

    def pick(self, bits: Ints, rows: Ints, where: Bools | None = None) -> Ints:
        targets, sources = np.nonzero(np.ones(bits.shape, bool) if where is None else where)
        result = np.zeros((len(bits), rows.shape[1]), np.int64)
        if len(targets) and rows.size:
            filled, starts = np.unique(targets, return_index=True)
            gated = self._gated(bits[targets, sources], rows.T.take(sources, axis=1))
            result[filled] = np.add.reduceat(gated, starts, axis=1).T
        return result

    def truncate(self, share: Ints, bits: int = FRACTION_BITS) -> Ints:
        raised = self._raised(share, bits)
        carry = carries(self._transfers(), self._is_alice, raised, bits)[-1]
        return self._shift(raised, bits, carry.astype(np.int64))[0].reshape(share.shape)

    def truncate_with_sign(self, share: Ints, bits: Literal[16, 32] = 16) -> tuple[Ints, Bits]:
        raised = self._raised(share, bits)
        found = carries(self._transfers(), self._is_alice, raised, _OFFSET_BIT).astype(np.int64)
        into_fraction = found[(bits // DIGIT_BITS).bit_length() - 1]
        truncated, sign = self._shift(raised, bits, into_fraction, raised >> _OFFSET_BIT & 1 ^ found[-1])
        return truncated.reshape(share.shape), _as_bits(sign.reshape(share.shape))

    def at_least_zero(self, share: Ints, bits: int = 63) -> Bits:
        flat = share.reshape(-1)
        own = flat >> bits & 1 ^ carries(self._transfers(), self._is_alice, flat, bits)[-1] ^ self.constant(1)
        return _as_bits((own - 2 * self._both(own)).reshape(share.shape))

    def gate(self, bits: Bits, share: Ints) -> Ints:
        return self.keep(bits.share, share)

    def _raised(self, share: Ints, bits: int) -> Ints:
        return share.reshape(-1) + self.constant(2**_OFFSET_BIT + 2 ** (bits - 1))

    def _shift(self, raised: Ints, bits: int, *own_bits: Ints) -> list[Ints]:
        """From XOR shares of the carry and of any other bits: the truncation, and those as numbers."""
        own = np.stack([raised >> 63 & 1, *own_bits])
        both = self._both(own.reshape(-1)).reshape(own.shape)
        wrap, (carry, *others) = own[0] - both[0], own[1:] - 2 * both[1:]
        high = raised >> bits & (1 << 64 - bits) - 1
        return [high + carry - (wrap << 64 - bits) - self.constant(2 ** (_OFFSET_BIT - bits)), *others]

    def _gated(self, bits: Ints, vectors: Ints) -> Ints:
        own = bits & 1
        return own * vectors + gilboa_multiplication.cross_products(
            self._transfers(), own, (1 - 2 * own) * vectors, 1, 1
        )

    def _both(self, own: Ints) -> Ints:
        """A share of Alice's bit times Bob's."""
        widths = (1, 0) if self._is_alice else (0, 1)
        return np.asarray(gilboa_multiplication.cross_products(self._transfers(), own, own[None], *widths)[0])

    def _entry_by_entry(self, left: Masked, right: Masked) -> Ints:
        """By whichever protocol sends less. Gilboa's gains where a number multiplies many entries."""
        shape = np.broadcast_shapes(left.mask.shape, right.mask.shape)
        few, many = sorted([left, right], key=lambda value: value.mask.size)
        has_own, has_theirs = (
            bool(held_by(one, few).any() and held_by(other, many).any())
            for one, other in ((self._side, self._other), (self._other, self._side))
        )
        count = math.prod(shape)
        if not count or not (has_own or has_theirs):
            return np.zeros(shape, np.int64)
        if elementwise_products.traffic(count) < gilboa_multiplication.traffic(few.mask.size, count):
            flat = [np.broadcast_to(value.mask, shape).reshape(-1) for value in (few, many)]
            return elementwise_products.cross_products(
                self._keys(), flat[0], flat[1], has_own, has_theirs
            ).reshape(shape)
        crossed = partial(
            gilboa_multiplication.cross_products,
            self._transfers(),
            own_bits=64 * has_own,
            their_bits=64 * has_theirs,
        )
        return _by_number(few.mask, many.mask, crossed)


def _by_number(numbers: Ints, entries: Ints, multiply: Bilinear) -> Ints:
    """Broadcasts, and gives `multiply` the numbers flat, with a column for each of all that it meets."""
    shape = np.broadcast_shapes(numbers.shape, entries.shape)
    if not math.prod(shape):
        return np.zeros(shape, np.int64)
    is_own_axis = np.array(np.broadcast_shapes(numbers.shape, (1,) * len(shape))) > 1
    repeats_first = np.argsort(is_own_axis, kind="stable")
    vectors = np.broadcast_to(entries, shape).transpose(repeats_first)
    products = multiply(numbers.reshape(-1), vectors.reshape(-1, numbers.size))
    return products.reshape(vectors.shape).transpose(np.argsort(repeats_first))


def _as_bits(share: Ints) -> Bits:
    """Nothing is public, so the coin is the bit itself. The lowest bits of its shares are XOR shares."""
    return Bits(share, np.zeros_like(share), share)
