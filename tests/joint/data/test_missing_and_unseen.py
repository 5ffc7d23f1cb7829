"""Blanks and labels that the training rows lack, and that the model must learn all the same."""

import numpy as np

from scfe_core.config.sections.data_and_columns import ColumnRule
from scfe_core.tables.column_encoding import Schema
from scfe_core.tables.table import Field, Table
from scfe_joint.data.missing_and_unseen_values import masked, with_missing_and_unseen

FIELDS = (Field(name="sum", kind="integer"), Field(name="job", kind="category", labels=("a", "b", "rare")))
TRAINING = np.column_stack([np.arange(1000.0), np.arange(1000) % 2])


def fitted(training, held_out=(), **rules):
    everyone = Table((), FIELDS, np.vstack([training, *held_out]))
    rules = {name: ColumnRule(**rule) for name, rule in rules.items()}
    schema = Schema.of(with_missing_and_unseen(Schema.fit(Table((), FIELDS, training)), rules, everyone))
    values = masked(schema, training, np.random.default_rng(0))
    return (
        [column.width for column in schema.columns],
        np.isnan(values).sum(axis=0).tolist(),
        (values[:, 1] > 1).sum(),
    )


def test_nothing_is_masked_unless_it_is_declared_or_only_held_out():
    assert fitted(TRAINING) == ([1, 2], [0, 0], 0)
    assert fitted(np.vstack([TRAINING, [np.nan, 2]])) == ([2, 3], [1, 0], 1)
    assert fitted(TRAINING, [[np.nan, 2]]) == ([2, 3], [40, 0], 40)


def test_declared_values_are_topped_up_in_a_copy():
    few = np.vstack([TRAINING, [np.nan, 2]])
    assert fitted(few, Sum={"allow_blanks": True}, job={"allow_new_labels": True}) == ([2, 3], [40, 0], 40)
    assert np.isnan(few).sum() == 1
    many = np.vstack([TRAINING, [[np.nan, 0]] * 100])
    assert fitted(many, sum={"allow_blanks": True, "allow_new_labels": True}) == ([2, 2], [100, 0], 0)


def test_the_masked_rows_have_the_outcomes_and_values_of_the_rest():
    schema = Schema.of(
        with_missing_and_unseen(
            Schema.fit(Table((), FIELDS, TRAINING)),
            {"sum": ColumnRule(allow_blanks=True)},
            Table((), FIELDS, TRAINING),
        )
    )
    outcomes = 1.0 * (np.arange(1000) % 4 == 0)
    for seed in range(5):
        is_blank = np.isnan(masked(schema, TRAINING, np.random.default_rng(seed), outcomes)[:, 0])
        assert outcomes[is_blank].mean() == 0.25
        assert abs(TRAINING[is_blank, 0].mean() - 500) < 15


def test_the_widths_do_not_depend_on_who_is_shared():
    rng = np.random.default_rng(0)
    fields = (Field(name="job", kind="category", labels=tuple("abcdefg")), Field(name="pay", kind="number"))
    jobs = np.repeat(np.arange(7.0), [60, 40, 9, 6, 5, 2, 1])
    table = Table((), fields, np.column_stack([jobs, np.where(np.arange(123) == 7, np.nan, jobs)]))
    for size in (20, 60, 110, 123):
        shared = Table((), fields, table.values[rng.permutation(123)[:size]])
        schema = Schema.of(with_missing_and_unseen(Schema.fit(shared), {}, table))
        assert [own.width for own in schema.shapes] == [6, 2]
        assert (schema.columns[0].encode(schema.adopt(table).values[:, 0]).sum(axis=1) == 1).all()
