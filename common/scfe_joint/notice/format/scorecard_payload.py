"""What the parties hold in additive shares for a scorecard's notice. The person's device finds the options.

An *action* is a set of one party's columns that change together, with a list of alternative settings. Actions
share no column, so their gains add up. The arrays go by changeable column, since that is all that the peer
knows of them.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, NonNegativeInt

from scfe_core.limits import MAX_CHANGES, MAX_K
from scfe_core.type_aliases import Ints, Record

DROPPED_BITS = 16
"""Shifted right by these, the sums of `members` and `gains` have `GAIN_BITS`, and are exact to one unit."""
GAIN_BITS, COST_BITS = 18, 12


class DeviceSearch(Record):
    """What Alice tells the person's device about the search that it is to run."""

    columns: tuple[NonNegativeInt, ...]
    """The places of the changeable columns among both parties' facts."""
    k: int = Field(ge=1, le=MAX_K)
    max_changes: int = Field(ge=1, le=MAX_CHANGES)
    margin: float = Field(ge=0)
    room: float | None
    """By which a sure option's logit clears the goal. None if the model only guesses: then none is sure."""


class ScorecardPayload(NamedTuple):
    """One party's shares, or the sum of both."""

    present: Ints
    """The outputs for the person as they are."""
    members: Ints
    """Each member's part of the person's logit."""
    actions: Ints
    """For each changeable column: zero if it cannot move, or else one more than its action's first column."""
    is_offered: Ints
    """By column and setting, like the next three."""
    values: Ints
    """As `value_words`."""
    costs: Ints
    """A setting's whole cost stands at its action's first column."""
    gains: Ints
    """Also by member: its part of what this column adds to the logit."""
    reason_exists: Ints
    reason_columns: Ints
    zero: Ints
    """These three are as in `Payload`."""

    @classmethod
    def from_sums(cls, sums: Mapping[str, Ints], outputs: int, columns: int, search: DeviceSearch) -> Self:
        """Raises ValueError unless the sums are a payload: shares of two runs add up to rubbish."""
        own, count = cls(**sums), len(search.columns)
        if (
            own.zero[0]
            or (own.present.shape, own.actions.shape) != ((outputs,), (count,))
            or not np.isin([*own.is_offered.flat, *own.reason_exists], (0, 1)).all()
            or not np.isin(own.actions, range(1 + count)).all()
            or not np.isin(own.reason_columns, range(columns)).all()
        ):
            raise ValueError("the shares do not belong together")
        return own
