import re
from pathlib import Path

import numpy as np
import pytest

from scfe_core.config.loading import load_config
from scfe_core.config.sections.data_and_columns import DataSource
from scfe_core.errors import InputError
from scfe_sites.data.schema import PublicSchema
from scfe_sites.data.schema_draft import draft_schema, load_sample, schema_text
from scfe_sites.data.table_reader import read_rows
from tests.support.sites import SCHEMA, people, rows

DOCUMENTED = re.search(
    r"```yaml\n(.*?)```", (Path(__file__).parents[2] / "docs/sites.md").read_text("utf-8"), re.S
)[1]


def load(folder, text):
    (folder / "schema.yaml").write_text(text, "utf-8")
    return load_config(folder / "schema.yaml", PublicSchema)


def test_a_drafted_schema_reads_back_the_same(tmp_path):
    frame = people(300).replace({"basic": "007", "plus": "~", "pro": "é: [x]"})
    sample = load_sample(frame, "approved", "people")
    drafted = draft_schema(sample.table, sample.target)
    assert set(drafted.columns["plan"].categories) == {"007", "~", "é: [x]"}
    assert load(tmp_path, schema_text(drafted)).digest == drafted.digest


def test_a_sites_column_order_and_spelling_do_not_matter(tmp_path):
    frame = people(50).rename(columns=str.upper).replace({"yes": "YES", "pro": " Pro "}).assign(notes="x")
    frame.iloc[:, ::-1].to_csv(tmp_path / "data.csv", sep=";", decimal=",", index_label="id")
    read = read_rows(DataSource(path=tmp_path / "data.csv", id="id"), SCHEMA)
    assert np.array_equal(read.values, rows(50).values, equal_nan=True)
    assert np.array_equal(read.labels, rows(50).labels)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("[0, 12, 28, 72]", "[0, 28, 12, 72]", "rising values"),
        ("typical: 28", "typical: 28.5", "whole numbers"),
        ("type: date, ", "", "go with `type: date`"),
        ("type: category, ", "", "needs `type: category`"),
        ("yearly", "Monthly", "distinct"),
        ("charges:", "churn:", "is the target"),
    ],
)
def test_a_faulty_schema_is_refused_with_its_cause(tmp_path, right, wrong, message):
    assert load(tmp_path, DOCUMENTED).classes == ("No", "Yes")
    with pytest.raises(InputError, match=message):
        load(tmp_path, DOCUMENTED.replace(right, wrong))
