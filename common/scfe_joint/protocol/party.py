"""Alice or Bob in the middle of a job: the links, the engine and the ranker."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property

from scfe_core.config.parties import DataPartyConfig
from scfe_core.state.folder import StateFolder
from scfe_core.type_aliases import Ints, Tick
from scfe_core.wire.link import Link
from scfe_core.wire.session import Session
from scfe_joint.protocol.rankers import Ranker
from scfe_mpc.engine import Engine, Owner

PLAIN_WARNING = "plain mode: activations and gradients cross in the clear, and expose both parties' data"

Reporter = Callable[[str], AbstractContextManager[Tick]]
"""Shows the progress of the step with this name."""


def silently(step: str) -> AbstractContextManager[Tick]:
    return nullcontext(lambda _: None)


@dataclass(frozen=True)
class Party:
    side: Owner
    config: DataPartyConfig
    state: StateFolder
    session: Session
    engine: Engine
    ranker: Ranker
    reporter: Reporter = silently

    @cached_property
    def peer(self) -> Link:
        return self.session.links["bob" if self.side == "alice" else "alice"]

    def open_winners(self, finalists: Ints, k: int, *, as_in_paper: bool = False) -> list[int]:
        return self.ranker.open_winners(finalists, k, as_in_paper=as_in_paper)

    @contextmanager
    def step(self, name: str) -> Iterator[Tick]:
        """Its tick also stops the step when a peer is lost."""
        with self.reporter(name) as report:

            def tick(fraction: float) -> None:
                self.session.check()
                report(fraction)

            yield tick
