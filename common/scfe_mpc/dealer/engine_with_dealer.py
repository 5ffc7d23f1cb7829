"""The engine's operations as protocols between Alice and Bob, secure against one curious party.

- Products: Beaver's triples (CRYPTO 1991), for any bilinear map as in SecureML (S&P 2017). A masked value
  may enter several products; each mask hides one value only. A value that one party holds whole is masked
  from that party's own key stream, and sent one way.
- Truncation and sign: open x + r for a uniform r that is also shared bit by bit (an edaBit, Escudero et al.,
  CRYPTO 2020), and find the borrows of (x + r) - r with the tree in `comparison_circuit`.
- Bits to numbers: open the bit XOR a coin that is shared both ways (a daBit, Rotaru and Wood, 2019).

Apart from `open`, all that Alice and Bob send each other is covered by a fresh uniform mask.
The helper runs the same methods, but only deals: it has no `peer`, and its results are zeros.
"""

import math
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any, Literal, Self

import numpy as np
from greenlet import getcurrent, greenlet

from scfe_core.type_aliases import Ints
from scfe_core.wire.frames import Message
from scfe_core.wire.peer_link import Link
from scfe_mpc.dealer.bit_slicing import from_plane, to_planes
from scfe_mpc.dealer.comparison_circuit import fan_ins, grouped, join, subset_products
from scfe_mpc.dealer.correlated_randomness import AliceSupply, BobSupply, Shape, Supply
from scfe_mpc.engine_interface import MASKED, Bilinear, Bits, LinkedEngine, Masked, Owner
from scfe_mpc.fixed_point import FRACTION_BITS, matmul

_OFFSET_BIT = 62


class _Branch(greenlet):  # type: ignore[misc]
    """One of the steps of `together`."""


