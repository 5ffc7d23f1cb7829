"""The words that a reader gets in place of names, codes and flags, and what `scfe open` prints."""

import re
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from scfe.cli.main import app
from scfe_joint.notice.open_notice import read_notice
from scfe_joint.report.formatting import readable
from tests.support.notices import CODE, LOAN, NEAREST, NUMBER, OTHER_GOAL, WORDS, caption, flag


@pytest.fixture
def printed(tmp_path):
    def open_(case, *options):
        (file := tmp_path / "a.notice").write_bytes(case.file())
        result = CliRunner().invoke(
            app, ["open", str(file), "--code", CODE, *options], catch_exceptions=False
        )
        return " ".join(result.stdout.split())

    return open_


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("months_since_late", "Months since late"),
        ("MonthlyIncome", "Monthly income"),
        ("credit.amount", "Credit amount"),
        ("num_il_tl_BMI", "Num il tl BMI"),
        ("bmi", "BMI"),
        ("loan_ltv", "Loan LTV"),
        ("hba1c", "HbA1c"),
        ("HbA1c", "HbA1c"),
        ("eGFR", "eGFR"),
        ("pm2.5", "Pm2.5"),
        ("Höhe der Schulden", "Höhe der Schulden"),
        ("_", "_"),
    ],
)
def test_a_columns_name_is_made_readable(name, label):
    assert readable(name) == label


def test_codes_flags_classes_money_and_groups_are_worded(printed):
    text = printed(WORDS)
    assert 'The chance that Loan status is "repaid" is 58.0%.' in text
    assert "1. Debts: 12299.80 EUR (held by Example Credit Bureau) 2. Home: Rent (held" in text
    assert "Months since late: Never late (held" in text
    assert all(line in text for line in ("Home: Rent → Own", "Has car: No → Yes", "Plan: Basic → Plus"))
    assert "mortgage" not in text.lower()


@pytest.mark.parametrize(("value", "shown"), [(71 / 79, "0.898734"), (52.3701234, "52.3701234")])
def test_a_computed_ratio_is_rounded_and_a_typed_number_is_not(printed, value, shown):
    text = printed(replace(LOAN, person=LOAN.person | {"used": value}))
    assert re.search(rf" {shown}\b", text)


def test_a_code_without_words_is_not_shown_as_an_amount(printed):
    assert "Last sold: special code 999 → 12 months ago" in printed(NUMBER)


@pytest.mark.parametrize(
    ("names", "rules", "group", "choices"),
    [
        (
            ("a_1", "a_2"),
            [caption("Housing", values={1: own}) for own in ("Rented", "Owned")],
            "Housing",
            "Rented Owned",
        ),
        (
            ("home_r", "home_o"),
            [caption(own, values={1: "Yes"}) for own in ("Renter", "Owner")],
            "Home",
            "Renter Owner",
        ),
        (("is_single", "is_married"), [caption(None)] * 2, "Single / Married", "Single Married"),
    ],
)
def test_a_one_hot_group_is_named(names, rules, group, choices):
    case = LOAN.but(
        hers=tuple(map(flag, names)),
        person=LOAN.person | dict(zip(names, (1, 0), strict=True)),
        relations=(" + ".join(names) + " = 1",),
        captions=dict(zip(names, rules, strict=True)),
        options=(),
        reasons=(),
    )
    facts = read_notice(case.file(), CODE).facts[:2]
    assert [(own.group, own.choice) for own in facts] == [(group, own) for own in choices.split()]


def test_sex_coded_as_zero_and_one_is_not_called_yes(printed):
    case = LOAN.but(hers=(flag("sex"),), person=LOAN.person | {"sex": 1}, options=(), reasons=("sex",))
    assert "1. Sex: 1 (held" in printed(case)


def test_the_decision_comes_first_whatever_the_goal(printed):
    text = printed(OTHER_GOAL)
    assert text.startswith("Person C-20417. Decision: Declined.")
    assert '"Approved" requires a chance of repaid of at least 75%. Goal of the advice: repaid.' in text


def test_the_nearest_option_says_how_near_it_comes(printed):
    assert "It would still miss the goal by 4.0 percentage points." in printed(NEAREST)


def test_without_leaves_the_other_options(printed):
    text = printed(LOAN, "--without", "amount", "--without", "Monthly income")
    assert "Repayment term: 36 months → 60 months" in text and "14500" not in text and "2900" not in text
    assert "Options that do not change amount, Monthly income: 1 of 3." in text
