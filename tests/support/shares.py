"""Runs one function on shares at all three parties, and recombines what it returns."""

import numpy as np

from scfe_core.wire.peer_link import Block
from scfe_helper.server import assist
from scfe_joint.protocol.control_messages import Finished
from scfe_mpc.dealer.correlated_randomness import AliceSupply, BobSupply, HelperSupply
from scfe_mpc.dealer.engine_with_dealer import SharedEngine
from scfe_mpc.pseudorandom_stream import Stream
from scfe_mpc.ranking.mpyc_relay import Workers
from scfe_mpc.two_party.engine_without_dealer import PairEngine
from tests.support.links import run_parties


def split(values, stream=None):
    hers = (stream or Stream.public(0, "shares")).words(*np.shape(values))
    return hers, np.asarray(values, dtype=np.int64) - hers


def run_shared(function, *values, observers=None):
    """`function(engine, *shares)` returns one share."""
    stream = Stream.public(0, "shares")
    hers, his = zip(*(split(value, stream) for value in values), strict=True)

    def alice(session):
        return function(SharedEngine(AliceSupply(session.links["helper"]), session.links["bob"]), *hers)

    def bob(session):
        return function(SharedEngine(BobSupply(session.links["helper"]), session.links["alice"]), *his)

    def helper(session):
        supply = HelperSupply(session.links["alice"], session.links["bob"])
        function(SharedEngine(supply), *(np.zeros_like(share) for share in hers))
        supply.flush()

    results = run_parties({"alice": alice, "bob": bob, "helper": helper}, observers)
    return results["alice"] + results["bob"]


def rounds_of(function, *values):
    """How many arrays Alice receives from Bob in `run_shared`."""
    received = []
    run_shared(function, *values, observers={"alice": lambda sender, frame: received.append(frame)})
    return sum(frame.holds(Block) for frame in received)


def run_as_pair(function, *values, observers=None):
    """`run_shared`, with no helper."""
    stream = Stream.public(0, "shares")
    hers, his = zip(*(split(value, stream) for value in values), strict=True)
    parties = {
        "alice": lambda session: function(PairEngine(session.links["bob"]), *hers),
        "bob": lambda session: function(PairEngine(session.links["alice"]), *his),
    }
    results = run_parties(parties, observers)
    return results["alice"] + results["bob"]


def run_with_helper(alice, bob):
    """Calls each as `function(engine, peer)`, while a helper deals for whatever tasks they announce."""

    def data_party(function, peer):
        def play(session):
            result = function(
                SharedEngine.between(session.links[peer], session.links["helper"]), session.links[peer]
            )
            session.links["helper"].send(Finished())
            return result

        return play

    parties = {"alice": data_party(alice, "bob"), "bob": data_party(bob, "alice")}
    results = run_parties(parties | {"helper": lambda session: assist(session, Workers())})
    return results["alice"], results["bob"]
