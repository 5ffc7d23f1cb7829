"""A candidate's key is faults ‖ loss ‖ index. Smaller is better, no two are equal, and any fault loses.

Each party's faults and loss are its own share of the key, so building keys takes no protocol.
"""

import numpy as np

from scfe_core.type_aliases import Bools, Floats, Ints
from scfe_mpc.fixed_point import to_fixed

INDEX_BITS = 16
_LOSS_BITS = 29
FAULT_SHIFT = INDEX_BITS + _LOSS_BITS
FAULT = 1 << FAULT_SHIFT
KEY_BITS = FAULT_SHIFT + 5
"""Room for one fault per party, one per class of the goal, and one for being a repeat."""


def own_key(losses: Floats, is_valid: Bools) -> Ints:
    """Losses count in steps of 2^-16, and each party's is clamped below 2^12."""
    clamped = to_fixed(np.clip(losses, 0, 2**12 - 1))
    return (clamped << INDEX_BITS) + FAULT * ~is_valid