class SharedEngine(LinkedEngine):
    def __init__(self, supply: Supply, peer: Link | None = None, helper: Link | None = None) -> None:
        super().__init__(peer)
        self._supply, self._helper = supply, helper

    @classmethod
    def between(cls, peer: Link, helper: Link) -> Self:
        """Alice's or Bob's engine."""
        return cls((AliceSupply if peer.name == "bob" else BobSupply)(helper), peer, helper)

    def announce(self, task: Message) -> None:
        if self._helper:
            self._helper.send(task)

    def mask(self, *shares: Ints) -> list[Masked]:
        masks = [self._supply.random(share.shape) for share in shares]
        own = [share - mask for share, mask in zip(shares, masks, strict=True)]
        return [Masked(a + b, mask) for a, b, mask in zip(own, self._swap_all(own), masks, strict=True)]

    def mask_own(self, owner: Owner, values: Ints) -> Masked:
        mask = self._supply.known_to(owner, values.shape)
        if self._peer is None:
            return Masked(mask, mask)
        if self._peer.name == owner:
            return Masked(self._peer.receive_array(MASKED, np.int64, values.shape), mask)
        difference = values - mask
        self._peer.send_array(MASKED, difference)
        return Masked(difference, mask)

    def product(self, operation: Bilinear, left: Masked, right: Masked) -> Ints:
        if operation is matmul:
            shape: Shape = (len(left.mask), right.mask.shape[1])
        else:
            shape = np.broadcast_shapes(left.mask.shape, right.mask.shape)
        of_masks = self._supply.share(shape, lambda: operation(left.mask, right.mask))
        if self._peer is None:
            return np.zeros(shape, np.int64)
        right_share = right.mask + right.difference if self._is_alice else right.mask
        return operation(left.difference, right_share) + operation(left.mask, right.difference) + of_masks

    def truncate(self, share: Ints, bits: int = FRACTION_BITS) -> Ints:
        opened, mask = self._open_masked(share + self.constant(2**_OFFSET_BIT + 2 ** (bits - 1)))
        borrows, _ = self._subtract(opened, mask, bits)
        (borrow,) = self._to_numbers([borrows[-1]], share.shape)
        return self._shift(opened, mask, bits) - borrow.share

    def truncate_with_sign(self, share: Ints, bits: Literal[16, 32] = 16) -> tuple[Ints, Bits]:
        opened, mask = self._open_masked(share + self.constant(2**_OFFSET_BIT + 2 ** (bits - 1)))
        borrows, top = self._subtract(opened, mask, _OFFSET_BIT)
        into_fraction = borrows[len(borrows) * bits // 64 - 1]
        borrow, sign = self._to_numbers([into_fraction, top ^ borrows[-1]], share.shape)
        return self._shift(opened, mask, bits) - borrow.share, sign

    def at_least_zero(self, share: Ints, bits: int = 63) -> Bits:
        opened, mask = self._open_masked(share)
        borrows, top = self._subtract(opened, mask, bits)
        return self._to_numbers([top ^ borrows[-1] ^ self.constant(-1)], share.shape)[0]

    def gate(self, bits: Bits, share: Ints) -> Ints:
        (value,) = self.mask(share)
        coin_times_mask = self._supply.share(share.shape, lambda: bits.coin * value.mask)
        if self._peer is None:
            return np.zeros_like(share)
        coin_times_value: Ints = bits.coin * value.difference + coin_times_mask
        return np.asarray(coin_times_value + bits.flip * (share - 2 * coin_times_value))

    def together(self, *steps: Callable[[], Any]) -> list[Any]:
        """Each step runs until it has something to swap, and one message then carries that for all. The
        helper takes the same turns, so all three draw their randomness in the same order."""
        branches = [_Branch(step) for step in steps]
        values = [branch.switch() for branch in branches]  # what a branch would swap, and at last its result
        while waiting := [at for at, branch in enumerate(branches) if not branch.dead]:
            for at, theirs in zip(waiting, self._swap_all([values[at] for at in waiting]), strict=True):
                values[at] = branches[at].switch(theirs)
        return values

    def _swap(self, own: Ints) -> Ints:
        """The peer's array of the same shape."""
        if isinstance(branch := getcurrent(), _Branch):
            return np.asarray(branch.parent.switch(own))
        return self._peer.swap_array(MASKED, own) if self._peer else own

    def _swap_all(self, arrays: list[Ints]) -> list[Ints]:
        theirs = self._swap(np.concatenate(arrays, axis=None))
        spans = pairwise([0, *accumulate(own.size for own in arrays)])
        return [theirs[slice(*span)].reshape(own.shape) for span, own in zip(spans, arrays, strict=True)]

    def _open_masked(self, share: Ints) -> tuple[Ints, Ints]:
        """x + r in the clear, and the share of r."""
        mask = self._supply.random(share.shape)
        own = share + mask
        return own + self._swap(own), mask

    def _shift(self, opened: Ints, mask: Ints, bits: int) -> Ints:
        """(x + r >> bits) - (r >> bits), less the offset. As x < 2^63, the sum has wrapped around exactly
        when r's top bit is set and its own is not."""
        high = self._supply.share(mask.shape, lambda: _unsigned_shift(mask, bits))
        top = self._supply.share(mask.shape, lambda: _unsigned_shift(mask, 63))
        if self._peer is None:
            return np.zeros_like(mask)
        result = ((top << (64 - bits)) & ~(opened >> 63)) - high
        if self._is_alice:
            result += _unsigned_shift(opened, bits) - 2 ** (_OFFSET_BIT - bits)
        return result

    def _subtract(self, opened: Ints, mask: Ints, bits: int) -> tuple[Ints, Ints]:
        """Planes of XOR shares: of the borrows in the low `bits` bits of opened - mask, and of the two
        numbers' XOR in the next bit. The tree's root joins equal runs of bits, and each run has a borrow."""
        planes = to_planes(opened if self._peer else mask)
        top = self._supply.share(planes.shape[1:], lambda: planes[bits], xor=True)
        top = top ^ self.constant(planes[bits])
        planes[bits:] = 0  # so that the padding passes a borrow on
        lowest, *higher = sizes = fan_ins(bits, planes.shape[1])
        digits = grouped(planes[: math.prod(sizes)], lowest)

        # The lowest level takes no round: its public bits are those of `opened`, and its masks those of r.
        shape = 1 << lowest, *digits.shape[1:]
        products = self._supply.share(shape, lambda: subset_products(digits), xor=True)
        borrows, passes = digits, digits[0]  # at the helper, only their shapes count
        if self._peer:
            starts = [~digit & products[1 << at : 2 << at] for at, digit in enumerate(digits)]
            borrows, passes = join(products, starts, ~digits)
        for size in higher:
            borrows, passes = self._join(np.stack([grouped(borrows[-1], size), grouped(passes, size)]))
        return borrows[:, 0], top

    def _join(self, runs: Ints) -> tuple[Ints, Ints]:
        """One higher level of the tree. `runs` has the shares of the starts and of the passes."""
        masks, size = self._supply.random(runs.shape, xor=True), runs.shape[1]

        def dealt() -> Ints:
            products = subset_products(masks[1])
            return np.concatenate([products, *(masks[0, at] & products[: 1 << at] for at in range(size))])

        shares = self._supply.share(((2 << size) - 1, *runs.shape[2:]), dealt, xor=True)
        opened = runs ^ masks
        opened ^= self._swap(opened)
        if self._peer is None:
            return runs[0], runs[1, 0]
        products, with_start = shares[: 1 << size], shares[(1 << size) - 1 :]
        starts = [
            with_start[1 << at : 2 << at] ^ (flip & products[: 1 << at]) for at, flip in enumerate(opened[0])
        ]
        return join(products, starts, opened[1])

    def _to_numbers(self, planes: list[Ints], shape: Shape) -> list[Bits]:
        sliced = self._supply.random((len(planes), len(planes[0])), xor=True)
        coins = self._supply.share(
            (len(planes), *shape), lambda: np.stack([from_plane(plane, shape) for plane in sliced])
        )
        opened = np.stack(planes) ^ sliced
        opened ^= self._swap(opened)
        if self._peer is None:
            return [Bits(np.zeros_like(coin), coin, coin) for coin in coins]
        flips = [from_plane(plane, shape) for plane in opened]
        return [
            Bits(coin + flip * (self.constant(1) - 2 * coin), flip, coin)
            for flip, coin in zip(flips, coins, strict=True)
        ]


def _unsigned_shift(values: Ints, bits: int) -> Ints:
    return (values.view(np.uint64) >> np.uint64(bits)).view(np.int64)
