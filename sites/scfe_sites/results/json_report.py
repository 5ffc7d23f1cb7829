"""What `--json` prints about a federated model: its privacy cost, its rules and its scores on real rows."""

from typing import Any

import numpy as np

from scfe_sites.data.bins import Bins
from scfe_sites.data.schema import Rows
from scfe_sites.explanations.fastshap import Explainer, exact_shapley, mean_cosine, sampled_shapley
from scfe_sites.explanations.rules import RuleList, conditions, labels_of
from scfe_sites.results.federated_model import Release

Report = dict[str, Any]
_MAX_ENUMERATED_COLUMNS = 16
_SHAPLEY_ROWS = 100
_SHAPLEY_CELLS = 3000
"""Rows times columns. It keeps the reference affordable on a wide table."""


def describe(release: Release, rows: Rows | None = None) -> Report:
    """Without real `rows` to score on, the rules' figures are those on the coordinator's synthetic rows."""
    summary, rules, bins = release.summary, release.summary.rules, Bins.of(release.schema)
    report: Report = {
        "model": summary.id,
        "target": release.schema.target,
        "epsilon_spent": summary.epsilon_spent,
        "delta": None if summary.epsilon_spent is None else summary.delta,
    }
    if rows:
        answers = release.model.predict(rows.values)
        rules = RuleList.measured(rules.rules, rules.default, bins.place(rows.values), answers)
        report |= {
            "rows": len(rows),
            "accuracy": float(np.mean(answers == rows.labels)),
            "majority_accuracy": float(np.bincount(rows.labels).max() / len(rows)),
            "shap": shapley_agreement(release.explainer, rows),
        }
    premises = [conditions(rule.premise, bins) for rule in rules.rules]
    classes = [release.schema.classes[label] for label in labels_of(rules.rules, rules.default)]
    listed = zip([*premises, []], classes, rules.coverages, rules.fidelities, strict=True)
    report["rules"] = {
        "count": len(premises),
        "mean_length": sum(map(len, premises)) / max(len(premises), 1),
        "fidelity": rules.fidelity,
        "majority_fidelity": rules.majority,
        "coverage": rules.coverage,
        "measured_on": "real" if rows else "synthetic",
        "covered_by_epsilon": summary.epsilon_spent is not None,
        "list": [
            {"if": premise, "then": label, "coverage": share, "fidelity": fidelity if share else None}
            for premise, label, share, fidelity in listed
        ],
    }
    return report


def shapley_agreement(explainer: Explainer, rows: Rows) -> Report:
    """The cosine between the explainer's values and the surrogate's Shapley values, on some of the rows."""
    game, columns, rng = explainer.game, rows.values.shape[1], np.random.default_rng(0)
    sample = rows.values[rng.permutation(len(rows))[: min(_SHAPLEY_ROWS, _SHAPLEY_CELLS // columns)]]
    is_exact = columns <= _MAX_ENUMERATED_COLUMNS
    reference = exact_shapley(game, sample) if is_exact else sampled_shapley(game, sample, rng)
    cosine = mean_cosine(explainer.attribute(sample), reference)
    return {"cosine": cosine, "reference": "exact" if is_exact else "sampled", "rows": len(sample)}
