"""Alice or Bob in the middle of a job: the link to the peer, and the engine that computes on shares."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property

from scfe_core.config.node_configs import DataPartyConfig
from scfe_core.state.folder import StateFolder
from scfe_core.type_aliases import Ints, Tick
from scfe_core.wire.job_connections import Session
from scfe_core.wire.peer_link import Link
from scfe_mpc.engine_interface import Engine, Owner
from scfe_mpc.ranking.mpyc_relay import Final, Workers
from scfe_mpc.ranking.oblivious_top_k import OnShares, smallest
from scfe_mpc.ranking.sort_keys import KEY_BITS

PLAIN_WARNING = "plain mode: activations and gradients cross in the clear, and expose both parties' data"

Reporter = Callable[[str], AbstractContextManager[Tick]]
"""Shows the progress of the step with this name."""


def silently(step: str) -> AbstractContextManager[Tick]:
    return nullcontext(lambda _: None)


@dataclass
class Party:
    side: Owner
    config: DataPartyConfig
    state: StateFolder
    session: Session
    engine: Engine
    workers: Workers | None
    """MPyC's, if there is a helper to be its third party."""
    reporter: Reporter = silently

    @cached_property
    def peer(self) -> Link:
        return self.session.links["bob" if self.side == "alice" else "alice"]

    def open_winners(self, finalists: Ints, k: int, *, as_in_paper: bool = False) -> list[int]:
        """Tells both parties the indices of the best `k` finalists that have a ticket, best first.

        A finalist is a row of shares: a key, and a ticket that is its index plus one, or zero. They may be in
        any order. `as_in_paper` asks MPyC for the paper's Protocol 1.
        """
        if self.workers is None:
            return open_winners_without_mpyc(self.engine, finalists, k)
        final = Final(rows=len(finalists), k=k, as_in_paper=as_in_paper)
        self.engine.announce(final)
        return self.workers.rank(self.session, final, finalists)

    @contextmanager
    def step(self, name: str) -> Iterator[Tick]:
        """Its tick also stops the step when a peer is lost."""
        with self.reporter(name) as report:

            def tick(fraction: float) -> None:
                self.session.check()
                report(fraction)

            yield tick


def open_winners_without_mpyc(engine: Engine, finalists: Ints, k: int) -> list[int]:
    tickets = smallest(OnShares(engine, KEY_BITS), finalists, k)[:, 1]
    return [int(ticket) - 1 for ticket in engine.open(tickets, "winners") if ticket]
