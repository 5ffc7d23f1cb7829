"""A simulated lender's table, with the score of a LightGBM model that she already has."""

import numpy as np
import pandas as pd

from scfe_core.structure.relations.onnx_and_lightgbm import load_lightgbm

INPUTS = ["monthly income", "debt", "home", "age"]
BOBS = ["savings", "arrears"]


def applicants(rows=500, seed=0):
    """`home` has a label that is too rare for the schema, and `debt` has blanks."""
    rng = np.random.default_rng(seed)
    income, debt = rng.normal(3000, 700, rows).round(), rng.gamma(4, 2000, rows).round()
    home = rng.choice(["rent", "own", "family"], rows).astype(object)
    home[:3] = "boat"
    savings, arrears = rng.gamma(3, 1500, rows).round(), rng.choice([0, 1, 3], rows, p=[0.8, 0.1, 0.1])
    merit = (income - 3000) / 500 - (debt - 8000) / 3000 + (home == "own") + (savings - 4500) / 3000
    debt[5::25] = np.nan
    columns = {"monthly income": income, "debt": debt, "home": home, "age": rng.integers(16, 70, rows)}
    repaid = np.where(merit + rng.logistic(0, 0.7, rows) > 0, "yes", "no")
    ids = [f"p{number}" for number in range(rows)]
    return pd.DataFrame({"id": ids, **columns, "savings": savings, "arrears": arrears, "repaid": repaid})


def lightgbm_chances(frame, file):
    """Fits a model and saves it. Returns its chances as a function of a frame."""
    lightgbm = load_lightgbm()

    def inputs(rows):
        return rows[INPUTS].astype({"home": "category", "debt": float})

    settings = {"objective": "binary", "num_leaves": 6, "verbosity": -1, "num_threads": 1}
    settings |= {"min_data_in_leaf": 2, "min_data_per_group": 1, "cat_smooth": 0}
    booster = lightgbm.train(settings, lightgbm.Dataset(inputs(frame), frame.repaid == "yes"), 30)
    booster.save_model(file)
    return lambda rows: booster.predict(inputs(rows), num_threads=1)


def points(chances):
    """On a usual scale: 20 points double the odds."""
    return np.round(600 + 20 * np.log2(chances / (1 - chances)))
