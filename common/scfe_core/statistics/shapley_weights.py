"""Shapley values as a linear map: which sets of columns to evaluate, and how to weigh their worths."""

from math import comb
from typing import NamedTuple

import numpy as np

from scfe_core.type_aliases import Bools, Floats, Ints


class Coalitions(NamedTuple):
    members: Bools
    """One row per coalition."""
    weights: Floats
    """One row per column: `weights @ worths` are the values."""


def every_coalition(columns: int) -> Coalitions:
    members = (np.arange(2**columns)[:, None] >> np.arange(columns) & 1).astype(bool)
    others = members.sum(axis=1, keepdims=True) - members
    ways = np.array([columns * comb(columns - 1, size) for size in range(columns)])
    return Coalitions(members, (np.where(members, 1, -1) / ways[others]).T)


def coalitions_along(orders: Ints) -> Coalitions:
    """Adds the columns one by one in each order, and then in each reversed (Mitchell et al., JMLR 2022).

    A row of `orders` gives each column's place. Each order makes one coalition more than there are columns.
    """
    columns = orders.shape[1]
    places = np.vstack([orders, columns - 1 - orders])[:, None, :]
    sizes = np.arange(columns + 1)[:, None]
    weights = ((places == sizes - 1).astype(np.int8) - (places == sizes)).reshape(-1, columns).T / len(places)
    return Coalitions((places < sizes).reshape(-1, columns), weights)
