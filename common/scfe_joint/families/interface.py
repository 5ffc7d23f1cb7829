"""The seam between the steps of `prepare` and a kind of model."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from scfe_core.limits import MAX_CLASSES
from scfe_core.state.files import Arrays
from scfe_core.type_aliases import Floats, Tick
from scfe_core.wire.link import Link
from scfe_joint.model.metadata import Setup
from scfe_joint.model.predictor import Examples, Generator, Scorer
from scfe_joint.model.storage.store import Model
from scfe_joint.protocol.party import Party
from scfe_mpc.engine import Engine, Owner

Parts = Mapping[Owner, Arrays]
"""What training left with each party. A party has its own alone, and a clear twin has both."""


class Family(ABC):
    diverged_score: ClassVar[float] = -math.inf
    """A held-out score below it means that training has failed."""
    room_in_log_odds: ClassVar[float]
    room_in_errors: ClassVar[float]
    """How far a robust option must pass the goal, for classes and for a number (in held-out errors). It
    covers the errors that the members share, and is all the margin that a model without members has."""
    keeps_effects: ClassVar[bool] = True
    """Whether a column's `effect` makes the model monotone in it."""
    can_fall_back: ClassVar[bool] = True
    """Whether training leaves Alice a part that predicts without Bob."""
    most_classes: ClassVar[int] = MAX_CLASSES
    is_additive: ClassVar[bool] = False
    """Whether a logit is a sum of points, one for each column."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    @abstractmethod
    def train(self, party: Party, model: Model, training: Examples, tick: Tick) -> Arrays: ...

    @abstractmethod
    def predictor(self, parts: Parts, engine: Engine, peer: Link | None) -> Scorer: ...

    @abstractmethod
    def train_generator(self, party: Party, model: Model, training: Examples, tick: Tick) -> Generator: ...

    @abstractmethod
    def alone(self, own: Arrays, training: Examples, held_out: Examples, tick: Tick) -> Floats:
        """Alice's logits for the held-out rows, without Bob."""


def own_inputs(setup: Setup, parts: Parts) -> dict[Owner, slice]:
    """Where each party's inputs lie in an encoded row. Only a clear twin's rows hold both parties'."""
    if len(parts) == 1:
        return dict.fromkeys(parts, slice(None))
    return {"alice": slice(setup.width("alice")), "bob": slice(setup.width("alice"), None)}
