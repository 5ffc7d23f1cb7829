"""The sieve and the MPyC session against a plain sort."""

import collections
import struct
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scfe_core.errors import PeerError
from scfe_joint.search.shares.pool_finalists import Sieve
from scfe_mpc.engine_interface import ClearEngine
from scfe_mpc.ranking.mpyc_relay import PARTIES, Final, MpycBytes, MpycDone, Workers
from scfe_mpc.ranking.sort_keys import FAULT, own_key
from tests.support.links import run_parties
from tests.support.shares import run_shared, split


@pytest.fixture(scope="module")
def workers():
    pools = {name: Workers().warm() for name in ("alice", "bob", "helper")}
    yield pools
    for pool in pools.values():
        pool.close()


def candidates(seed, count, valid_share, distinct_losses=5):
    rng = np.random.default_rng(seed)
    return rng.integers(0, distinct_losses, count) / 4, rng.random(count) < valid_share


def by_sorting(losses, is_valid, k):
    return [int(at) for at in np.argsort(losses, kind="stable") if is_valid[at]][:k]


def winners(rows, k):
    """The sieve leaves its finalists unsorted, with some to spare, for the ranker to choose from."""
    return [int(ticket) - 1 for ticket in rows[np.argsort(rows[:, 0])[:k], 1] if ticket]


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(
    st.integers(1, 900), st.integers(1, 12), st.sampled_from([0, 0.01, 0.5, 1]), st.sampled_from([2, 10**5])
)
def test_the_sieve_equals_a_sort(count, k, valid_share, distinct_losses):
    losses, is_valid = candidates(count, count, valid_share, distinct_losses)
    sieve = Sieve(candidates=count, k=k)
    rows = run_shared(sieve.run, own_key(losses, is_valid), np.arange(count))
    assert winners(rows, k) == by_sorting(np.minimum(losses, 4095), is_valid, k)
    assert k <= len(rows) <= k + 8
    assert (rows[rows[:, 1] == 0] == [FAULT, 0]).all()


@pytest.mark.parametrize("seed", range(4))
def test_each_signature_wins_once(seed):
    losses, is_valid = candidates(seed, 30, 0.7, 50)
    signatures = np.random.default_rng(seed).integers(0, 9, 30) << 28
    expected = {}
    for at in by_sorting(losses, is_valid, len(losses)):
        expected.setdefault(signatures[at], at)
    sieve = Sieve(candidates=30, k=10)
    assert winners(run_shared(sieve.run, own_key(losses, is_valid), signatures), 10) == list(
        expected.values()
    )


@pytest.mark.parametrize(
    ("count", "k", "valid_share", "as_in_paper"),
    [(70, 4, 0.6, False), (20, 6, 0.15, False), (1, 1, 1, False), (12, 4, 0.8, True), (8, 7, 0.4, True)],
)
def test_mpyc_equals_a_sort_and_opens_nothing_to_the_helper(workers, count, k, valid_share, as_in_paper):
    losses, is_valid = candidates(1, count, valid_share, 3)
    sieve = Sieve(candidates=count, k=k, keeps_all=True)
    rows = sieve.run(ClearEngine(), own_key(losses, is_valid), np.arange(count))
    shares = dict(zip(workers, [*split(rows), np.zeros_like(rows)], strict=True))
    final = Final(rows=len(rows), k=k, as_in_paper=as_in_paper)
    results = run_parties({n: lambda s, n=n: workers[n].rank(s, final, shares[n]) for n in workers})
    expected = by_sorting(losses, is_valid, k)
    assert results == {"alice": expected, "bob": expected, "helper": []}


def test_a_party_that_claims_another_number_ends_the_ranking(workers):
    final, shares = Final(rows=2, k=1), np.zeros((2, 2), np.int64)

    def alice(session):
        session.links["bob"].send(MpycBytes(), (2).to_bytes(2, "little") + bytes(64))
        session.links["helper"].receive(MpycDone)

    def bob(session):
        workers["bob"].rank(session, final, shares)

    with pytest.raises(PeerError, match="broke off the ranking"):
        run_parties({"alice": alice, "bob": bob, "helper": lambda s: s.links["alice"].receive(MpycDone)})


def mpyc_messages(stream):
    while stream:
        label, size = struct.unpack_from("<qI", stream)
        yield label, bytes(stream[12 : 12 + size])
        stream = stream[12 + size :]


def test_no_product_is_opened_as_a_polynomial_that_factors(workers):
    """The product of two sharings has two roots, from which any party can work out what was compared."""
    streams = collections.defaultdict(bytearray)

    def observer(receiver):
        return lambda sender, frame: streams[PARTIES.index(sender), PARTIES.index(receiver)].extend(
            frame.body
        )

    rows = np.column_stack([np.arange(10) * 1234567, 1 + np.arange(10)])
    shares = dict(zip(workers, [*split(rows), np.zeros_like(rows)], strict=True))
    final = Final(rows=10, k=3)
    run_parties(
        {n: lambda s, n=n: workers[n].rank(s, final, shares[n]) for n in workers},
        {n: observer(n) for n in workers},
    )

    greeting_bytes = {(0, 1): 18, (0, 2): 18, (1, 2): 18}
    sent = {
        link: dict(mpyc_messages(stream[greeting_bytes.get(link, 0) :])) for link, stream in streams.items()
    }
    program = "from scfe_mpc.ranking import mpyc_program as m, mpyc_worker as w; import asyncio\n"
    program += "async def f(): print(m._InMpyc(w._new_runtime(0)).integer.field.order)\nasyncio.run(f())"
    prime = int(subprocess.check_output([sys.executable, "-c", program], timeout=120).split()[-1])
    width, has_roots = (prime.bit_length() + 7) // 8, []
    for label in sent[0, 1]:
        to_next, to_last = ([sent[own, (own + step) % 3].get(label) for own in range(3)] for step in (1, 2))
        is_zero_test = all(to_next) and to_next == to_last and len(to_next[0]) == 45 * width
        for start in range(0, len(to_next[0]) if is_zero_test else 0, width):
            one, two, three = (int.from_bytes(share[start : start + width], "little") for share in to_next)
            square = (one - 2 * two + three) * pow(2, -1, prime)
            linear = two - one - 3 * square
            if secret := (one - square - linear) % prime:
                has_roots.append(pow(linear**2 - 4 * square * secret, prime // 2, prime) == 1)
    assert len(has_roots) > 5
    assert not all(has_roots)  # each is a fair coin
