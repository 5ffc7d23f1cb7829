"""The demo's own tables."""

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import pandas as pd

from scfe_core.config.sections.data_and_columns import ColumnRule, FileFormat
from scfe_core.config.sections.decision_and_letter import Decision
from scfe_core.errors import InputError
from scfe_core.tables.loading import read_cells
from scfe_core.text_normalisation import fold

_HOUSING_URL = (
    "https://raw.githubusercontent.com/ageron/handson-ml2/"
    "1e2115277b50f6c584cd668fa30e3af309a5b136/datasets/housing/housing.csv"
)
_HOUSING_SHA256 = "8a3727f4cf54ac1a327f69b1d5b4db54c5834ea81c6e4efc0d163300022a685e"
_DIABETES_NAMES = {
    "bp": "blood_pressure",
    "s1": "total_cholesterol",
    "s2": "ldl",
    "s3": "hdl",
    "s4": "cholesterol_ratio",
    "s5": "log_triglycerides",
    "s6": "blood_sugar",
    "target": "progression",
}

_FIXED, _IGNORED = ColumnRule(change="never"), ColumnRule(type="ignore")


def _to_lower(label: str, unit: str, least: float, most_change: str) -> ColumnRule:
    return ColumnRule(
        label=label, unit=unit, effect="raises", change="decrease", min=least, max_change=most_change
    )


_DIABETES_RULES = {
    "age": ColumnRule(label="Age", unit="years", change="never"),
    "sex": ColumnRule(label="Sex (coded 1 or 2)", change="never"),
    "bmi": _to_lower("Body mass index", "kg/m²", 20, "15%"),
    "blood_pressure": _to_lower("Mean blood pressure", "mmHg", 80, "20%"),
    "ldl": _to_lower("LDL cholesterol", "mg/dL", 55, "50%"),
    "triglycerides": _to_lower("Triglycerides", "mg/dL", 60, "50%"),
    "blood_sugar": _to_lower("Blood sugar", "mg/dL", 80, "20%"),
    "hdl": ColumnRule(
        label="HDL cholesterol", unit="mg/dL", effect="lowers", change="increase", max=80, max_change="25%"
    ),
    # These follow from the three lipids above, so nobody can change one of them alone.
    "total_cholesterol": _IGNORED,
    "cholesterol_ratio": _IGNORED,
    "log_triglycerides": _IGNORED,
    "progression": ColumnRule(label="Disease progression in a year", unit="points"),
}
"""An illustration of the keys, and no medical guidance."""
_DIABETES_DECISION = Decision(goal="..180", met="Routine check-ups", unmet="Extra check-ups")
_HOUSING_RULES = {
    **dict.fromkeys(("longitude", "latitude", "ocean_proximity", "housing_median_age"), _FIXED),
    "total_rooms": ColumnRule(label="Rooms in the district", change="increase", max_change="50%"),
    "total_bedrooms": ColumnRule(label="Bedrooms in the district", change="increase", max_change="50%"),
    "population": ColumnRule(label="Residents", change="any", max_change="25%"),
    "households": ColumnRule(label="Households", change="any", max_change="25%"),
    "median_income": ColumnRule(
        label="Median income", unit="(10,000 USD)", effect="raises", change="increase"
    ),
    "median_house_value": ColumnRule(label="Median house value", unit="USD"),
}


class Dataset(NamedTuple):
    frame: pd.DataFrame
    target: str
    bob: list[str]
    goal: str | None = None
    story: str = ""
    rules: Mapping[str, ColumnRule] = MappingProxyType({})
    decision: Decision | None = None

    def predicting(self, target: str) -> "Dataset":
        """Another outcome drops the goal, the effects and the directions, which were about the old one."""
        if fold(target) == fold(self.target):
            return self
        kept = {"label", "unit", "type"}
        rules = {
            name: ColumnRule(**rule.model_dump(include=kept, exclude_unset=True))
            for name, rule in self.rules.items()
        }
        return self._replace(target=target, goal=None, story="", rules=rules, decision=None)


def diabetes() -> Dataset:
    """Efron, Hastie, Johnstone and Tibshirani (2004), as shipped with scikit-learn."""
    from sklearn.datasets import load_diabetes

    frame = load_diabetes(as_frame=True, scaled=False).frame.rename(columns=_DIABETES_NAMES)
    return Dataset(
        frame.assign(triglycerides=np.exp(frame["log_triglycerides"]).round().astype(int)),
        target="progression",
        bob=["bmi", "blood_pressure"],
        goal=_DIABETES_DECISION.goal,
        story="A hospital (Alice) and a GP (Bob) treat the same people for diabetes.",
        rules=_DIABETES_RULES,
        decision=_DIABETES_DECISION,
    )


def housing() -> Dataset:
    """California Housing (Pace and Barry, 1997), the paper's table. It is downloaded once."""
    import pooch

    try:
        path = pooch.retrieve(
            _HOUSING_URL, f"sha256:{_HOUSING_SHA256}", "housing.csv", pooch.os_cache("scfe")
        )
    except (OSError, ValueError):
        raise InputError(
            f"cannot download the housing table from {_HOUSING_URL}",
            "fetch it on another machine, then run "
            "`scfe demo --csv housing.csv --target median_house_value --bob median_income`",
        ) from None
    return Dataset(
        read_cells(Path(path), FileFormat()),
        target="median_house_value",
        bob=["median_income"],
        goal="+10%..",
        story="A land registry (Alice) and a tax office (Bob) describe the same districts of California.",
        rules=_HOUSING_RULES,
    )
