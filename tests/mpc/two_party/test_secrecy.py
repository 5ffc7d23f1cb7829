"""What correct results cannot show: floods, fresh keys and OTs, and messages that look uniform."""

import hashlib
import math
from unittest.mock import patch

import numpy as np
import pytest
from scipy import stats

from scfe_core.wire.peer_link import Block
from scfe_joint.search.shares.option_order import OptionOrder
from scfe_mpc.dealer.engine_with_dealer import SharedEngine
from scfe_mpc.fixed_point import matmul, zeros
from scfe_mpc.pseudorandom_stream import Stream
from scfe_mpc.two_party.engine_without_dealer import PairEngine
from scfe_mpc.two_party.lattice import bfv
from scfe_mpc.two_party.lattice.elementwise_products import SLOT_PRIMES
from scfe_mpc.two_party.lattice.matrix_packing import plan
from scfe_mpc.two_party.lattice.noise import FLOOD_BITS, flood, small, ternary
from scfe_mpc.two_party.lattice.polynomials import DEGREE, PRIMES, REPLY_PRIMES, WORD, parts_of, ring, unpack
from scfe_mpc.two_party.oblivious_transfer.random_ot import Transfers
from tests.support.links import run_parties
from tests.support.shares import run_as_pair, run_shared

EVERY = np.arange(DEGREE)
NEVER = 1e-9
"""The keys come from the OS, so a test of uniformity may fail by chance this often."""


def both(play, observers=None):
    def side(session):
        return play(*session.links.values())

    results = run_parties({"alice": side, "bob": side}, observers)
    return results["alice"], results["bob"]


