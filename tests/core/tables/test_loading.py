import numpy as np
import pandas as pd
import pytest

from scfe_core.config.sections.data_and_columns import DataSource
from scfe_core.errors import InputError
from scfe_core.limits import MAX_COLUMNS
from scfe_core.tables.loading import load_known, table_from_frame
from tests.support.tables import load, write_columns

ROWS = range(60)
AGES = [20 + row % 17 for row in ROWS]


def test_ids_are_text_in_one_normal_form(tmp_path):
    path = write_columns(tmp_path, id=["007", "7", " Zoe\u0308\u00a0 K ", "ＡＢ1", "NA"], age=AGES[:5])
    assert load(path).table.ids == ("007", "7", "Zoë K", "AB1", "NA")


@pytest.mark.parametrize(
    ("ids", "cause"),
    [
        (["x17", "b", "x17 "], "lines 2, 4: duplicate ID"),
        (["x17", " ", "c"], "line 3: the ID in `id` is empty"),
        (["x17", "1.23457E+15", "c"], "line 3: .* scientific notation"),
        (["x17", "b", "c" * 201], "line 4: .* over 200 characters"),
    ],
)
def test_faulty_ids_are_refused_without_quoting_one(tmp_path, ids, cause):
    with pytest.raises(InputError, match=cause) as caught:
        load(write_columns(tmp_path, id=ids, age=AGES[:3]))
    assert "x17" not in str(caught.value)


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([row * 1.5 for row in ROWS], "number"),
        (AGES, "integer"),
        ([row % 3 for row in ROWS], "category"),
        (["yes", "no"] * 30, "category"),
    ],
)
def test_the_target_is_kept_apart_and_may_have_gaps(tmp_path, cells, kind):
    loaded = load(write_columns(tmp_path, age=AGES, y=["", *cells[1:]]), target="Y")
    assert loaded.table.names == ["age"]
    assert loaded.target.fields[0].kind == kind
    assert np.flatnonzero(np.isnan(loaded.target.values)).tolist() == [0]


@pytest.mark.parametrize(
    ("cells", "target", "cause"),
    [
        (AGES, "outcomes", "no column `outcomes`.*did you mean `outcome`"),
        (AGES, "id", "name the same column"),
        ([1] * 60, "outcome", "is constant"),
        ([""] * 60, "outcome", "is empty"),
        ([f"class {chr(65 + row % 21)}" for row in ROWS], "outcome", "21 classes"),
        ([f"2020-01-{day - 10}" for day in AGES], "outcome", "holds dates"),
    ],
)
def test_a_target_that_cannot_be_learnt_is_refused(tmp_path, cells, target, cause):
    with pytest.raises(InputError, match=cause):
        load(write_columns(tmp_path, age=AGES, outcome=cells), target=target)


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("who", [f"Person {chr(65 + row % 26)}{chr(97 + row // 26)}" for row in ROWS], "names"),
        ("LastName", [f"Family{row % 12}" for row in ROWS], "names"),
        ("contact", [f"u{row % 6}@example.org" for row in ROWS], "e-mail"),
        ("Applicant's full name", [f"person {row % 12}" for row in ROWS], "names or addresses"),
        ("notes", [f"called on day {row} and asked about the last bill" for row in ROWS], "free text"),
        ("n", [1000 + row for row in ROWS], "running number"),
        ("ref", [700_000_000 + 7919 * row**2 for row in ROWS], "ID numbers"),
        ("customer_id", [7919 * row**2 for row in ROWS], "ID numbers"),
    ],
)
def test_a_column_that_identifies_is_left_out_unless_it_is_given_a_type(tmp_path, name, cells, reason):
    path = write_columns(tmp_path, age=AGES, **{name: cells})
    loaded = load(path)
    assert loaded.table.names == ["age"]
    assert reason in loaded.left_out[name]
    assert name in loaded.warnings[0]
    assert load(path, {name: {"type": "category"}}).table.names == ["age", name]


def test_measurements_that_all_differ_are_kept(tmp_path):
    salaries = np.random.default_rng(0).choice(np.arange(20_000, 90_000), 60, replace=False)
    assert load(write_columns(tmp_path, salary=salaries)).table.names == ["salary"]


def test_constant_empty_and_ignored_columns_are_left_out_quietly(tmp_path):
    path = write_columns(tmp_path, age=AGES, same=["a"] * 60, blank=[""] * 60, other=AGES)
    loaded = load(path, {"OTHER": {"type": "ignore"}})
    assert (loaded.table.names, loaded.warnings) == (["age"], ())
    assert list(loaded.left_out) == ["same", "blank", "other"]
    with pytest.raises(InputError, match=r"no usable column.*`same` is constant"):
        load(path, {"age": {"type": "ignore"}, "other": {"type": "ignore"}})


def test_a_rule_for_no_column_or_two_for_one_is_refused(tmp_path):
    path = write_columns(tmp_path, age=AGES)
    with pytest.raises(InputError, match="did you mean `age`"):
        load(path, {"agee": {"change": "never"}})
    with pytest.raises(InputError, match="two rules"):
        load(path, {"age": {"change": "never"}, "Age": {"weight": 2}})


def test_the_limit_on_columns_counts_those_in_use(tmp_path):
    path = write_columns(tmp_path, **{f"c{at}": AGES[:4] for at in range(MAX_COLUMNS + 1)})
    with pytest.raises(InputError, match=f"limit of {MAX_COLUMNS} columns"):
        load(path)
    assert len(load(path, {"c0": {"type": "ignore"}}).table.fields) == MAX_COLUMNS


def test_a_later_file_is_read_as_the_model_knows_it(tmp_path):
    fields = load(write_columns(tmp_path, age=AGES, plan=["a", "b"] * 30)).table.fields
    path = write_columns(tmp_path, new=[1, 2], plan=["c", "c"], age=[0, 1])
    loaded = load_known(DataSource(path=path, id="id"), fields)
    assert loaded.to_frame().to_dict("list") == {"age": [0, 1], "plan": ["c", "c"]}
    with pytest.raises(InputError, match="no column `plan`, which the model uses"):
        load_known(DataSource(path=write_columns(tmp_path, age=AGES), id="id"), fields)


def test_a_frame_keeps_the_codes_of_known_labels(tmp_path):
    fields = load(write_columns(tmp_path, age=AGES, plan=["m", "n"] * 30)).table.fields
    table = table_from_frame(pd.DataFrame({"plan": ["N", "a", None], "age": [30.0, None, 41.0]}), fields)
    np.testing.assert_array_equal(table.values, [[30, 1], [np.nan, 2], [41, np.nan]])
