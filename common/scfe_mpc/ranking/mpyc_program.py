"""The final ranking as an MPyC program: Shamir shares among three parties, at threshold 1.

It opens the winners to Alice and Bob alone.
"""

from typing import Any

import numpy as np

from scfe_core.type_aliases import Ints
from scfe_mpc.ranking.oblivious_top_k import Secret, smallest
from scfe_mpc.ranking.sort_keys import FAULT, FAULT_SHIFT

DATA_PARTIES = [0, 1]
_KEY_BITS = FAULT_SHIFT + 1


class _InMpyc:
    key_bits = _KEY_BITS

    def __init__(self, runtime: Any) -> None:
        self._runtime = runtime
        self.integer = runtime.SecInt(_KEY_BITS + 2)

    def constant(self, values: Ints) -> Secret:
        return self.integer.array(self.integer.field.array(values.astype(object)))

    def at_least_zero(self, values: Secret, bits: int) -> Secret:
        return 1 - self._runtime.np_sgn(values, l=bits + 1, LT=True)

    def multiply(self, left: Secret, right: Secret) -> Secret:
        return left * right

    def matmul(self, left: Secret, right: Secret) -> Secret:
        return left @ right

    def join(self, shares: Ints) -> Secret:
        """For x in [0, 2^63) with shares a and b read as signed, x = a + b + 2^64 [a < 0] [b < 0]."""
        own = self.constant(np.stack([shares, (shares < 0).astype(np.int64)]))
        hers, his = self._runtime.input(own, senders=DATA_PARTIES)
        return hers[0] + his[0] + hers[1] * his[1] * 2**64


async def open_winners(runtime: Any, shares: Ints, k: int, as_in_paper: bool) -> list[int]:
    """The tickets of the `k` smallest keys, in order. The helper gets an empty list."""
    arithmetic = _InMpyc(runtime)
    rows = arithmetic.join(shares)
    if as_in_paper:
        return await _protocol_1(runtime, arithmetic.integer, rows, k)
    tickets = await runtime.output(smallest(arithmetic, rows, k)[:, 1], receivers=DATA_PARTIES)
    return [] if tickets is None else [int(ticket) for ticket in tickets]


async def _protocol_1(runtime: Any, integer: Any, rows: Secret, k: int) -> list[int]:
    """The paper's K passes of scalar argmin, each overwriting its winner with the maximum.

    The paper tells every party the winner's index. Here Alice enters it again as a secret unit vector, so
    the helper never learns it. The maximum is raised by one, or a winner could be picked twice.
    """
    await runtime.gather(rows)
    keys, tickets = runtime.np_tolist(rows[:, 0]), runtime.np_tolist(rows[:, 1])
    beyond = runtime.max(keys) + 1
    winners = []
    for _ in range(k):
        place, least = runtime.argmin(keys)
        is_valid = least < FAULT
        opened = await runtime.output(is_valid * (place + 1), receivers=[0])
        unit = runtime.input([integer(int(opened == at + 1)) for at in range(len(keys))], senders=0)
        winners.append(await runtime.output(runtime.in_prod(unit, tickets), receivers=DATA_PARTIES))
        keys = runtime.vector_add(keys, runtime.scalar_mul(beyond - least, unit))
    return [int(ticket) for ticket in winners if ticket is not None]
