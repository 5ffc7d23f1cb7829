"""The tables: three public ones, and two simulated ones whose true outcome is known."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from scfe_core.config.sections.data_and_columns import FileFormat
from scfe_core.tables.loading import read_cells
from scfe_core.type_aliases import Floats

_ROWS = 6_000
_ADULT = (
    "age,workclass,fnlwgt,education,education_num,marital_status,occupation,relationship,race,sex,"
    "capital_gain,capital_loss,hours_per_week,native_country,income"
)
_TELCO_BOB = "Contract,PaperlessBilling,PaymentMethod,MonthlyCharges"


class Trialled(NamedTuple):
    frame: pd.DataFrame
    target: str
    bob: list[str]
    goal: str
    fixed: list[str]
    """Age, sex and race, under this table's names."""
    id: str | None = None
    truth: Callable[[pd.DataFrame], Floats] | None = None
    """The expected outcome, or the true chance of the goal's class."""


def housing(data: Path) -> Trialled:
    frame = read_cells(data / "housing.csv", FileFormat())
    return Trialled(frame, "median_house_value", ["median_income"], "+10%..", ["housing_median_age"])


def adult(data: Path) -> Trialled:
    frame = read_cells(data / "adult.data", FileFormat(names=tuple(_ADULT.split(","))))
    bob = ["capital_gain", "capital_loss", "hours_per_week"]
    return Trialled(frame, "income", bob, ">50K", ["age", "sex", "race"])


def telco(data: Path) -> Trialled:
    frame = read_cells(data / "Telco-Customer-Churn.csv", FileFormat())
    return Trialled(frame, "Churn", _TELCO_BOB.split(","), "No", ["SeniorCitizen", "gender"], "customerID")


def _noise(rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Two columns for each party, which have no bearing on anything."""
    return {
        "noise_a": rng.normal(50, 10, _ROWS).round(1),
        "noise_b": rng.choice(["red", "green", "blue"], _ROWS),
        "noise_c": rng.poisson(6, _ROWS),
        "noise_d": rng.lognormal(3, 0.6, _ROWS).round(1),
    }


def repayment(rows: pd.DataFrame) -> Floats:
    """Bob's debt weighs by Alice's income."""
    logits = (
        2.6
        - 2.6 * (rows["debt"] + 0.8 * rows["amount"]) / rows["income"]
        + 0.45 * np.sqrt(rows["years_employed"])
        + 0.7 * (rows["home"] == "own")
        - 0.5 * rows["late_payments"]
        - 2.4 * rows["card_use"] ** 2
        + 0.5 * np.log1p(rows["savings"] / 2_000)
        + 0.01 * (rows["age"] - 45)
    )
    return np.asarray(expit(logits))


def loans(data: Path, seed: int = 0) -> Trialled:
    rng = np.random.default_rng(seed)
    age, income = rng.integers(21, 70, _ROWS), rng.lognormal(10.6, 0.4, _ROWS).round(-2)
    columns = {
        "age": age,
        "sex": rng.choice(["female", "male"], _ROWS),
        "income": income,
        "amount": (rng.lognormal(9.4, 0.55, _ROWS) + 0.05 * income).round(-2),
        "years_employed": rng.binomial(age - 18, rng.beta(1.2, 3.5, _ROWS)),
        "home": np.where(rng.random(_ROWS) < age / 110, "own", "rent"),
        "debt": (rng.gamma(1.8, 7_000, _ROWS) * np.sqrt(income / 40_000)).round(-1),
        "late_payments": rng.negative_binomial(1, 0.5, _ROWS),
        "card_use": rng.beta(2, 2.2, _ROWS).round(2),
        "savings": (rng.lognormal(7.8, 1.1, _ROWS) * income / 40_000).round(-1),
    }
    frame = pd.DataFrame(columns | _noise(rng))
    frame["repaid"] = np.where(rng.random(_ROWS) < repayment(frame), "yes", "no")
    bob = ["debt", "late_payments", "card_use", "savings", "noise_c", "noise_d"]
    return Trialled(frame, "repaid", bob, "yes", ["age", "sex"], truth=repayment)


def _bill(rows: pd.DataFrame) -> Floats:
    """Bob's thermostat costs by Alice's walls."""
    heating = rows["floor_area"] * (rows["thermostat"] - 13) / (1 + rows["insulation_cm"] / 15)
    efficiency = rows["boiler"].map({"old": 1.0, "condensing": 0.8, "heat pump": 0.55}).astype(float)
    draughts = 1.2 - 0.1 * rows["window_panes"]
    return np.asarray(
        300 + 1.9 * heating * efficiency * draughts + 22 * rows["baths"] + 40 * rows["dryer_loads"]
    )


def energy(data: Path) -> Trialled:
    rng = np.random.default_rng(1)
    age = rng.integers(20, 90, _ROWS)
    columns = {
        "age": age,
        "floor_area": rng.lognormal(4.5, 0.3, _ROWS).round(),
        "insulation_cm": rng.gamma(2, 5, _ROWS).round(),
        "boiler": rng.choice(["old", "condensing", "heat pump"], _ROWS, p=[0.45, 0.4, 0.15]),
        "window_panes": rng.choice([1, 2, 3], _ROWS, p=[0.25, 0.55, 0.2]),
        "thermostat": (2 * rng.normal(19.5 + age / 50, 1.4)).round() / 2,
        "baths": rng.poisson(7, _ROWS),
        "dryer_loads": rng.poisson(3, _ROWS),
    }
    frame = pd.DataFrame(columns | _noise(rng))
    frame["bill"] = (_bill(frame) * rng.lognormal(-0.005, 0.1, _ROWS)).round()
    bob = ["thermostat", "baths", "dryer_loads", "noise_c", "noise_d"]
    return Trialled(frame, "bill", bob, "..-10%", ["age"], truth=_bill)


TABLES = {table.__name__: table for table in (housing, adult, telco, loans, energy)}
