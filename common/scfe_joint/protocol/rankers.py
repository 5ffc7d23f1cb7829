"""The last step of an explanation's ranking: in MPyC with a helper, and on shares without one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from scfe_core.type_aliases import Ints
from scfe_core.wire.session import Session
from scfe_mpc.engine import Engine
from scfe_mpc.ranking.relay import Final, Workers
from scfe_mpc.ranking.selection import OnShares, smallest
from scfe_mpc.ranking.sort_keys import KEY_BITS


class Ranker(ABC):
    """For one job. A finalist is a row of shares: a key, and a ticket that is its index plus one, or zero."""

    @abstractmethod
    def open_winners(self, finalists: Ints, k: int, *, as_in_paper: bool = False) -> list[int]:
        """Tells both parties the indices of the best `k` that have a ticket, best first.

        The `finalists` are in any order. `as_in_paper` asks MPyC for the paper's Protocol 1.
        """


@dataclass(frozen=True)
class MpycRanker(Ranker):
    engine: Engine
    session: Session
    workers: Workers

    def open_winners(self, finalists: Ints, k: int, *, as_in_paper: bool = False) -> list[int]:
        final = Final(rows=len(finalists), k=k, as_in_paper=as_in_paper)
        self.engine.announce(final)
        return self.workers.rank(self.session, final, finalists)


@dataclass(frozen=True)
class PairRanker(Ranker):
    """MPyC needs three parties, so two make the same selection on their own shares."""

    engine: Engine

    def open_winners(self, finalists: Ints, k: int, *, as_in_paper: bool = False) -> list[int]:
        tickets = smallest(OnShares(self.engine, KEY_BITS), finalists, k)[:, 1]
        return [int(ticket) - 1 for ticket in self.engine.open(tickets, "winners") if ticket]
