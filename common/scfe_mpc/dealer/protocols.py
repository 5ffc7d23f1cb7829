"""The engine's operations as protocols between Alice and Bob, secure against one curious party.

- Products: Beaver's triples (CRYPTO 1991), for any bilinear map as in SecureML (S&P 2017). A masked value
  may enter several products; each mask hides one value only. A value that one party holds whole is masked
  from that party's own key stream, and sent one way.
- Truncation and sign: open x + r for a uniform r that is also shared bit by bit (an edaBit, Escudero et al.,
  CRYPTO 2020), and find the borrows of (x + r) - r with the carry tree of Catrina and de Hoogh (SCN 2010).
- Bits to numbers: open the bit XOR a coin that is shared both ways (a daBit, Rotaru and Wood, 2019).

Apart from `open`, all that Alice and Bob send each other is covered by a fresh uniform mask.
The helper runs the same methods, but only deals: it has no `peer`, and its results are zeros.
"""

from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from scfe_core.type_aliases import Ints
from scfe_core.wire.frames import Message
from scfe_core.wire.link import Link
from scfe_mpc.dealer.bit_slicing import from_plane, plane_words, to_planes
from scfe_mpc.dealer.correlated_randomness import AliceSupply, BobSupply, Shape, Supply
from scfe_mpc.engine import BOTH, MASKED, Bilinear, Bits, Engine, Masked, Owner
from scfe_mpc.fixed_point import FRACTION_BITS, matmul

_OFFSET_BIT = 62


class SharedEngine(Engine):
    def __init__(self, supply: Supply, peer: Link | None = None, helper: Link | None = None) -> None:
        self._supply = supply
        self._peer = peer
        self._helper = helper
        self._is_alice = peer is not None and peer.name == "bob"

    @classmethod
    def between(cls, peer: Link, helper: Link) -> Self:
        """Alice's or Bob's engine."""
        return cls((AliceSupply if peer.name == "bob" else BobSupply)(helper), peer, helper)

    def announce(self, task: Message) -> None:
        if self._helper:
            self._helper.send(task)

    def constant(self, values: ArrayLike) -> Ints:
        whole = np.asarray(values, dtype=np.int64)
        return whole if self._is_alice else np.zeros_like(whole)

    def mask(self, *shares: Ints) -> list[Masked]:
        masks = [self._supply.random(share.shape) for share in shares]
        if self._peer is None:
            return [Masked(mask, mask) for mask in masks]
        own = np.concatenate([(share - mask).reshape(-1) for share, mask in zip(shares, masks, strict=True)])
        own += self._peer.swap_array(MASKED, own)
        parts = np.split(own, np.cumsum([mask.size for mask in masks[:-1]], dtype=np.int64))
        return [Masked(part.reshape(mask.shape), mask) for part, mask in zip(parts, masks, strict=True)]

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
        borrows, _ = self._subtract(opened, mask, bits, planes=bits)
        (borrow,) = self._to_numbers([borrows[-1]], share.shape)
        return self._shift(opened, mask, bits) - borrow.share

    def truncate_with_sign(self, share: Ints, bits: Literal[16, 32] = 16) -> tuple[Ints, Bits]:
        opened, mask = self._open_masked(share + self.constant(2**_OFFSET_BIT + 2 ** (bits - 1)))
        borrows, top = self._subtract(opened, mask, _OFFSET_BIT, planes=_OFFSET_BIT + 1)
        into_fraction = borrows[bits.bit_length() - 1]
        borrow, sign = self._to_numbers([into_fraction, top ^ borrows[-1]], share.shape)
        return self._shift(opened, mask, bits) - borrow.share, sign

    def at_least_zero(self, share: Ints, bits: int = 63) -> Bits:
        opened, mask = self._open_masked(share)
        borrows, top = self._subtract(opened, mask, bits, planes=bits + 1)
        return self._to_numbers([top ^ borrows[-1] ^ self.constant(-1)], share.shape)[0]

    def gate(self, bits: Bits, share: Ints) -> Ints:
        (value,) = self.mask(share)
        coin_times_mask = self._supply.share(share.shape, lambda: bits.coin * value.mask)
        if self._peer is None:
            return np.zeros_like(share)
        coin_times_value: Ints = bits.coin * value.difference + coin_times_mask
        return np.asarray(coin_times_value + bits.flip * (share - 2 * coin_times_value))

    def open(self, share: Ints, purpose: str, to: tuple[Owner, ...] = BOTH) -> Ints:
        if self._peer is None:
            return np.zeros_like(share)
        if to == BOTH:
            return share + self._peer.swap_array(purpose, share)
        if self._peer.name in to:
            self._peer.send_array(purpose, share)
            return np.zeros_like(share)
        return share + self._peer.receive_array(purpose, np.int64, share.shape)

    def _open_masked(self, share: Ints) -> tuple[Ints, Ints]:
        """x + r in the clear, and the share of r."""
        mask = self._supply.random(share.shape)
        if self._peer is None:
            return mask, mask
        own = share + mask
        return own + self._peer.swap_array(MASKED, own), mask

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

    def _subtract(self, opened: Ints, mask: Ints, bits: int, planes: int) -> tuple[list[Ints], Ints]:
        """XOR shares of the borrows out of the low 1, 2, 4, ... and at last `bits` bits of opened - mask,
        and of the two numbers' XOR in the highest of `planes`."""
        shape = (planes, plane_words(mask.size))
        hidden = self._supply.share(shape, lambda: to_planes(mask)[:planes], xor=True)
        public = to_planes(opened)[:planes] if self._peer else hidden
        differs = hidden ^ public if self._is_alice else hidden
        starts = hidden[:bits] & ~public[:bits]
        passes = ~differs[:bits] if self._is_alice else differs[:bits]
        borrows = [starts[0]]
        while len(starts) > 1:
            paired = len(starts) // 2 * 2
            low, high = slice(0, paired, 2), slice(1, paired, 2)
            started, passed = self._and(np.stack([passes[high], starts[low], passes[low]]))
            starts = np.concatenate([starts[high] ^ started, starts[paired:]])
            passes = np.concatenate([passed, passes[paired:]])
            borrows.append(starts[0])
        return borrows, differs[-1]

    def _and(self, operands: Ints) -> Ints:
        """The first of the XOR-shared operands AND each of the others."""
        masks = self._supply.random(operands.shape, xor=True)
        result = self._supply.share(masks[1:].shape, lambda: masks[0] & masks[1:], xor=True)
        if self._peer is None:
            return result
        opened = operands ^ masks
        opened ^= self._peer.swap_array(MASKED, opened)
        return result ^ (opened[:1] & operands[1:]) ^ (masks[:1] & opened[1:])

    def _to_numbers(self, planes: list[Ints], shape: Shape) -> list[Bits]:
        sliced = self._supply.random((len(planes), len(planes[0])), xor=True)
        coins = self._supply.share(
            (len(planes), *shape), lambda: np.stack([from_plane(plane, shape) for plane in sliced])
        )
        if self._peer is None:
            return [Bits(np.zeros_like(coin), coin, coin) for coin in coins]
        opened = np.stack(planes) ^ sliced
        opened ^= self._peer.swap_array(MASKED, opened)
        flips = [from_plane(plane, shape) for plane in opened]
        return [
            Bits(coin + flip * (self.constant(1) - 2 * coin), flip, coin)
            for flip, coin in zip(flips, coins, strict=True)
        ]


def _unsigned_shift(values: Ints, bits: int) -> Ints:
    return (values.view(np.uint64) >> np.uint64(bits)).view(np.int64)
