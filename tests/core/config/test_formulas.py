"""A relation is parsed, never run, and a faulty one is reported with the config's other faults."""

import numpy as np
import pytest
from pydantic import ValidationError

from scfe_core.config.formula_parser import parse, quoted, value_of
from tests.support.structure import config_of


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("t = a + b * c", 14),
        ("t == (a + b) * c", 20),
        ("a - b - c = t", -5),
        ("t = -a / b / c * 1.2e1", -2),
        ("t = `debt>=90d` + net pay - größe", 1),
    ],
)
def test_a_formula_is_read_as_arithmetic_and_solved_for_each_column(text, right):
    formula = parse(text)
    parts = iter([2.0, 3.0, 4.0])
    row = [np.array([right if name == "t" else next(parts)], float) for name in formula.names]
    assert formula.names[formula.derived] == "t"
    for at, cell in enumerate(row):
        assert value_of(formula.solved(at), row) == pytest.approx(cell)


@pytest.mark.parametrize("name", ["a b", "usage, GB", "2024", "a`b", "x-1", "lambda", "é"])
def test_any_name_can_be_spelt(name):
    assert parse(f"{quoted(name)} <= other").names == (name, "other")


@pytest.mark.parametrize(
    "text",
    [
        *[
            "",
            "a",
            "a + b",
            "a = b = c",
            "a = b +",
            "= a + b",
            "a = (b",
            "a = b ** 2",
            "a = b // 2",
            "a != b",
        ],
        *["a = abs(b)", "a = b[0]", "a = 'b'", "a = b; c", "a = () + b", "a = 2 b", "a = 1e999 * b"],
        *["a <= 5", "a + 1 ~ b", "a = b" + " + b" * 400, "a = " + "(" * 250 + "b" + ")" * 250],
    ],
    ids=lambda text: text[:16],
)
def test_anything_else_is_a_fault_of_the_config(text):
    with pytest.raises(ValidationError, match=r"relations\.0"):
        config_of(relations=[text])


@pytest.mark.parametrize(
    "rule",
    [
        *({"max_change": given} for given in ("much", "-5%", 0, "nan", "5%%")),
        *[{"step": -1}, {"order": ["a"]}, {"order": ["a", "A"]}, {"codes": "-9"}, {"label": ""}],
    ],
    ids=str,
)
def test_a_senseless_rule_is_a_fault_of_the_config(rule):
    with pytest.raises(ValidationError, match=rf"columns\.x\.{next(iter(rule))}"):
        config_of(columns={"x": rule})
