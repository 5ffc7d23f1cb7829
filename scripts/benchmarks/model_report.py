"""How true the curves of `inspect` are, and its time beside that of `prepare`, between the real programs.

    python -m scripts.benchmarks.model_report [--rows 2500]

The table is simulated: four columns with known effects, and two of noise. Bob declares the wrong `effect` for
`usage`, so the report must flag that column.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from scipy.special import expit

import scfe
from scfe_core.processes.launch import running
from scripts.benchmarks.harness import report, run_alice

EFFECTS: dict[str, Callable[[Any], Any]] = {
    "income": lambda values: 1.2 * np.tanh((values - 3000) / 700),
    "arrears": lambda values: 0.8 * np.minimum(values, 2),
    "usage": lambda values: -(values - 50) / 40,
    "job": lambda values: np.where(values == "<b>fixed", 0.5, -0.5),
}


def loans(rows: int = 2500) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"id": [f"p{at}" for at in range(rows)], "income": rng.normal(3000, 800, rows).round(2)}
    )
    frame["job"] = rng.choice(["<b>fixed", "temporary", "rare"], rows, p=[0.5, 0.494, 0.006])
    frame["arrears"], frame["usage"] = rng.poisson(0.6, rows), rng.integers(0, 101, rows)
    frame["hers"], frame["his"] = rng.normal(size=(2, rows)).round(2)
    logits = sum(effect(frame[name].to_numpy()) for name, effect in EFFECTS.items())
    frame["old"] = (500 - 40 * EFFECTS["income"](frame["income"]) + rng.normal(0, 20, rows)).round()
    return frame.assign(score=np.where(rng.random(rows) < expit(logits), "good", "bad"))


def measure(folder: Path, model: str, rows: int) -> None:
    rehearsal = scfe.Rehearsal.from_frame(
        folder,
        loans(rows).drop(columns="old"),
        target="score",
        bob=["arrears", "usage", "his"],
        id="id",
        alice_settings={
            "data": {"favourable": "good"},
            "study": {"model": model},
            "columns": {"income": {"change": "increase"}},
            "decision": {"goal": "bad:..0.4", "met": "Approved", "unmet": "Declined"},
        },
    )
    with running(rehearsal._nodes()) as servers:
        prepare = run_alice(rehearsal, servers, "prepare")
    # It is declared after the training, which would otherwise hold a scorecard's curve to it.
    config = yaml.safe_load(rehearsal.config("bob").read_text())
    config["columns"] = {"usage": {"effect": "raises"}}
    rehearsal.config("bob").write_text(yaml.safe_dump(config))
    with running(rehearsal._nodes()) as servers:
        inspect = run_alice(rehearsal, servers, "inspect", "--out", str(folder / "model.report"))
    card, errors = scfe.open_report(folder / "model.report", inspect.lines[0]["code"]), []
    for name, effect in EFFECTS.items():
        points = pd.DataFrame(own.model_dump() for own in card.curves[name])
        true = effect(points["value"].to_numpy())
        errors.extend(np.abs(points["effect"] - true + np.average(true, weights=points["people"])))
    report(
        model,
        f"largest error of a curve {max(errors):.2f}",
        "importance " + ", ".join(f"{name} {share:.1%}" for name, share in card.importance.items()),
        "flagged " + ", ".join(sorted({flag.column for flag in card.flags})),
        f"prepare {prepare.seconds:.1f} s, inspect {inspect.seconds:.1f} s",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=2500)
    arguments = parser.parse_args()
    for family in ("wide", "scorecard"):
        with tempfile.TemporaryDirectory() as work:
            measure(Path(work) / family, family, arguments.rows)
