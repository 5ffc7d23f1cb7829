"""Measures FedAvg, FastSHAP++, GLOR-FLEX and REVEAL on real site processes, for docs/results.md.

    pip install shap
    python scripts/benchmark_sites.py adult.data

Every figure is measured on the fifth of the rows that no site holds.
"""

import argparse
import os
import resource
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import pandas as pd
import shap
import yaml
from sklearn.tree import DecisionTreeClassifier

from scfe_core.config.sections.data_and_columns import FileFormat
from scfe_core.tables.loading import read_cells
from scfe_core.type_aliases import Floats
from scfe_sites.audit.reveal import DELTAS, attack_overfitted
from scfe_sites.audit.run import audit
from scfe_sites.config import Plan
from scfe_sites.coordinator.training import run_federation
from scfe_sites.data.schema import PublicSchema, Rows
from scfe_sites.data.table_reader import read_rows
from scfe_sites.explanations.fastshap import Explainer, mean_cosine
from scfe_sites.rehearsal import SiteRehearsal, write_rehearsal
from scfe_sites.results.federated_model import Release, load_release
from scfe_sites.results.json_report import shapley_agreement
from scfe_sites.training.differential_privacy.noise_schedule import Pace
from scfe_sites.training.differential_privacy.noisy_histograms import synthetic_rows
from scfe_sites.training.fedavg import train_alone, warm_start
from scfe_sites.training.networks import Classifier, encode

ADULT_COLUMNS = (
    "age,workclass,fnlwgt,education,education_num,marital_status,occupation,relationship,race,sex,"
    "capital_gain,capital_loss,hours_per_week,native_country,income"
)
EPSILONS = (10, 3, 1, 0.5)
AUDITED = ("no DP", "epsilon 3")
CENTRAL_PACES = (Pace(1000, 128, 0.01), Pace(2000, 128, 0.005), Pace(3000, 64, 0.002))
KERNEL_ROWS, BACKGROUND_ROWS = 10, 100

Run = tuple[Release, dict[str, Any]]


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print()
    for cells in (headers, ["---"] * len(headers), *rows):
        print("|", " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in cells), "|", flush=True)


def allow_all_runs(rehearsal: SiteRehearsal) -> None:
    for path in rehearsal.site_paths:
        policy = {"max_epsilon": sum(EPSILONS), "allow_non_private": True}
        path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | {"policy": policy}))


def deal_unevenly(rehearsal: SiteRehearsal, target: str) -> None:
    """Each site gets 50 rows, and then a share of each class drawn from Dirichlet(0.5)."""
    paths, rng = [path.with_name("data.csv") for path in rehearsal.site_paths], np.random.default_rng(0)
    rows = pd.concat(pd.read_csv(path, dtype=str, na_filter=False) for path in paths)
    rows = rows.sample(frac=1, random_state=0)
    site_of = np.arange(len(rows)) // 50
    for outcome in sorted(set(rows[target])):
        alike = (np.arange(len(rows)) >= 50 * len(paths)) & (rows[target] == outcome).to_numpy()
        site_of[alike] = rng.choice(len(paths), alike.sum(), p=rng.dirichlet([0.5] * len(paths)))
    for site, path in enumerate(paths):
        rows[site_of == site].to_csv(path, index=False)


def run(rehearsal: SiteRehearsal, epsilon: float | None) -> Run:
    started = time.monotonic()
    report = run_federation(rehearsal.coordinator.model_copy(update={"plan": Plan(epsilon=epsilon)}))
    return load_release(rehearsal.coordinator.state), report | {"seconds": time.monotonic() - started}


def central_accuracy(schema: PublicSchema, members: Rows, held_out: Rows) -> float:
    """The same net on all rows in one place. The best of several settings, which favours the reference."""
    rng = np.random.default_rng(0)
    nets = (train_alone(schema, "model", None, members, pace, rng) for pace in CENTRAL_PACES)
    return max(
        float(np.mean(Classifier(schema, n).predict(held_out.values) == held_out.labels)) for n in nets
    )


