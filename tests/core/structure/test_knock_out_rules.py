"""How a knock-out rule is written, and which cells fail it."""

import numpy as np
import pytest

from scfe_core.config.sections.knock_outs import KnockOutRule
from scfe_core.errors import InputError
from scfe_core.structure.knock_outs import KnockOuts
from scfe_core.tables.table import Field

FIELDS = (
    Field(name="months in arrears", kind="integer"),
    Field(name="home", kind="category", labels=("own", "Rent", "<1 year, other")),
    Field(name="opened", kind="date"),
    Field(name="use (%)", kind="number", is_percent=True),
)
ROWS = np.array([[0, 0, 0, 10], [1, 1, 365, 80], [2, 2, 366, 80.5], [np.nan] * 4])


def failing(text):
    rules = KnockOuts([KnockOutRule(unless=text, reason="No")], FIELDS, is_strict=True)
    return np.flatnonzero(rules.failed(ROWS)).tolist()


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("months in arrears = 0", [1, 2]),
        ("`months in arrears`==0", [1, 2]),
        ("Months in arrears != 1", [1]),
        ("months in arrears < 1", [1, 2]),
        ("months in arrears > -1", []),
        ("months in arrears >= 1", [0]),
        ("months in arrears in [0, 2]", [1]),
        ("months in arrears is known", [3]),
        ("home = rent", [0, 2]),
        ("home in (own, rent)", [2]),
        ("home not in ['<1 year, other', never seen]", [2]),
        ("opened <= 1971-01-01", [2]),
        ("use (%) <= 80%", [2]),
    ],
)
def test_which_rows_fail(text, rows):
    assert failing(text) == rows


@pytest.mark.parametrize(
    "text", ["home", "home =", "a = 0 and b >= 18", "18 <= age < 70", "a = 1,000", "a => 1"]
)
def test_anything_but_one_condition_is_refused(text):
    with pytest.raises(ValueError, match="should compare one column"):
        KnockOutRule(unless=text, reason="No")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("salary > 0", "not among this party's columns"),
        ("home = onw", "no such value"),
        ("home > own", "is a category"),
        ("months in arrears <= home", "is not a number"),
        ("opened > 2020", "is not a date"),
    ],
)
def test_a_rule_that_does_not_fit_its_column_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        failing(text)
