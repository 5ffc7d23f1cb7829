import numpy as np
import pytest

from scfe_core.errors import PeerError
from scfe_core.wire.frames import MAX_BODY_BYTES
from scfe_core.wire.socket_channel import MAX_INBOX_BYTES
from tests.support.links import run_parties

FULL = MAX_BODY_BYTES // 8
SHAPES = [(), (0,), (3, 0), (1,), (7, 5), (FULL - 1,), (FULL,), (FULL + 1,), (4, FULL), (5, FULL)]


def words(shape, seed=0):
    return np.random.default_rng(seed).integers(0, 2**64, shape, dtype=np.uint64)


def carry(array, purpose="x", dtype=None, shape=None):
    expected = (purpose, dtype or array.dtype.type, array.shape if shape is None else shape)
    return run_parties(
        {
            "alice": lambda session: session.links["bob"].send_array("x", array),
            "bob": lambda session: session.links["alice"].receive_array(*expected),
        }
    )["bob"]


@pytest.mark.parametrize("shape", SHAPES)
def test_an_array_of_any_size_arrives_whole_and_writable(shape):
    array = words(shape)
    received = carry(array)
    assert np.array_equal(received, array)
    assert received.flags.writeable


@pytest.mark.parametrize("shape", [*SHAPES, (MAX_INBOX_BYTES // 8 + 3 * FULL + 1,)])
def test_both_sides_swap_at_once_even_past_the_inbox_cap(shape):
    hers, his = words(shape, 1), words(shape, 2)
    received = run_parties(
        {
            "alice": lambda session: session.links["bob"].swap_array("x", hers),
            "bob": lambda session: session.links["alice"].swap_array("x", his),
        }
    )
    assert np.array_equal(received["alice"], his)
    assert np.array_equal(received["bob"], hers)


@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, np.int64, np.float32, np.float64])
def test_views_of_any_type_keep_their_values(dtype):
    array = (np.arange(60).reshape(6, 10) % 7).astype(dtype)
    for view in (array.T, array[::2, ::-1], np.broadcast_to(array[0], (3, 10)), array[1, 1]):
        assert np.array_equal(carry(view), view)


@pytest.mark.parametrize("expected", [{"purpose": "y"}, {"dtype": np.int64}, {"shape": (3, 2)}])
def test_another_array_than_the_one_due_is_refused(expected):
    with pytest.raises(PeerError, match="alice sent another array"):
        carry(words((2, 3)), **expected)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_numbers_that_are_not_finite_are_refused(value):
    with pytest.raises(PeerError, match="not finite"):
        carry(np.array([1.0, value]))