def tree_fidelity(release: Release, members: Rows, held_out: Rows) -> float:
    """A central tree on the real rows, with a leaf for each rule and one for the default."""
    tree = DecisionTreeClassifier(max_leaf_nodes=max(2, len(release.summary.rules.rules) + 1), random_state=0)
    tree.fit(encode(release.schema, members.values), release.model.predict(members.values))
    return float(tree.score(encode(release.schema, held_out.values), release.model.predict(held_out.values)))


def attacker_rows(release: Release, count: int) -> Floats:
    if release.histograms is None:
        raise SystemExit("error: this run released no histograms")
    return synthetic_rows(release.model, release.histograms, count, np.random.default_rng(0))


def cosine_of_start(release: Release, held_out: Rows) -> float:
    """What the explainer reaches on synthetic rows alone, before the sites train it."""
    start = warm_start(
        release.schema, "explainer", release.nets["surrogate"], attacker_rows(release, 20_000), 0
    )
    return float(shapley_agreement(Explainer(release.explainer.game, start), held_out)["cosine"])


def print_quality(runs: dict[str, Run], members: Rows, held_out: Rows) -> None:
    plain = runs["no DP"][0].explainer.attribute(held_out.values)
    print_table(
        ["Run", "Epsilon spent", "Accuracy", "Cosine to exact", "Cosine to no DP", "Seconds"],
        (
            [
                name,
                report["epsilon_spent"] or "",
                report["accuracy"],
                report["shap"]["cosine"],
                mean_cosine(release.explainer.attribute(held_out.values), plain),
                round(report["seconds"]),
            ]
            for name, (release, report) in runs.items()
        ),
    )
    print(f"\nCentral accuracy: {central_accuracy(runs['no DP'][0].schema, members, held_out):.3f}")
    print(f"Majority accuracy: {runs['no DP'][1]['majority_accuracy']:.3f}")
    start = cosine_of_start(runs["epsilon 3"][0], held_out)
    print(f"Cosine at epsilon 3 before the explainer's FedAvg: {start:.3f}")
    keys = ("count", "mean_length", "coverage", "fidelity", "majority_fidelity")
    print_table(
        ["Run", "Rules", "Conditions per rule", "Coverage", "Fidelity", "Majority", "Central tree"],
        (
            [name, *(report["rules"][key] for key in keys), tree_fidelity(release, members, held_out)]
            for name, (release, report) in runs.items()
        ),
    )


def print_speed(release: Release, members: Rows, held_out: Rows) -> None:
    def seconds_per_row(explain: Callable[[Floats], object], rows: Floats) -> float:
        explain(rows[:1])
        started = time.process_time()
        explain(rows)
        return (time.process_time() - started) / len(rows)

    def kernel_on_game(rows: Floats) -> None:
        nobody = np.zeros((1, rows.shape[1]))
        for row in encode(release.schema, rows):
            kernel = shap.KernelExplainer(
                lambda masks, row=row: explainer.game.worth(row, masks > 0)[:, -1], nobody
            )
            kernel.shap_values(nobody + 1, silent=True)

    explainer, few = release.explainer, held_out.values[:KERNEL_ROWS]
    background = np.random.default_rng(0).permutation(members.values)[:BACKGROUND_ROWS]
    usual = shap.KernelExplainer(lambda rows: release.model.probabilities(rows)[:, -1], background)
    seconds = {
        "FastSHAP++, all rows in one call": seconds_per_row(explainer.attribute, held_out.values),
        "FastSHAP++, one row a call": seconds_per_row(
            lambda rows: [explainer.attribute(row[None]) for row in rows], held_out.values[:500]
        ),
        f"KernelSHAP on the model, {BACKGROUND_ROWS} background rows": seconds_per_row(
            lambda rows: usual.shap_values(rows, silent=True), few
        ),
        "KernelSHAP on the surrogate's game": seconds_per_row(kernel_on_game, few),
    }
    fastest = min(seconds.values())
    print_table(
        [f"Method (shap {shap.__version__})", "CPU ms per row", "Times the first"],
        ([name, f"{1000 * taken:.3g}", f"{taken / fastest:,.0f}"] for name, taken in seconds.items()),
    )


