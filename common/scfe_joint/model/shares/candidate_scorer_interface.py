"""Any model, for the search: each party's part of a row is weighed once, and then joined with many
parts of the other's."""

from abc import ABC, abstractmethod
from typing import ClassVar, Protocol

from scfe_core.type_aliases import Ints
from scfe_mpc.engine_interface import Owner
from scfe_mpc.fixed_point import FRACTION_BITS

MEMBERS = 5
"""The models in an ensemble. Each leaves out one fold of the training rows."""
STORED_BITS = 18
"""The fractional bits of a linear model's stored weights."""
LOGIT_BITS = FRACTION_BITS + STORED_BITS
"""Joined logits are not truncated, since most are only compared."""


class ModelShape(Protocol):
    """A model's public sizes, from which the helper deals for it."""

    @property
    def classes(self) -> int:
        """Zero for a number."""

    @property
    def stored_shape(self) -> tuple[int, ...]:
        """Of the array of shared weights."""

    def inputs(self, owner: Owner) -> int:
        """How many numbers that party makes of its part of a row."""


class PartialScores(ABC):
    """A family's is made from an engine, a shape of its `shape_type`, and a share of the weights."""

    shape_type: ClassVar[type]

    @abstractmethod
    def weigh(self, owner: Owner, inputs: Ints) -> Ints:
        """Shares, with a row for each row of `inputs`. Choosing among rows may come after this."""

    @abstractmethod
    def join(self, hers: Ints, his: Ints, first: Ints, second: Ints) -> Ints:
        """From weighed parts by (batch, part), the logits of her `first` parts with his `second` ones.

        They are by (batch, pair, member, logit), and the members' add up to the model's.
        """
