"""The steps of `prepare`, and the record that each stores beside its arrays."""

import math
from typing import Literal, get_args

from scfe_core.tables.column_encoding import Schema
from scfe_core.type_aliases import Record
from scfe_joint.model.outcome_encoding import Outcome
from scfe_joint.model.public_setup import Setup

Step = Literal["align", "train", "synthesise", "generate", "score"]
STEPS: tuple[Step, ...] = get_args(Step)


class Manifest(Record):
    created: str
    inputs: str
    """A keyed digest of this party's data and of the study. The same inputs resume the same model."""


class WholeTable(Record):
    """What shows in the columns that advice may change. Like the schema's relations, it is found in the
    party's whole table, and not among the people whom the peer chose. Columns are by position."""

    one_to_one: tuple[str, ...] = ()
    """The texts of the pairings in which each column determines the other."""
    near_copies: tuple[tuple[int, int], ...] = ()
    protected: tuple[int, ...] = ()


class Aligned(Record):
    setup: Setup
    own: Schema
    whole_table: WholeTable = WholeTable()
    outcome: Outcome | None = None
    """Alice's."""


class Trained(Record):
    """What Alice knows of the model's quality. Bob's record is empty."""

    score: float | None = None
    """Held-out R² or accuracy. Like `auc`, it is opened only where Bob allows validation."""
    auc: float | None = None
    baseline: float | None = None
    """The held-out share of the commonest class."""
    alone: float | None = None
    """Her held-out AUC or R² without Bob."""
    beats_guess: bool | None = None
    beats_alone: bool | None = None
    """None where it was not decided, as when all held-out people have the same outcome."""
    warnings: tuple[str, ...] = ()

    @property
    def error(self) -> float:
        """For a number: the typical held-out error, in the outcome's standard deviations. Without an opened
        score it is that of Alice's own model, which is seldom smaller."""
        r2 = (self.alone or 0) if self.score is None else self.score
        return math.sqrt(min(max(1 - r2, 0), 1))


class Generated(Record):
    scores: tuple[float | None, ...]
    """Held-out R² or accuracy, for each of Bob's columns whose score was opened to this party."""


class Done(Record):
    """Of a step that leaves only arrays."""
