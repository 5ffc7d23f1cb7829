"""Without a helper nothing is masked in advance. A `Masked` holds the share as its `mask`, and in place of a
difference a public label for each entry: a serial number, and whose shares may be other than zero.

The labels follow the entries through every view. So a product can leave out the terms that are known to be
zero, and can tell an operand that it has met before. They depend on shapes alone.
"""

from collections.abc import Iterable

import numpy as np

from scfe_core.type_aliases import Bools, Ints
from scfe_mpc.engine_interface import Masked, Owner

_FLAGS = {"alice": 1, "bob": 2}


class Labeller:
    def __init__(self) -> None:
        self._used = 0

    def label(self, share: Ints, holders: Iterable[Owner]) -> Masked:
        first = 4 * self._used + sum(_FLAGS[holder] for holder in holders)
        self._used += share.size
        return Masked(np.arange(first, 4 * self._used, 4).reshape(share.shape), np.array(share))


def held_by(owner: Owner, value: Masked) -> Bools:
    return np.asarray(value.difference & _FLAGS[owner] != 0)
