"""What a kind of model must provide, for `prepare` and for queries."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from scfe_core.limits import MAX_CLASSES
from scfe_core.state.atomic_files import Arrays
from scfe_core.type_aliases import Floats, Tick
from scfe_core.wire.peer_link import Link
from scfe_joint.model.predictor_interfaces import Examples, Generator, Scorer
from scfe_joint.model.public_setup import Setup
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.model.storage.training_step_types import Trained
from scfe_joint.protocol.job_context import Party
from scfe_mpc.engine_interface import Engine, Owner

Parts = Mapping[Owner, Arrays]
"""What training left with each party. A party has its own alone, and a clear twin has both."""


class Family(ABC):
    room_in_log_odds: ClassVar[float]
    room_in_errors: ClassVar[float]
    """How far a robust option must pass the goal, for classes and for a number (in held-out errors). It
    covers the errors that the members share, and is all the margin that a model without members has."""
    keeps_effects: ClassVar[bool] = True
    """Whether a column's `effect` makes the model monotone in it."""
    can_fall_back: ClassVar[bool] = True
    """Whether training leaves Alice a part that predicts without Bob."""
    has_experts: ClassVar[bool] = False
    """Whether Alice's features include flexible models that she has trained on her outcome."""
    most_classes: ClassVar[int] = MAX_CLASSES
    is_additive: ClassVar[bool] = False
    """Whether a logit is a sum of points, one for each column."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    @abstractmethod
    def train(self, party: Party, model: Model, training: Examples, tick: Tick) -> Arrays:
        """Returns what this party stores: its share of the `weights`, and whatever it learnt alone."""

    @abstractmethod
    def predictor(self, parts: Parts, engine: Engine, peer: Link | None) -> Scorer: ...

    @abstractmethod
    def train_generator(self, party: Party, model: Model, training: Examples, tick: Tick) -> Generator: ...

    @abstractmethod
    def alone(self, own: Arrays, training: Examples, held_out: Examples, tick: Tick) -> Floats:
        """Alice's logits for the held-out rows, without Bob."""

    def nearest_landmark(self, bobs: Arrays, encoded: Floats) -> Floats | None:
        """For the audit: how near each of Bob's rows is to any landmark that his part stores."""
        return None

    def robust_margin(self, trained: Trained) -> float:
        """In logits, how far a robust option must pass the goal."""
        return self.room_in_log_odds if self.setup.classes else self.room_in_errors * trained.error
