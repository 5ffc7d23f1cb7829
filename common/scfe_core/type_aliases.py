"""Type names used throughout."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

Role = Literal["alice", "bob", "helper", "site"]
Kind = Literal["number", "integer", "category", "date"]
Cell = int | float | str | None
"""A value as a user sees it: categories and ISO dates are text, and a missing value is None."""

Tick = Callable[[float], None]
"""Told the finished fraction of a long step. It raises when the step should stop."""


class Record(BaseModel):
    """An immutable, validated value that refuses unknown fields and non-finite numbers."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)
