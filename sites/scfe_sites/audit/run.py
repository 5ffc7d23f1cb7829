"""`scfe audit` on a rehearsal of sites: REVEAL, with the sites' rows as members and held-out rows as not."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from scfe_core.cli.console import progress, show, show_table
from scfe_core.errors import InputError
from scfe_sites.data.schema import Rows
from scfe_sites.rehearsal import SiteRehearsal
from scfe_sites.results.federated_model import Release, load_release

_ATTACKER_ROWS = 3000
_CAUGHT_AUC = 0.6
_EXPLAINERS = ("rules", "attributions")


def is_site_rehearsal(folder: Path) -> bool:
    rehearsal = SiteRehearsal(folder)
    return rehearsal.coordinator_path.is_file() and bool(rehearsal.site_paths)


def run_site_audit(folder: Path, as_json: bool) -> None:
    rehearsal = SiteRehearsal(folder)
    release = load_release(rehearsal.coordinator.state)
    figures, summary = audit(rehearsal, release), release.summary
    if as_json:
        print(json.dumps({"model": summary.id, "epsilon_spent": summary.epsilon_spent, "reveal": figures}))
    else:
        show(f"Model {summary.id}", "bold")
        show_audit(figures)


def audit(rehearsal: SiteRehearsal, release: Release) -> dict[str, Any]:
    """The attacker's rows are the coordinator's synthetic ones."""
    from scfe_sites.audit.reveal import reveal
    from scfe_sites.data.table_reader import read_rows
    from scfe_sites.training.differential_privacy.noisy_histograms import synthetic_rows

    held_out, rng = rehearsal.coordinator.held_out, np.random.default_rng(0)
    if held_out is None or release.histograms is None:
        raise InputError(
            "an audit needs people who were not trained on", "set `held_out` for the coordinator"
        )
    with progress("Attacking the model, the rules and the attributions"):
        members = Rows.join([read_rows(site.data, release.schema) for site in rehearsal.sites])
        attacker_values = synthetic_rows(release.model, release.histograms, _ATTACKER_ROWS, rng)
        figures = reveal(release, members, read_rows(held_out, release.schema), attacker_values, rng)
    return figures | {"findings": findings(figures)}


def findings(figures: dict[str, Any]) -> list[str]:
    def is_above(attack: dict[str, Any], chance: float) -> bool:
        return bool(attack["intervals"]["auc"][0] > chance)

    leaky = [name for name in ("model", *_EXPLAINERS) if is_above(figures[name], 0.5)]
    found = [
        f"The attack on the {name} beats chance: train with an epsilon, or a lower one, before you publish."
        for name in leaky
    ]
    found += [
        f"The {name} expose members more than the model does."
        for name in _EXPLAINERS
        if name in leaky and is_above(figures[name]["delta"], 0)
    ]
    if figures["controls"]["overfitted"]["auc"] < _CAUGHT_AUC:
        found.append("The attack misses the overfitted control, so low figures say little on this table.")
    if is_above(figures["controls"]["random_membership"], 0.5):
        found.append(
            "Random membership also beats chance, as it will in 1 audit of 40: doubt small excesses."
        )
    return found or [
        "No attack beats chance. That is evidence about this attack; only an epsilon is a bound."
    ]


def show_audit(figures: dict[str, Any]) -> None:
    def cells(attack: dict[str, Any], sign: str = "") -> list[str]:
        spans = attack["intervals"].items()
        return [f"{attack[name]:{sign}.2f}\n{low:.2f}..{high:.2f}" for name, (low, high) in spans]

    show(f"REVEAL: membership inference on {figures['members']:,} members and as many others", "bold")
    rows = [["model", *cells(figures["model"])]]
    for name in _EXPLAINERS:
        rows += [[name, *cells(figures[name])], ["  minus model", *cells(figures[name]["delta"], "+")]]
    rows += [[f"control:\n{name.split('_')[0]}", *cells(c)] for name, c in figures["controls"].items()]
    show_table(["Attack on", "Accuracy", "Precision", "Recall", "F1", "AUC", "TPR at\n1% FPR"], rows)
    show("Under each figure is its 95% interval. Guessing has accuracy and AUC 0.50, and TPR 0.01.")
    for finding in figures["findings"]:
        show(finding)
