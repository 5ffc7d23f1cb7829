import numpy as np
import pytest

from scfe_core.errors import InputError
from scfe_core.limits import MAX_CATEGORIES, MAX_WIDTH
from scfe_core.tables.column_encoding import INPUT_BOUND, POOLED_LABEL, Schema
from scfe_core.tables.table import Field, Table


def categories(counts, columns=1):
    codes = np.repeat(np.arange(len(counts), dtype=float), list(counts.values()))
    fields = tuple(Field(name=f"c{at}", kind="category", labels=tuple(counts)) for at in range(columns))
    return Table((), fields, np.tile(codes[:, None], columns))


def numbers(values):
    return Table((), (Field(name="x", kind="number", decimals=3),), np.array(values, dtype=float)[:, None])


def test_rare_and_unseen_labels_share_one_input_and_leave_no_trace():
    schema = Schema.fit(categories({"a": 9, "rare": 4, "z": 5}))
    assert schema.columns[0].field.labels == ("a", "z", POOLED_LABEL)
    assert "rare" not in schema.model_dump_json()
    later = schema.adopt(categories({"Z": 1, "new": 1, "rare": 1}))
    assert schema.encode(later.values).tolist() == [[0, 1, 0], [0, 0, 1], [0, 0, 1]]
    assert later.to_frame().c0.tolist() == ["z", "new", "rare"]


def test_only_the_commonest_labels_are_kept_apart():
    (column,) = Schema.fit(categories({f"l{at}": 5 + at for at in range(MAX_CATEGORIES + 3)})).columns
    assert column.categories == tuple(f"l{at}" for at in range(3, MAX_CATEGORIES + 3))


def test_too_wide_an_encoding_is_refused():
    with pytest.raises(InputError, match=f"limit is {MAX_WIDTH}"):
        Schema.fit(categories({f"l{at}": 5 for at in range(MAX_CATEGORIES)}, MAX_WIDTH // MAX_CATEGORIES + 1))


@pytest.mark.parametrize("scale", [1e-9, 1, 1e12])
def test_skewed_numbers_become_ordered_bounded_inputs_of_unit_spread(scale):
    table = numbers(np.sort(np.random.default_rng(0).lognormal(0, 2, 2000)) * scale)
    schema = Schema.fit(table)
    inputs = schema.encode(table.values)[:, 0]
    assert (np.diff(inputs) >= 0).all()
    assert (inputs.mean(), inputs.std()) == pytest.approx((0, 1), abs=0.01)
    assert np.abs(schema.encode(np.array([[-1e99], [1e99]]))).max() <= INPUT_BOUND


@pytest.mark.parametrize("values", [[1, 2, np.nan], [5, 5, np.nan], [np.nan] * 3])
def test_a_missing_value_has_an_input_of_its_own(values):
    inputs = Schema.fit(numbers(values)).encode(numbers(values).values)
    assert np.isfinite(inputs).all()
    assert inputs[-1].tolist() == [0, 1]


def test_a_peer_sees_no_range_or_label():
    (shape,) = Schema.fit(categories({"a": 5, "b": 5})).shapes
    assert shape.model_dump() == {"name": "c0", "kind": "category", "width": 2}
