"""What `prepare` prints about the worth of Bob's columns."""

import pytest

from scfe_joint.report.terminal import show_prepared
from scfe_joint.result_types import Prepared, Traffic


@pytest.mark.parametrize(
    ("metric", "score", "auc", "beats_alone", "first_score", "standing"),
    [
        (
            "r2",
            0.85,
            None,
            True,
            "Held-out R²: 0.850",
            "By R², the joint model is better than a guess, and better",
        ),
        ("accuracy", 0.95, 0.8, False, "Held-out AUC: 0.800", "but no better than Alice alone"),
        (
            "accuracy",
            None,
            None,
            True,
            "Alice alone, without Bob's columns: AUC 0.820",
            "No score was opened",
        ),
    ],
)
def test_it_judges_classes_by_auc_and_needs_no_score(
    metric, score, auc, beats_alone, first_score, standing, capsys
):
    prepared = Prepared(
        kind="wide",
        model="m",
        protection="sealed",
        aligned=100,
        training_rows=80,
        held_out_rows=20,
        synthetic_rows=10,
        metric=metric,
        score=score,
        auc=auc,
        baseline=None if metric == "r2" else 0.95,
        alice_alone=0.82,
        beats_guess=True,
        beats_alice_alone=beats_alone,
        generator={},
        seconds=1,
        steps={},
        traffic=Traffic(rounds=1, bytes=1),
    )
    show_prepared(prepared)
    shown = " ".join(capsys.readouterr().out.split())
    assert f"rows were made. {first_score}" in shown and standing in shown
