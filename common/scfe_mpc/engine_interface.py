"""The operations on shares, and their clear twin.

A share is a plain int64 array: adding shares, scaling them by public integers, and slicing them need
no engine. All three parties run the same code, the helper on zeros, so no branch may depend on a value.
Every operation is exact, so the clear twin gives the same result bit for bit.
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from scfe_core.type_aliases import Bools, Ints
from scfe_core.wire.frames import Message
from scfe_core.wire.peer_link import Link
from scfe_mpc.fixed_point import FRACTION_BITS, matmul, zeros

Owner = Literal["alice", "bob"]
Bilinear = Callable[[Ints, Ints], Ints]
BOTH: tuple[Owner, ...] = ("alice", "bob")
MASKED = "masked"
"""The purpose, on the wire, of every array that opens nothing."""
_GRAM_STRIPES = 4


@dataclass(frozen=True)
class Masked:
    """A value ready to be multiplied, any number of times: the public `difference` plus a shared `mask`."""

    difference: Ints
    mask: Ints

    def view(self, rearrange: Callable[[Ints], Ints]) -> Self:
        """`rearrange` may only move, repeat and leave out entries."""
        return type(self)(rearrange(self.difference), rearrange(self.mask))

    def __getitem__(self, index: Any) -> Self:
        return self.view(lambda part: part[index])

    @classmethod
    def side_by_side(cls, *values: Self) -> Self:
        return cls(np.hstack([v.difference for v in values]), np.hstack([v.mask for v in values]))


@dataclass(frozen=True)
class Bits:
    """Secret zeros and ones. Each is the public `flip` XOR a random `coin`, which is shared."""

    share: Ints
    flip: Ints
    coin: Ints


class Engine(ABC):
    def announce(self, task: Message) -> None:  # noqa: B027
        """Tells any helper what to deal for next. A task holds shapes only."""

    @abstractmethod
    def constant(self, values: ArrayLike) -> Ints:
        """A share of public integers."""

    @abstractmethod
    def mask(self, *shares: Ints) -> list[Masked]:
        """One round for all."""

    @abstractmethod
    def mask_own(self, owner: Owner, values: Ints) -> Masked:
        """For values that `owner` holds whole, where the other gives zeros. Half the bytes of `mask`."""

    @abstractmethod
    def product(self, operation: Bilinear, left: Masked, right: Masked) -> Ints:
        """With a helper it takes no round.

        Its shares are fresh and uniform if the operands come from two different arrays given to `mask`. That
        matters only where both shares reach one reader.
        """

    @abstractmethod
    def truncate(self, share: Ints, bits: int = FRACTION_BITS) -> Ints:
        """Divides by 2^bits, rounding halves up. Exact for sizes below 2^61."""

    @abstractmethod
    def truncate_with_sign(self, share: Ints, bits: Literal[16, 32] = 16) -> tuple[Ints, Bits]:
        """`truncate`, and whether its result is at least zero, for the price of one."""

    @abstractmethod
    def at_least_zero(self, share: Ints, bits: int = 63) -> Bits:
        """Exact for values in [-2^bits, 2^bits), so for every int64 by default. Fewer bits are cheaper."""

    @abstractmethod
    def gate(self, bits: Bits, share: Ints) -> Ints:
        """The value where the bit is one, and zero elsewhere. The shapes are equal."""

    @abstractmethod
    def open(self, share: Ints, purpose: str, to: tuple[Owner, ...] = BOTH) -> Ints:
        """The only way in which a value leaves the shares. Whoever is not in `to` gets zeros."""

    def together(self, *steps: Callable[[], Any]) -> list[Any]:
        """The results of independent steps of one task. With a helper, they share their rounds."""
        return [step() for step in steps]

    def multiply(self, left: Ints, right: Ints) -> Ints:
        return self.product(np.multiply, *self.mask(left, right))

    def matmul(self, left: Ints, right: Ints) -> Ints:
        return self.product(matmul, *self.mask(left, right))

    def keep(self, bits: Ints, share: Ints) -> Ints:
        """`multiply` for shares of zeros and ones, which is far cheaper without a helper."""
        return self.multiply(bits, share)

    def pick(self, bits: Ints, rows: Ints, where: Bools | None = None) -> Ints:
        """`matmul` for shares of zeros and ones, which must be zero outside the public `where`.

        Without a helper it costs 16 bytes for each entry of a row and each place in `where`, and a row with
        no such place gets shares of zero, which are not fresh.
        """
        return self.matmul(bits, rows)

    def upper_gram(self, design: Masked) -> Ints:
        """The upper triangle of its transpose times itself. Stripes save a third of the work."""
        width = design.mask.shape[1]
        gram = zeros(width, width)
        for start, stop in itertools.pairwise(width * at // _GRAM_STRIPES for at in range(_GRAM_STRIPES + 1)):
            stripe = design[:, start:stop].view(np.transpose)
            gram[start:stop, start:] = self.product(matmul, stripe, design[:, start:])
        return np.asarray(gram[np.triu_indices(width)])

    def relu(self, share: Ints, bits: int = 63) -> Ints:
        return self.gate(self.at_least_zero(share, bits), share)

    def clip(self, share: Ints, limit: int) -> Ints:
        """Into [-limit, limit]."""
        above, below = self.relu(np.stack([share, -share]) - self.constant(limit))
        return np.asarray(share - above + below)

    def truncate_into(self, share: Ints, bits: Literal[16, 32], low: Ints, high: Ints) -> Ints:
        """Truncates, and clips the result between two shared bounds."""
        past, is_past = self.truncate_with_sign(
            np.stack([share - (low << bits), share - (high << bits)]), bits
        )
        above_low, above_high = self.gate(is_past, past)
        return np.asarray(low + above_low - above_high)


class LinkedEngine(Engine):
    """What the engines with and without a helper have in common. The helper's own has no `peer`."""

    def __init__(self, peer: Link | None) -> None:
        self._peer, self._is_alice = peer, peer is not None and peer.name == "bob"

    def constant(self, values: ArrayLike) -> Ints:
        whole = np.asarray(values, dtype=np.int64)
        return whole if self._is_alice else np.zeros_like(whole)

    def open(self, share: Ints, purpose: str, to: tuple[Owner, ...] = BOTH) -> Ints:
        if self._peer is None:
            return np.zeros_like(share)
        if to == BOTH:
            return share + self._peer.swap_array(purpose, share)
        if self._peer.name in to:
            self._peer.send_array(purpose, share)
            return np.zeros_like(share)
        return share + self._peer.receive_array(purpose, np.int64, share.shape)


