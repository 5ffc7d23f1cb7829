"""A release and its scores, as JSON and for the terminal."""

import json
from typing import Any

from scfe_core.cli.console import show, show_table
from scfe_sites.data.bins import Bins
from scfe_sites.explanations.rules import conditions
from scfe_sites.results.federated_model import Release
from scfe_sites.results.scores import Scores

Report = dict[str, Any]
_TRUSTED_COSINE = 0.9


def describe(release: Release, scores: Scores | None = None) -> Report:
    """Without scores on real rows, the rules' figures are those on the coordinator's synthetic rows."""
    summary, classes, bins = release.summary, release.schema.classes, Bins.of(release.schema)
    ruled = scores.rules if scores else summary.rules
    premises = [conditions(rule.premise, bins) for rule in ruled.rules]
    listed = zip([*premises, []], ruled.labels, ruled.coverages, ruled.fidelities, strict=True)
    report: Report = {
        "model": summary.id,
        "target": release.schema.target,
        "epsilon_spent": summary.epsilon_spent,
        "delta": None if summary.epsilon_spent is None else summary.delta,
    }
    if scores:
        report |= {
            "rows": scores.rows,
            "accuracy": scores.accuracy,
            "majority_accuracy": scores.majority_accuracy,
            "shap": {"cosine": scores.cosine, "reference": scores.reference, "rows": scores.shapley_rows},
        }
    report["rules"] = {
        "count": len(premises),
        "mean_length": sum(map(len, premises)) / max(len(premises), 1),
        "fidelity": ruled.fidelity,
        "majority_fidelity": ruled.majority,
        "coverage": ruled.coverage,
        "measured_on": "real" if scores else "synthetic",
        "covered_by_epsilon": summary.epsilon_spent is not None,
        "list": [
            {
                "if": premise,
                "then": classes[label],
                "coverage": share,
                "fidelity": fidelity if share else None,
            }
            for premise, label, share, fidelity in listed
        ],
    }
    return report


def show_report(report: Report, as_json: bool) -> None:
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


def _show_rules(rules: Report, target: str) -> None:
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
