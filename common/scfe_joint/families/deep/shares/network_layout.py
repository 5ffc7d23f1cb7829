"""A Split-NN's shape, which all three parties know.

The first layer is split: each party's inputs meet their own rows of it, and the two products are added.
That layer also feeds the outputs directly, by a linear shortcut. The last row of every matrix is its bias.
"""

from itertools import accumulate, pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from scfe_core.config.sections.study_and_policy import Layers
from scfe_core.limits import MAX_CATEGORIES, MAX_COLUMNS, MAX_WIDTH
from scfe_core.type_aliases import Bools, Floats, Ints, Record
from scfe_joint.model.shares.output_heads import Head, spans_of
from scfe_mpc.engine_interface import Owner
from scfe_mpc.pseudorandom_stream import Stream

Array = TypeVar("Array", bound=NDArray[Any])
WEIGHT_BITS = 6
"""A weight of 2^6 or more means that training has diverged."""
_COLUMNS_AT_FULL_RATE = 16


class Layout(Record):
    alice_width: int = Field(ge=0, le=MAX_WIDTH + MAX_CATEGORIES)
    bob_width: int = Field(ge=0, le=MAX_WIDTH)
    columns: int = Field(ge=1)
    """How many table columns the inputs encode."""
    hidden: Layers
    heads: tuple[Head, ...] = Field(min_length=1, max_length=2 * MAX_COLUMNS)
    label_owner: Owner

    @property
    def width(self) -> int:
        return self.alice_width + self.bob_width

    @property
    def outputs(self) -> int:
        return sum(head.size for head in self.heads)

    @property
    def spans(self) -> list[slice]:
        return spans_of(self.heads)

    @property
    def is_choice(self) -> Bools:
        """Per output."""
        return np.repeat([head.kind == "choice" for head in self.heads], [head.size for head in self.heads])

    @property
    def shapes(self) -> list[tuple[int, int]]:
        later = [(before + 1, after) for before, after in pairwise([*self.hidden, self.outputs])]
        return [(self.width + 1, self.hidden[0] + self.outputs), *later]

    @property
    def size(self) -> int:
        return sum(rows * columns for rows, columns in self.shapes)

    @property
    def classes(self) -> int:
        """Of the first head. Zero for a number."""
        return self.heads[0].size if self.heads[0].kind == "choice" else 0

    @property
    def stored_shape(self) -> tuple[int, ...]:
        return (self.size,)

    def inputs(self, owner: Owner) -> int:
        return self.alice_width if owner == "alice" else self.bob_width

    def inputs_of(self, side: Owner | None) -> slice:
        """None stands for a clear twin, which holds both sides."""
        start = self.alice_width if side == "bob" else 0
        return slice(start, self.alice_width if side == "alice" else self.width)

    def matrices(self, weights: Array) -> list[Array]:
        """Views of a flat vector of weights."""
        ends = list(accumulate(rows * columns for rows, columns in self.shapes))
        parts = zip(np.split(weights, ends[:-1]), self.shapes, strict=True)
        return [part.reshape(shape) for part, shape in parts]  # type: ignore[misc]

    def rate_scales(self) -> Floats:
        """Each weight's share of the learning rate. Zero marks a connection that does not exist.

        Hiding Bob's later inputs from a head takes masks, as in MADE (Germain et al., ICML 2015).
        Many correlated columns would make the first layer unstable at the full rate.
        """
        inputs = np.concatenate([np.zeros(self.alice_width), 1 + np.arange(self.bob_width)])
        outputs = np.repeat([head.sees for head in self.heads], [head.size for head in self.heads])
        hidden = [_spread(np.unique(outputs), units) for units in self.hidden]
        targets = [np.concatenate([hidden[0], outputs]), *hidden[1:], outputs]
        masks = [
            np.append(before, 0)[:, None] <= after
            for before, after in zip([inputs, *hidden], targets, strict=True)
        ]
        first = min(1.0, _COLUMNS_AT_FULL_RATE / self.columns) * masks[0]
        return np.concatenate([mask.reshape(-1) for mask in [first, *masks[1:]]])

    def initial_weights(self, stream: Stream) -> Floats:
        """Uniform, scaled by the inputs that are active at once. Biases and the shortcut start at zero."""
        weights = (2 * stream.uniform(self.size) - 1) * (self.rate_scales() > 0)
        matrices = self.matrices(weights)
        for matrix, active in zip(matrices, [self.columns, *self.hidden], strict=True):
            matrix *= np.sqrt(3 / active)
            matrix[-1] = 0
        matrices[0][:, self.hidden[0] :] = 0
        matrices[-1] /= 2
        return weights


def _spread(levels: Ints, units: int) -> Ints:
    """How much each hidden unit sees. Units that see little serve the most heads, so there are more."""
    return levels[(len(levels) * (np.arange(units) / units) ** 1.5).astype(np.int64)]
