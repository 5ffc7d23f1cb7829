"""The sorting network, against NumPy."""

import numpy as np

from scfe_mpc.engine_interface import ClearEngine
from scfe_mpc.ranking.sorting import Sorted


def test_any_length_is_sorted_summed_over_ties_and_put_back():
    rng = np.random.default_rng(0)
    for length in (*range(2, 20), 64, 101):
        keys, values = rng.integers(-5, 5, (2, 3, length))
        order = Sorted(ClearEngine(), np.stack([keys, values]), 4)
        assert (order.words[0] == np.sort(keys)).all()
        below, up_to = map(order.unsorted, order.running_sums(order.words[1]))
        assert (below == ((keys[:, None] < keys[..., None]) * values[:, None]).sum(axis=2)).all()
        assert (up_to == ((keys[:, None] <= keys[..., None]) * values[:, None]).sum(axis=2)).all()
