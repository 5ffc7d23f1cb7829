"""Each operation of both engines against Python's own integers, and against the clear twin."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from scfe_mpc.dealer.bit_slicing import from_plane, to_planes
from scfe_mpc.engine_interface import BOTH, ClearEngine, Masked
from scfe_mpc.fixed_point import matmul
from scfe_mpc.pseudorandom_stream import Stream
from scfe_mpc.two_party.lattice.bfv import MESSAGE_BYTES
from scfe_mpc.two_party.lattice.matrix_packing import Cut, Packing
from tests.support.shares import rounds_of, run_as_pair, run_shared

quick = settings(max_examples=4, derandomize=True, deadline=None, database=None, phases=[Phase.generate])


def numbers(bits):
    """Values in [-2^bits, 2^bits), always with the extremes."""
    low, high = -(2**bits), 2**bits - 1
    edges = [low, low + 1, -1, 0, 1, high - 1, high]
    return st.lists(st.integers(low, high), max_size=150).map(lambda drawn: np.array(drawn + edges, np.int64))


def wrap(number):
    return (number + 2**63) % 2**64 - 2**63


@pytest.fixture(scope="module", params=[run_shared, run_as_pair], ids=["helper", "pair"])
def run(request):
    return request.param


def check(run, function, expected, *values):
    assert run(function, *values).tolist() == expected
    assert function(ClearEngine(), *values).tolist() == expected


def check_against_twin(run, function, *values):
    check(run, function, function(ClearEngine(), *values).tolist(), *values)


def words(*shapes):
    stream = Stream.public(0, "test")
    return [stream.words(*shape) for shape in shapes]


def own(engine, owner, share):
    return engine.mask_own(owner, engine.open(share, "test", (owner,)))


@quick
@given(x=numbers(63))
def test_sums_and_products_wrap_like_the_ring(run, x):
    y = x[::-1].copy()
    pairs = list(zip(x.tolist(), y.tolist(), strict=True))
    check(run, lambda e, a, b: a + b + e.constant(5), [wrap(a + b + 5) for a, b in pairs], x, y)
    check(run, lambda e, a, b: e.multiply(a, b), [wrap(a * b) for a, b in pairs], x, y)


@quick
@given(rows=st.integers(1, 9), inner=st.integers(1, 9), columns=st.integers(1, 9))
def test_matrix_product(run, rows, inner, columns):
    stream = Stream.public(rows, "test")
    left, right = stream.words(rows, inner), stream.words(inner, columns)
    expected = wrap(left.astype(object) @ right.astype(object)).tolist()
    check(run, lambda e, a, b: e.matmul(a, b), expected, left, right)


@quick
@given(x=numbers(61))
def test_truncation_is_exact(run, x):
    shifts = [1, 2, 4, 7, 16, 18, 33, 45, 48]
    expected = [[(a + 2 ** (bits - 1)) >> bits for a in x.tolist()] for bits in shifts]
    check(run, lambda e, a: np.stack([e.truncate(a, bits) for bits in shifts]), expected, x)


@pytest.mark.parametrize("bits", [16, 32])
@quick
@given(x=numbers(61))
def test_truncation_with_sign(run, bits, x):
    half = 2 ** (bits - 1)
    x = np.append(x, [-half - 1, -half, half - 1, half])

    def both(engine, share):
        truncated, sign = engine.truncate_with_sign(share, bits)
        return np.stack([truncated, sign.share])

    rounded = [(a + half) >> bits for a in x.tolist()]
    check(run, both, [rounded, [int(a >= 0) for a in rounded]], x)


@pytest.mark.parametrize("bits", [16, 32])
@quick
@given(x=numbers(60))
def test_truncation_into_shared_bounds(run, bits, x):
    low, high = np.sort([np.roll(x, 1) >> bits, np.roll(x, 2) >> bits], axis=0)
    expected = np.clip([(a + 2 ** (bits - 1)) >> bits for a in x.tolist()], low, high).tolist()
    check(run, lambda e, a, *bounds: e.truncate_into(a, bits, *bounds), expected, x, low, high)


@pytest.mark.parametrize(
    "shapes",
    [
        [(), (3,)],
        [(4, 1, 3), (5, 1)],
        [(2, 3, 4), (3, 1)],
        [(0, 3), (3,)],
        [(9000,), (9000,)],
        [(1, 2), (7000, 2)],
    ],
)
def test_products_broadcast(run, shapes):
    left, right = words(*shapes)
    check(run, lambda e, a, b: e.multiply(np.asarray(a), b), (left * right).tolist(), left, right)


@pytest.mark.parametrize("shape", [(70, 50, 60), (2, 5000, 3), (9000, 1, 2), (3, 0, 2), (0, 3, 2)])
def test_large_and_empty_matrix_products(run, shape):
    left, right = words(shape[:2], shape[1:])
    check(run, lambda e, a, b: e.matmul(a, b), (left @ right).tolist(), left, right)


@pytest.mark.parametrize("value", [None, -(2**63), 2**63 - 1, 2**21 + 2**43, 2**21 - 1])
def test_a_product_through_floats_is_exact(value):
    shapes = (48, 2100), (2100, 49)
    left, right = words(*shapes) if value is None else (np.full(shape, value) for shape in shapes)
    assert np.array_equal(matmul(left, right), left @ right)


@pytest.mark.parametrize(
    ("owners", "value"),
    [
        (BOTH, None),
        (BOTH[::-1], None),
        (("bob", "bob"), None),
        (BOTH, 0),
        (BOTH, -(2**63)),
        (BOTH, 2**63 - 1),
    ],
)
def test_products_of_values_that_one_party_holds(run, owners, value):
    def products(engine, *shares):
        left, right = (own(engine, owner, share) for owner, share in zip(owners, shares, strict=True))
        pairs = [
            (np.multiply, left, right),
            (np.multiply, left[0], right[1]),
            (matmul, left.view(np.transpose), right),
        ]
        return np.concatenate([engine.product(*pair) for pair in pairs], axis=None)

    shape = (3000, 3)
    check_against_twin(
        run, products, *(words(shape, shape) if value is None else [np.full(shape, value)] * 2)
    )


def test_own_and_shared_values_side_by_side(run):
    def products(engine, hers, his, shared, weights):
        design = Masked.side_by_side(
            own(engine, "alice", hers), own(engine, "bob", his), *engine.mask(shared)
        )
        turned = design.view(np.transpose)
        pairs = [(turned, design), (turned[1:4], design[:, 2:]), (design[::2], *engine.mask(weights))]
        return np.concatenate([engine.product(matmul, *pair) for pair in pairs], axis=None)

    check_against_twin(run, products, *words((30, 2), (30, 3), (30, 4), (9, 2)))


def test_the_gram_matrix_of_a_design(run):
    def gram(engine, hers, his, shared):
        parts = own(engine, "alice", hers), own(engine, "bob", his), *engine.mask(shared)
        return engine.upper_gram(Masked.side_by_side(*parts))

    parts = words((30, 2), (30, 3), (30, 4))
    design = np.hstack(parts)
    check(run, gram, (design.T @ design)[np.triu_indices(9)].tolist(), *parts)


def test_keeping_and_picking_by_zeros_and_ones(run):
    coins, rows = words((6, 7), (7, 5))
    where = np.tri(6, 7, -1, dtype=bool)
    bits = (coins & 1) * where

    def each(engine, bits, rows):
        kept = [
            engine.keep(bits[:, :, None], rows),
            engine.keep(bits, rows[:, 0]),
            engine.keep(bits, rows[0, :1]),
        ]
        picked = [
            engine.pick(bits, rows),
            engine.pick(bits, rows, where),
            engine.pick(bits[:1], rows, where[:1]),
        ]
        return np.concatenate([*kept, *picked, engine.pick(bits, rows[:, :0])], axis=None)

    kept = [bits[:, :, None] * rows, bits * rows[:, 0], bits * rows[0, 0]]
    expected = np.concatenate([*kept, bits @ rows, bits @ rows, bits[:1] @ rows], axis=None)
    check(run, each, expected.tolist(), bits, rows)


def test_a_masked_matrix_serves_many_products(run):
    def iterate(engine, matrices, vector):
        (masked,) = engine.mask(matrices)
        for step in range(12):
            vector = engine.product(
                matmul, masked[step % 2].view(np.transpose if step > 8 else np.asarray), *engine.mask(vector)
            )
        return vector

    check_against_twin(run, iterate, *words((2, 100, 100), (100, 1)))


def test_a_kept_matrix_is_not_mistaken_for_its_entries_in_another_order(run):
    def products(engine, matrix, vectors):
        (masked,) = engine.mask(matrix)
        views = [masked] * 8 + [masked[[0, 2, 1, *range(3, 100)]], masked]
        return np.hstack([engine.product(matmul, view, *engine.mask(vectors)) for view in views])

    check_against_twin(run, products, *words((100, 50), (50, 1)))


def test_operations_on_nothing(run):
    check(
        run, lambda e, a: e.relu(e.truncate(a)) + e.truncate_into(a, 16, a, a), [], np.zeros((0, 2), np.int64)
    )


@quick
@given(data=st.data())
def test_comparison(run, data):
    widths = [1, 4, 5, 17, 48, 63]
    values = [data.draw(numbers(bits)) for bits in widths]

    def compare(engine, *shares):
        return np.concatenate(
            [engine.at_least_zero(*pair).share for pair in zip(shares, widths, strict=True)]
        )

    check(run, compare, [int(a >= 0) for x in values for a in x.tolist()], *values)


@pytest.mark.parametrize("count", [10, 600, 20_000], ids=["short", "middling", "long"])
def test_every_shape_of_the_borrow_tree_is_exact(count):
    """Its fan-ins follow the width and the length. Values near zero make the longest runs of borrows."""
    x, shifts = words((count,), (count,))
    x = x >> 2 >> (shifts & 63)

    def each(engine, x, *narrowed):
        signs = [engine.at_least_zero(own, bits).share for bits, own in enumerate(narrowed, 1)]
        both = [engine.truncate_with_sign(x, bits) for bits in (16, 32)]
        return np.stack([*signs, *(own for own, _ in both), *(sign.share for _, sign in both)])

    check_against_twin(run_shared, each, x, *(x << 63 - bits >> 63 - bits for bits in range(1, 64)))


@pytest.mark.parametrize(("count", "bits", "rounds"), [(50, 7, 2), (50, 63, 3), (20_000, 63, 4)])
def test_a_comparison_takes_few_rounds(count, bits, rounds):
    assert rounds_of(lambda e, a: e.at_least_zero(a, bits).share, np.zeros(count, np.int64)) == rounds


def test_steps_that_run_together_take_the_rounds_of_the_longest(run):
    def longest(engine, x):
        return engine.relu(engine.truncate(x))

    def all_steps(engine, x):
        def nested():
            return sum(engine.together(lambda: engine.multiply(x, x), lambda: engine.truncate(x, 3)))

        steps = nested, lambda: longest(engine, x), lambda: x, lambda: engine.multiply(x[:2, None], x).sum(0)
        return np.stack(engine.together(*steps))

    x = words((9,))[0] >> 3
    check_against_twin(run, all_steps, x)
    assert rounds_of(all_steps, x) == rounds_of(longest, x)


def test_an_array_larger_than_one_frame():
    x = Stream.public(0, "test").words(600_000) >> 3
    assert np.array_equal(run_shared(lambda e, a: e.relu(a), x), np.maximum(x, 0))


def test_the_pair_takes_long_arrays_in_parts(monkeypatch):
    monkeypatch.setattr("scfe_mpc.two_party.oblivious_transfer.millionaires_comparison._DIGITS_AT_ONCE", 1000)
    monkeypatch.setattr("scfe_mpc.two_party.oblivious_transfer.gilboa_multiplication._WORDS_AT_ONCE", 100)
    monkeypatch.setattr("scfe_mpc.two_party.lattice.elementwise_products._AT_ONCE", 2000)
    monkeypatch.setattr("scfe_mpc.two_party.matrix_products.MOST_MESSAGES", 1)

    def each(engine, x):
        (square,) = engine.mask(x[:169].reshape(13, 13))
        products = [engine.product(matmul, square, square) for _ in range(4)]
        return np.concatenate([engine.relu(x[:250]), engine.multiply(x, x), *products], axis=None)

    check_against_twin(run_as_pair, each, *words((2500,)))


def test_the_pair_halves_a_single_term_and_fills_several_stacks(monkeypatch):
    monkeypatch.setattr("scfe_mpc.two_party.matrix_products._WORTH_HALVING", 0)
    monkeypatch.setattr(
        "scfe_mpc.two_party.matrix_products.plan", lambda r, i, c, _: Packing(Cut(r, 2), Cut(i, 4), Cut(c, 9))
    )
    encrypting = set()

    def products(engine, hers, his):
        return engine.product(matmul, own(engine, "alice", hers), own(engine, "bob", his))

    def note(sender, frame):
        if len(frame.body) == 2 * MESSAGE_BYTES:  # what is left of ten blocks after a full stack
            encrypting.add(sender)

    left, right = words((19, 13), (13, 19))
    assert np.array_equal(
        run_as_pair(products, left, right, observers=dict.fromkeys(BOTH, note)), left @ right
    )
    assert encrypting == set(BOTH)


def test_a_value_opens_only_to_the_party_named(run):
    x = np.array([3, -4])
    assert run(lambda e, a: e.open(a, "test", ("bob",)), x).tolist() == [3, -4]
    assert run(lambda e, a: e.open(a, "test"), x).tolist() == [6, -8]


@quick
@given(numbers(63), st.integers(0, 63))
def test_a_plane_holds_one_bit_of_every_value(x, bit):
    assert from_plane(to_planes(x)[bit], x.shape).tolist() == [(a >> bit) & 1 for a in x.tolist()]


def test_the_stream_is_aes_256_in_counter_mode_however_it_is_cut():
    first_block = "dc95c078a2408989ad48a21492842087"  # AES-256 of zeros under a key of zeros
    assert Stream(bytes(32)).words(2).tobytes().hex() == first_block
    pieces = Stream(bytes(32))
    joined = np.concatenate([pieces.words(count) for count in (1, 40_000, 0, 3)])
    assert np.array_equal(joined, Stream(bytes(32)).words(40_004))
