"""Scores that too few held-out people stand behind are withheld, and `prepare` says why."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from scfe_joint.model.shares.output_heads import Head
from scfe_joint.report.terminal import show_prepared
from scfe_joint.training.held_out_quality_checks import open_column_scores
from scfe_joint.training.train_model_and_generator import split_rows
from scfe_mpc.fixed_point import to_fixed
from tests.support.rehearsals import in_threads, quick_rehearsal
from tests.support.shares import run_with_helper, split

RARE_CLASS = Path(__file__).parents[3] / "cases" / "rare-class.csv"
SETUP = SimpleNamespace(
    bob=[SimpleNamespace(kind="number"), SimpleNamespace(kind="category")],
    generator_heads=(Head(kind="value", sees=0), Head(kind="choice", size=2, sees=0)),
    heads_of_columns=[range(1), range(1, 2)],
)


@pytest.mark.parametrize(("rows", "filled"), [(60, 2), (60, 19), (60, 20), (19, 19), (20, 20)])
def test_a_columns_score_needs_twenty_people(rows, filled):
    rng = np.random.default_rng(0)
    labels = np.column_stack([rng.normal(size=rows), np.eye(2)[rng.integers(2, size=rows)]])
    outputs = labels + [0.3, 0, 0] * rng.normal(size=labels.shape)
    labels[filled:, 0] = np.nan
    hers, his = split(to_fixed(outputs))
    opened = run_with_helper(
        lambda e, _: open_column_scores(e, SETUP, hers, None),
        lambda e, _: open_column_scores(e, SETUP, his, labels),
    )
    assert opened[1] == (None, None)
    r2 = pytest.approx(r2_score(labels[:filled, 0], outputs[:filled, 0]), abs=1e-3)
    assert opened[0] == (r2 if filled >= 20 else None, 1 if rows >= 20 else None)


def test_prepare_gives_no_auc_for_an_absent_class_and_no_score_for_a_thin_column(tmp_path, capsys, caplog):
    frame = pd.read_csv(RARE_CLASS).rename(columns={"fraud": "score"})
    training, held_out = split_rows(len(frame), 0)
    frame = frame.sort_values("score", ascending=False, kind="stable").set_axis([*training, *held_out])
    frame.insert(0, "id", [f"{number:04d}" for number in frame.index])
    frame.loc[[*training[40:], *held_out[2:]], "savings"] = np.nan
    rehearsal = quick_rehearsal(tmp_path, frame, bob=["savings", "usage"], study={"protection": "plain"})
    with in_threads(rehearsal) as alice:
        prepared = alice.prepare()
    assert (prepared.auc, prepared.absent_classes) == (None, ("1",))
    assert [own.score is None for own in prepared.generator.values()] == [True, False]
    assert rehearsal.synthetic()["savings"].nunique() > 5
    show_prepared(prepared)
    shown = " ".join(capsys.readouterr().out.split())
    assert "No held-out row has class 1" in shown and "savings not scored" in shown
    assert prepared.beats_guess is None and "AUC" not in shown and "no better than a guess" not in caplog.text
