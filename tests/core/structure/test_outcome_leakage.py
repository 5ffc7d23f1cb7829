"""Columns that give the outcome away or trend with time, contradicted effects, and remote codes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer

from scfe_core.config.sections.data_and_columns import ColumnRule
from scfe_core.structure.detection.outcome_leakage import without_leaks
from scfe_core.structure.detection.sentinels_steps_and_outliers import find_codes
from tests.support.structure import CASES
from tests.support.tables import load


def screened(file, **rules):
    rules = {name: ColumnRule(**rule) for name, rule in rules.items()}
    return without_leaks(load(file, target="y"), rules, "repaid")


@pytest.mark.parametrize(
    ("file", "column", "words"),
    [
        ("leak.csv", "recovered", "54 people, of whom 54"),
        ("vintage.csv", "applied", "along which `y` trends"),
    ],
)
def test_it_is_named_and_left_out_until_it_has_a_type(file, column, words):
    loaded = screened(CASES / file)
    assert loaded.table.names == ["income", "score"] and words in loaded.left_out[column]
    assert loaded.warnings[0].startswith(f"`{column}` is left out")
    loaded = screened(CASES / file, **{column: {"type": "number"}})
    assert column in loaded.table.names and words in loaded.warnings[0]


def test_a_blank_a_label_and_a_copy_leak_but_a_birth_date_and_strong_causes_do_not(tmp_path):
    rng, frame = (
        np.random.default_rng(0),
        load_breast_cancer(as_frame=True).frame.rename(columns={"target": "y"}),
    )
    is_bad, days = frame["y"] == 0, rng.integers(0, 15_000, len(frame)) + 3000 * frame["y"]
    frame.assign(
        id=frame.index,
        closed=np.where(is_bad, rng.integers(1, 50, len(frame)), np.nan),
        status=np.where(is_bad & (frame.index % 3 > 0), "written off", rng.choice(["a", "b"], len(frame))),
        copy=frame["y"] + rng.normal(0, 0.01, len(frame)),
        geboren=pd.Timestamp("1950-01-01") + pd.to_timedelta(days, "D"),
    ).to_csv(tmp_path / "table.csv", index=False)
    assert list(screened(tmp_path / "table.csv").left_out) == ["closed", "status", "copy"]


def test_a_contradicted_effect_is_told_and_codes_do_not_count_against_one():
    (warning,) = screened(CASES / "wrong-way.csv", usage={"effect": "raises"}).warnings
    assert "the rows contradict `effect: raises` on `usage`" in warning
    assert not screened(CASES / "wrong-way.csv", usage={"effect": "lowers"}).warnings
    assert not screened(CASES / "special-codes.csv", late={"effect": "lowers", "codes": ["98"]}).warnings


def test_a_remote_shared_value_is_a_code_whatever_its_digits():
    days = pd.read_csv(CASES / "special-codes.csv")["days"].to_numpy(float)
    assert find_codes(days) == (365243,)
    assert find_codes(np.append(np.zeros(50), np.arange(1000, 1100))) == ()