def print_attacks(rehearsal: SiteRehearsal, runs: dict[str, Run], everyone: Rows) -> None:
    def line(name: str, attack: dict[str, Any]) -> list[object]:
        low, high = attack["intervals"]["auc"]
        deltas = [f"{attack['delta'][key]:+.3f}" if "delta" in attack else "" for key in DELTAS[:4]]
        return [
            name,
            f"{attack['auc']:.3f} ({low:.3f} to {high:.3f})",
            attack["tpr_at_1_percent_fpr"],
            *deltas,
        ]

    lines, started = [], time.monotonic()
    audits = {name: audit(rehearsal, runs[name][0]) for name in AUDITED}
    seconds = (time.monotonic() - started) / len(audits)
    for name, figures in audits.items():
        lines += [line(f"{name}: {side}", figures[side]) for side in ("model", "rules", "attributions")]
    controls, release = audits["no DP"]["controls"], runs["no DP"][0]
    rng = np.random.default_rng(0)
    truthful = attack_overfitted(release.schema, everyone, attacker_rows(release, 3000), rng, noise=0)
    lines += [
        line("overfitted, true outcomes", truthful),
        line("overfitted, half the outcomes redrawn", controls["overfitted"]),
        line("random membership", controls["random_membership"]),
    ]
    print_table(
        ["Attack on", "AUC (95%)", "TPR at 1% FPR", "Δ accuracy", "Δ precision", "Δ recall", "Δ F1"], lines
    )
    print(f"\nOne audit: {seconds:.0f} s, on {audits['no DP']['members']:,} members and as many others")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("table", type=Path)
    parser.add_argument("--target", default="income")
    parser.add_argument(
        "--names", default=ADULT_COLUMNS, help="column names; pass '' if the file has a header"
    )
    parser.add_argument("--sites", type=int, default=10)
    options = parser.parse_args()
    started = time.monotonic()
    frame = read_cells(options.table, FileFormat(names=options.names.split(",") if options.names else None))
    settings = {"source": options.table.name, "sites": options.sites, "epsilon": None}
    with tempfile.TemporaryDirectory() as folder:
        even = write_rehearsal(Path(folder, "even"), frame, options.target, **settings)
        allow_all_runs(even)
        with even.running():
            print(f"Reading the table and starting the sites: {time.monotonic() - started:.0f} s")
            runs = {"no DP": run(even, None)} | {f"epsilon {e}": run(even, e) for e in EPSILONS}
        uneven = write_rehearsal(Path(folder, "uneven"), frame, options.target, **settings)
        deal_unevenly(uneven, options.target)
        with uneven.running():
            runs["no DP, uneven sites"] = run(uneven, None)
        release = runs["no DP"][0]
        mixed = [read_rows(site.data, release.schema) for site in uneven.sites]
        print(
            "Uneven sites, rows (last class):",
            ", ".join(
                f"{len(r)} ({np.mean(r.labels == len(release.schema.classes) - 1):.0%})" for r in mixed
            ),
        )
        if even.coordinator.held_out is None:
            raise SystemExit("error: the rehearsal has no held-out rows")
        members, held_out = Rows.join(mixed), read_rows(even.coordinator.held_out, release.schema)
        print_quality(runs, members, held_out)
        print_speed(release, members, held_out)
        print_attacks(even, runs, Rows.join([members, held_out]))
    usage = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    cpu = sum(used.ru_utime + used.ru_stime for used in usage)
    print(f"The whole script: {time.monotonic() - started:.0f} s, and {cpu:.0f} s of CPU in all processes")


if __name__ == "__main__":
    main()
