"""The steps of a query that each party takes alone, between the messages."""

from abc import abstractmethod

from scfe_core.type_aliases import Ints
from scfe_core.wire.peer_link import Link
from scfe_joint.attribution import shapley_values
from scfe_joint.goal.shares.goal_inequalities import EncodedGoal, blank_goal
from scfe_joint.jobs.query.release_and_replay import Bytes, Release
from scfe_joint.jobs.query.secure_computation import QueryInputs, Shares
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.protocol.messages import (
    Commit,
    Granted,
    NextPass,
)
from scfe_joint.search.candidates.candidates_for_a_person import SearchInput
from scfe_joint.search.candidates.changeable_columns import ChangeableColumns
from scfe_joint.search.reveal_to_peer import View, Winners
from scfe_mpc.fixed_point import zeros


class Side(QueryInputs):
    """What each party does by itself."""

    @abstractmethod
    def update_directory(self, peer: Link) -> None:
        """Before private look-ups."""

    @abstractmethod
    def look_up(self, peer: Link) -> None:
        """Leaves in the pass only those whom Bob holds."""

    @abstractmethod
    def key_hashes(self) -> Ints:
        """Of the people of this pass, where the parties share no ID."""

    @abstractmethod
    def rows(self) -> tuple[Model, list[int]]:
        """A model that holds this party's rows for the pass, and their places in it."""

    def explanation_inputs(self, model: Model, row: int) -> tuple[SearchInput, EncodedGoal]:
        return self.search_input(model, row), blank_goal(model.setup.classes)

    def attributed_output(self, model: Model) -> Ints:
        return zeros(model.setup.outcome.width)

    def agreed(self, changeable: ChangeableColumns) -> None:
        """Is told which columns may change, before the first search."""

    def explained(self, winners: Winners, view: View) -> None:
        pass

    def attributed(self, values: shapley_values.Attributions) -> None:
        pass


class AliceSide(Side):
    @abstractmethod
    def accept(self, granted: Granted) -> None: ...

    @abstractmethod
    def next_pass(self) -> NextPass: ...

    @abstractmethod
    def proofs(self) -> Bytes:
        """Of the consents of this pass."""

    @abstractmethod
    def shared_names(self) -> list[str]:
        """What both parties call the people of this pass."""

    @abstractmethod
    def store(self, shares: Shares) -> Commit: ...

    @abstractmethod
    def combine(self, release: Release) -> None:
        """Records and hands out the answers, before she gives Bob anything in return."""


class BobSide(Side):
    @abstractmethod
    def grant(self) -> Granted:
        """Raises a `RefusalError` unless his policy allows the request."""

    @abstractmethod
    def begin_pass(self, count: int) -> None:
        """Alice has the answers of the pass before. A count of zero ends the request."""

    @abstractmethod
    def find_by_consent(self, proofs: Bytes) -> None: ...

    @abstractmethod
    def find_by_id(self, ids: list[str]) -> None: ...

    @abstractmethod
    def charge(self, shares: Shares) -> Release:
        """Spends the tokens and the budgets, and stores the release, in one transaction."""
