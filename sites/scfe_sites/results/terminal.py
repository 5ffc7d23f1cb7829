"""Prints what `json_report.describe` gives, as JSON or for the terminal."""

import json
from typing import Any

from scfe_core.cli.console import show, show_table

_TRUSTED_COSINE = 0.9


def show_report(report: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(report))
        return
    show(f"Model {report['model']}", "bold")
    if report["epsilon_spent"] is None:
        show("Trained without differential privacy: no epsilon covers the networks or the rules.")
    else:
        show(
            f"It cost each site at most epsilon {report['epsilon_spent']:.3g} at delta {report['delta']:g}. "
            "That covers the model, the surrogate, the explainer and the rules."
        )
    if "accuracy" in report:
        shap = report["shap"]
        show(
            f"Accuracy on {report['rows']:,} rows: {report['accuracy']:.1%} "
            f"(always the commonest class: {report['majority_accuracy']:.1%})"
        )
        show(
            f"Attributions: cosine {shap['cosine']:.3f} to the surrogate's {shap['reference']} Shapley values"
        )
        if report["accuracy"] <= report["majority_accuracy"]:
            show("The model is no more accurate than a constant answer: it needs more rows or more epsilon.")
        if shap["cosine"] < _TRUSTED_COSINE:
            show("At this cosine, take only the largest attributions seriously.")
    _show_rules(report["rules"], report["target"])


def _show_rules(rules: dict[str, Any], target: str) -> None:
    show(f"\n{rules['count']} rules; the first that applies decides", "bold")
    show_table(
        ["If", target, "Coverage", "Fidelity"],
        (
            [
                "\nand ".join(rule["if"]) or "otherwise",
                rule["then"],
                f"{rule['coverage']:.1%}",
                "" if rule["fidelity"] is None else f"{rule['fidelity']:.1%}",
            ]
            for rule in rules["list"]
        ),
    )
    show(
        f"On {rules['measured_on']} rows they cover {rules['coverage']:.1%} and agree with the model on "
        f"{rules['fidelity']:.1%} (always its commonest answer: {rules['majority_fidelity']:.1%})."
    )
