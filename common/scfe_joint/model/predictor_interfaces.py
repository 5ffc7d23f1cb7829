"""What the steps need of a trained model, and of a generator, whichever kind they are.

Both parties call each method at the same time, each with its own columns of the same rows.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from scfe_core.type_aliases import Bools, Floats, Ints, Tick
from scfe_joint.model.shares.candidate_scorer_interface import ModelShape
from scfe_joint.model.shares.logits_to_outputs import InverseLink
from scfe_joint.model.shares.softmax import inverse_softmax
from scfe_mpc.engine_interface import Engine, Owner


@dataclass(frozen=True)
class Examples:
    """One party's columns of some rows. They are encoded a batch at a time, since one-hot rows are large."""

    values: Floats
    encode: Callable[[Floats], Floats]
    labels: Callable[[Ints], Floats] | None = None
    """At their owner: a column per output, one-hot for a choice, and NaN for a missing value."""
    has_outcome: Bools | None = None
    """Alice's secret, when she trains the model. Bob enters every row, and those without an outcome get a
    weight of zero on shares."""

    def __len__(self) -> int:
        return len(self.values)

    def with_outcome(self) -> "Examples":
        """The rows that Alice can learn from by herself."""
        if self.has_outcome is None or (labels := self.labels) is None:
            return self
        rows = np.flatnonzero(self.has_outcome)
        return Examples(self.values[rows], self.encode, lambda at: labels(rows[at]))

    def encoded_chunks(self, rows: int, tick: Tick) -> Iterator[Floats]:
        for start in range(0, len(self), rows):
            tick(start / len(self))
            yield self.encode(self.values[start : start + rows])


class Scorer(ABC):
    """A model of the outcome, with what the search needs to score many combinations of few changes."""

    shape: ModelShape
    uses_bob = True
    """False for Alice's own model, with which she runs the search alone and in the clear."""

    @abstractmethod
    def predict(self, examples: Examples, tick: Tick = lambda _: None) -> Ints:
        """Fixed-point shares of the outputs. For classes these are probabilities, scaled to one or less."""

    @property
    @abstractmethod
    def shared_weights(self) -> Ints: ...

    @abstractmethod
    def inputs(self, side: Owner, encoded: Floats) -> Ints:
        """What that party makes of its own columns, alone."""

    def outputs_of(self, engine: Engine, logits: Ints) -> Ints:
        return InverseLink(rows=len(logits), classes=self.shape.classes).run(engine, logits)

    def lead_for(self, log_odds: float) -> float:
        """The lead of one class's logit over another's that gives these odds."""
        return float(np.diff(inverse_softmax(np.array([0, log_odds])))[0])


class Generator(ABC):
    """Predicts each of Bob's columns from Alice's, her outcome, and his earlier ones."""

    @abstractmethod
    def each_column(self, examples: Examples, tick: Tick) -> Iterator[Ints]:
        """Its outputs by column. Bob may write a column into `examples` before he asks for the next."""

    def predict(self, examples: Examples, tick: Tick) -> Ints:
        """All the columns' outputs, side by side."""
        return np.hstack(list(self.each_column(examples, tick)))
