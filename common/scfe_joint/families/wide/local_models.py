"""Alice's experts: boosted trees and a small network for each member, trained on her own columns."""

from dataclasses import dataclass

import numpy as np

from scfe_core.type_aliases import Bools, Floats, Ints
from scfe_joint.families.common.boosted_trees import Trees
from scfe_joint.model.shares.softmax import inverse_softmax


@dataclass(frozen=True)
class Nets:
    """Two hidden layers and a linear shortcut. An input with an effect reaches the shortcut alone, by a
    weight of its sign. Each matrix is stacked by member, and its last row is the bias."""

    first: Floats
    second: Floats
    last: Floats
    shortcut: Floats

    def __call__(self, encoded: Floats, member: int) -> Floats:
        hidden = encoded
        for matrix in (self.first[member], self.second[member]):
            hidden = np.maximum(hidden @ matrix[:-1] + matrix[-1], 0)
        return np.asarray(
            hidden @ self.last[member, :-1] + self.last[member, -1] + encoded @ self.shortcut[member]
        )


@dataclass(frozen=True)
class Experts:
    trees: Trees
    nets: Nets
    is_free: Bools
    classes: Ints

    def logits(self, encoded: Floats, member: int) -> Floats:
        """The trees' logits, and then the network's."""
        scores = self.trees(encoded, member), self.nets(encoded, member)
        return np.hstack([_as_top_logits(own, int(self.classes)) for own in scores])

    def free_logits(self, encoded: Floats, member: int) -> Floats:
        """The network's, blind to the inputs that have an effect."""
        return _as_top_logits(self.nets(encoded * self.is_free, member), int(self.classes))


def _as_top_logits(scores: Floats, classes: int) -> Floats:
    """The experts are trained through the true exponential, and the top works with a stand-in for it."""
    if classes == 2:
        return np.diff(inverse_softmax(np.hstack([np.zeros_like(scores), scores])))
    if classes:
        logits = inverse_softmax(scores)
        return np.asarray(logits - logits.mean(axis=1, keepdims=True))
    return scores
