import numpy as np
import pytest

from scfe_helper.server import assist
from scfe_joint.protocol.control_messages import Finished
from scfe_joint.protocol.job_context import Party
from scfe_mpc.dealer.engine_with_dealer import SharedEngine
from scfe_mpc.ranking.mpyc_relay import Workers
from scfe_mpc.ranking.sort_keys import FAULT
from scfe_mpc.two_party.engine_without_dealer import PairEngine
from tests.support.links import run_parties
from tests.support.shares import split

PEERS = {"alice": "bob", "bob": "alice"}


@pytest.fixture(scope="module")
def in_mpyc():
    with Workers() as hers, Workers() as his, Workers() as helpers:

        def run(use, values):
            def play(session, side, workers, share):
                engine = SharedEngine.between(session.links[PEERS[side]], session.links["helper"])
                result = use(Party(side, None, None, session, engine, workers), share)
                session.links["helper"].send(Finished())
                return result

            first, second = split(values)
            results = run_parties(
                {
                    "alice": lambda session: play(session, "alice", hers, first),
                    "bob": lambda session: play(session, "bob", his, second),
                    "helper": lambda session: assist(session, helpers),
                },
                timeout=60,
            )
            return results["alice"], results["bob"]

        yield run


@pytest.fixture
def as_pair():
    def run(use, values):
        shares = dict(zip(PEERS, split(values), strict=True))
        results = run_parties(
            {
                n: lambda s, n=n: use(Party(n, None, None, s, PairEngine(s.links[PEERS[n]]), None), shares[n])
                for n in PEERS
            }
        )
        return results["alice"], results["bob"]

    return run


@pytest.mark.parametrize("backend", ["in_mpyc", "as_pair"])
@pytest.mark.parametrize(("k", "expected"), [(2, [7, 0]), (4, [7, 0, 3])])
def test_the_best_with_a_ticket_are_chosen_from_unsorted_finalists(request, backend, k, expected):
    finalists = np.array([[30, 4], [FAULT, 0], [20, 1], [10, 8]])
    run = request.getfixturevalue(backend)
    assert run(lambda party, rows: party.open_winners(rows, k), finalists) == (expected, expected)