def noise(residues, primes, t):
    """How far each coefficient lies from the nearest multiple of Q / t."""
    q = math.prod(primes)
    whole = sum(
        row.astype(object) * (q // p * pow(q // p, -1, p)) for row, p in zip(residues, primes, strict=True)
    )
    return ((whole * t + q // 2) % q - q // 2).astype(float) / t


@pytest.fixture(scope="module")
def keys():
    return both(bfv.Keys)


def encrypted(keys, message, t=WORD, height=1):
    """Alice's, as Bob would hold it."""
    alice, bob = keys
    return bob._load(alice._encrypt(np.tile(message, (height, 1)), t))


def noise_before_reply(owner, ciphertext, of=0, secret=0):
    parts = parts_of(ciphertext)
    plain = bfv._decrypt(owner._secrets[secret], ring().ciphertext([parts[of], parts[-1]]))
    return noise(*ring().transform([plain], back=True), PRIMES, WORD)


def test_the_parameters_meet_the_guidelines_for_128_bits():
    assert (DEGREE, ring().context.parameters_set()) == (8192, True)
    assert math.prod(PRIMES).bit_length() <= 214
    assert 0.51 * math.prod(PRIMES) / WORD / 2 > 2**FLOOD_BITS + 2**88
    assert math.prod(SLOT_PRIMES) > 2**179.99


def test_seal_saves_residues_last_and_in_order():
    stream = Stream(bytes(32))
    parts = np.stack([bfv._uniform(stream) for _ in range(3)])
    one = ring().ciphertext(parts)
    assert np.array_equal(parts_of(ring().evaluator.add(one, one)), 2 * parts % np.array(PRIMES)[:, None])


def test_the_noise_and_the_ternary_polynomials_have_seals_distributions():
    stream = Stream(bytes(32))
    errors = np.concatenate([small(stream) for _ in range(8)])
    expected = np.diff([0, *stats.binom(42, 0.5).cdf(np.arange(11, 31)), 1]) * len(errors)
    assert stats.chisquare(np.bincount(errors.clip(-10, 10) + 10), expected).pvalue > 0.001
    counts = np.bincount(ternary(stream) + 1)
    assert len(counts) == 3 and stats.chisquare(counts).pvalue > 0.001


def test_each_message_of_a_stack_has_a_secret_and_noise_of_its_own(keys):
    stack = encrypted(keys, zeros(DEGREE), height=bfv.SECRETS)
    found = np.stack([noise_before_reply(keys[0], stack, at, at) for at in range(bfv.SECRETS)])
    assert (abs(found.std(axis=1) - 3.24) < 0.2).all() and abs(found).max() <= 21
    assert abs(np.triu(np.corrcoef(found), 1)).max() < 0.1
    for other in range(1, bfv.SECRETS):
        assert noise_before_reply(keys[0], stack, other, other - 1).std() > 2.0**130


def test_no_two_ciphertexts_have_the_same_a_or_the_same_noise(keys):
    """With the same a, the difference of two would show that of their messages."""
    first, second = (encrypted(keys, zeros(DEGREE)) for _ in range(2))
    three = first, second, keys[1]._public_keys[0]
    assert len({parts_of(own)[-1].tobytes() for own in three}) == 3
    assert abs(np.triu(np.corrcoef([noise_before_reply(keys[0], own) for own in three]), 1)).max() < 0.1


def test_a_factor_mod_a_prime_is_centred():
    t = SLOT_PRIMES[0]
    assert bfv._lift(np.array([0, 5, t - 5]), t)[:, 1:3].tolist() == [[5, prime - 5] for prime in PRIMES]


def test_a_replys_a_has_noise_that_hides_its_ternary_polynomial(keys, monkeypatch):
    """Without it, the secrets' owner could divide by the public key's a."""
    _, bob = keys
    total = encrypted(keys, EVERY)
    (one,) = ring().transform([bfv._residues(np.eye(1, DEGREE, dtype=np.int64)[0])])
    monkeypatch.setattr(bob, "_ternaries", iter([one]))
    switched, switch = [], bfv._switch
    monkeypatch.setattr(bfv, "_switch", lambda residues: switched.append(residues) or switch(residues))
    bob._reply(total, EVERY[:1], bfv._scale(zeros(1), WORD))
    (bare,) = ring().transform(parts_of(ring().evaluator.add(total, bob._public_keys[0]))[-1:], back=True)
    assert abs((switched[0][:, :DEGREE] - bare).std(axis=1) - 3.24).max() < 0.2


@pytest.mark.parametrize(("is_extreme", "bits"), [(False, 79), (True, 84)])
def test_the_longest_sum_stays_far_below_the_flood(keys, is_extreme, bits):
    """The extreme message has the largest rounding error, with one sign in every coefficient."""
    alice, bob = keys
    stream, count = Stream.public(0, "test"), bfv.MOST_TERMS // DEGREE
    if is_extreme:
        message = np.full(DEGREE, -(2**63))
        ciphertexts, factors = [encrypted(keys, message)] * count, bob.factors([message]) * count
    else:
        ciphertexts = [encrypted(keys, stream.words(DEGREE))] * count
        factors = bob.factors(stream.words(count, DEGREE))
    largest = abs(noise_before_reply(alice, bob.sum_of_products(ciphertexts, factors))).max()
    assert 2 ** (bits - 4) < largest < 2**bits <= 2 ** (FLOOD_BITS - 46)


@pytest.mark.parametrize("t", [WORD, SLOT_PRIMES[0]])
@pytest.mark.parametrize("factor", [0, 2**59])
def test_a_replys_noise_is_the_flood_whatever_the_factor(keys, t, factor):
    alice, bob = keys
    total = bob.sum_of_products([encrypted(keys, EVERY, t, 2)], bob.factors([np.full(DEGREE, factor)], t))
    replies = [bob._reply(total, EVERY, bfv._scale(zeros(2 * DEGREE), t)) for _ in range(2)]
    limit = 2**FLOOD_BITS * math.prod(REPLY_PRIMES) / math.prod(PRIMES)
    found = noise(alice._noisy(replies[0], 2, EVERY), REPLY_PRIMES, t).reshape(2, -1)
    assert all(stats.kstest(own / limit, stats.uniform(-1, 2).cdf).pvalue > NEVER for own in found)
    assert abs(np.corrcoef(found)[0, 1]) < 0.1
    first, second = (unpack(None, reply, REPLY_PRIMES)[0, :DEGREE] for reply in replies)
    assert stats.kstest((first - second) % PRIMES[0] / PRIMES[0], "uniform").pvalue > NEVER


def test_the_flood_is_uniform_in_its_low_bits_too():
    q = math.prod(PRIMES)
    rows = zip(flood(Stream(bytes(32)), 4000), PRIMES, strict=True)
    raised = (sum(row.astype(object) * (q // p * pow(q // p, -1, p)) for row, p in rows) + 2**FLOOD_BITS) % q
    assert max(raised).bit_length() == FLOOD_BITS + 1
    assert all(0.45 < (raised >> bit & 1).mean() < 0.55 for bit in range(FLOOD_BITS + 1))


def test_an_ot_gives_one_pad_only_and_none_comes_twice():
    def play(peer):
        transfers = Transfers(peer)
        return [transfers.take(count, count, 3) for count in (100, 140_000)]

    pads = []
    for sent, received in zip(*both(play), strict=True):
        assert np.array_equal(received.chosen, np.where(received.choices, sent.if_one, sent.if_zero))
        pads += [sent.if_zero, sent.if_one, sent.if_zero ^ sent.if_one, received.if_zero, received.if_one]
    assert 0.49 < received.choices.mean() < 0.51
    words = np.concatenate(pads, axis=None)
    assert np.diff(np.sort(words)).all()


def job(value):
    """Every protocol, on shares that are all `value`. Returns the frames, and each party's results."""
    frames = []

    def play(peer):
        engine, x = PairEngine(peer), np.full((64, 64), value)
        own = [engine.mask_own(owner, x) for owner in ("alice", "bob")]
        results = [
            engine.relu(x),
            engine.truncate(x),
            engine.truncate_with_sign(x)[0],
            engine.multiply(x[:8], x[:8]),
        ]
        return [
            *results,
            engine.pick(x[:8, :8] & 0, x[:8]),
            engine.product(np.multiply, *own),
            engine.product(matmul, own[0][:32], own[1][:, :32]),
        ]

    def note(sender, frame):
        if frame.holds(Block):
            frames.append((sender, frame.parse(Block), bytes(frame.body)))

    results = both(play, {"alice": note, "bob": note})
    return sorted(frames, key=lambda frame: frame[0]), results


@pytest.fixture(scope="module")
def jobs():
    return [job(0), job(0), job(-(2**60) - 1)]


def test_the_messages_and_their_sizes_depend_on_no_value(jobs):
    first, _, other = ([(sender, block) for sender, block, _ in frames] for frames, _ in jobs)
    assert first == other
    assert {block.purpose for _, block in first} == {"curve points", "masked", "ciphertext"}


def test_two_jobs_on_the_same_shares_have_nothing_in_common(jobs):
    bodies = [body[: len(body) // 8 * 8] for frames, _ in jobs[:2] for _, _, body in frames]
    words = np.frombuffer(b"".join(bodies), np.int64)
    assert np.diff(np.sort(words)).all()


def test_every_message_looks_uniform_on_shares_of_zeros(jobs):
    for _, block, body in jobs[0][0]:
        octets = np.frombuffer(body, np.uint8)
        if block.purpose == "curve points":
            points = octets.reshape(-1, 33)
            assert all(0.2 < (points[side::2, 0] == 2).mean() < 0.8 for side in (0, 1))
            octets = points[:, 1:].reshape(-1)
        if len(octets) > 2000:
            assert stats.chisquare(np.bincount(octets, minlength=256)).pvalue > NEVER, block


def test_each_partys_share_of_a_product_looks_uniform(jobs):
    for results in jobs[0][1]:
        for share in (results[0], *results[3:]):
            assert (
                stats.chisquare(np.bincount(share.reshape(-1).view(np.uint8), minlength=256)).pvalue > NEVER
            )


@pytest.mark.parametrize("run", [run_shared, run_as_pair])
@pytest.mark.parametrize("rows", [3, 12])
def test_a_notices_shares_are_fresh_even_where_all_inputs_are_known(run, rows):
    """The person gets both shares, and each party holds one, so neither may give an empty row away."""
    shares = []

    def arrange(engine, _):
        task = OptionOrder(finalists=rows, k=rows, width=30)
        own = task.run(engine, engine.constant(np.arange(rows)), zeros(rows), zeros(rows, 30), zeros(30))
        shares.extend([own] if own.any() else [])
        return own

    with patch.object(SharedEngine, "announce"):
        assert not run(arrange, zeros(1)).any()
    assert len(shares) >= 2
    for share in shares:
        assert (
            len(np.unique(share)) == share.size
            and 0.4 < np.unpackbits(share.copy().view(np.uint8)).mean() < 0.6
        )


def test_the_messages_and_the_choice_of_blocks_are_pinned(jobs):
    """Both parties work them out alone, so a change that fails here needs a new PROTOCOL_VERSION."""
    messages = [(sender, block.purpose, block.dtype, block.shape) for sender, block, _ in jobs[0][0]]
    assert hashlib.sha256(repr(messages).encode()).hexdigest()[:16] == "dbc2ca3c9ffe232a"
    plans = [plan(256, 1651, 464), plan(512, 512, 1, 3), plan(1, 464, 3302), plan(20, 32, 100)]
    assert [(own.rows.block, own.inner.block, own.columns.block) for own in plans] == [
        (32, 64, 4),
        (128, 64, 1),
        (1, 39, 207),
        (20, 16, 25),
    ]
