"""What a model or a generator predicts, and where each prediction lies among its outputs."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Literal

from pydantic import Field

from scfe_core.limits import MAX_CATEGORIES, MAX_WIDTH
from scfe_core.type_aliases import Record


class Head(Record):
    """One thing to predict: a value, or a choice among `size` classes."""

    kind: Literal["value", "choice"]
    size: int = Field(1, ge=1, le=MAX_CATEGORIES + 2)
    sees: int = Field(ge=0, le=MAX_WIDTH)
    """It depends on all of Alice's inputs, and on this many of Bob's first ones."""
    has_gaps: bool = False
    """Whether some training rows lack this value."""


def spans_of(heads: Sequence[Head]) -> list[slice]:
    """Each head's outputs."""
    return [slice(*ends) for ends in pairwise([0, *accumulate(head.size for head in heads)])]