class ClearEngine(Engine):
    """One party that holds every value whole. It is the reference in tests, and runs recombined models."""

    def constant(self, values: ArrayLike) -> Ints:
        return np.asarray(values, dtype=np.int64)

    def mask(self, *shares: Ints) -> list[Masked]:
        return [Masked(share, np.zeros_like(share)) for share in shares]

    def mask_own(self, owner: Owner, values: Ints) -> Masked:
        return self.mask(values)[0]

    def product(self, operation: Bilinear, left: Masked, right: Masked) -> Ints:
        return operation(left.difference, right.difference)

    def truncate(self, share: Ints, bits: int = FRACTION_BITS) -> Ints:
        return (share + (1 << (bits - 1))) >> bits

    def truncate_with_sign(self, share: Ints, bits: Literal[16, 32] = 16) -> tuple[Ints, Bits]:
        truncated = self.truncate(share, bits)
        return truncated, self.at_least_zero(truncated)

    def at_least_zero(self, share: Ints, bits: int = 63) -> Bits:
        result = 1 - ((share >> bits) & 1)  # as under shares, also for a value that is out of range
        return Bits(result, result, np.zeros_like(result))

    def gate(self, bits: Bits, share: Ints) -> Ints:
        return bits.share * share

    def open(self, share: Ints, purpose: str, to: tuple[Owner, ...] = BOTH) -> Ints:
        return share
