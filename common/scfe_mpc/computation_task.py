"""A computation on shares, described by its shapes alone."""

from abc import abstractmethod

from scfe_core.wire.frames import Message
from scfe_mpc.engine_interface import Engine


class Task(Message):
    """Alice and Bob call a task's `run` with their shares, which announces the task to the helper."""

    @abstractmethod
    def deal(self, engine: Engine) -> None:
        """The helper's part: the same computation, on zeros."""
