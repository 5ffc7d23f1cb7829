import base64
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml

from scfe.evaluation import run
from scfe.evaluation.evaluated_model import JoinedModel
from scfe.evaluation.measures.counterfactuals import Benchmark
from scfe.evaluation.measures.prediction_scores import model_scores
from scfe.evaluation.run import run_evaluation
from scfe.rehearsal import Rehearsal
from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import AliceConfig, BobConfig
from scfe_core.config.sections.decision_and_letter import Decision
from scfe_core.errors import InputError, StateError
from tests.support.rehearsals import people, prepared, quick_rehearsal

ODD_NAME = r"<b>$\frac$ 表"


@pytest.fixture(autouse=True)
def few_people(monkeypatch):
    monkeypatch.setattr(run, "_PEOPLE", (15, 15))


def in_plain(folder, frame, **settings):
    return prepared(quick_rehearsal(folder, frame, study={"protection": "plain"}, **settings))


def files_of(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def texts_of_plots(page):
    plots = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)
    return ["".join(ElementTree.fromstring(base64.b64decode(plot)).itertext()) for plot in plots]


def test_json_and_page_leave_the_rehearsal_as_it_was(regression, capsys):
    before = files_of(regression.folder)
    run_evaluation(regression.folder, as_json=True, report=None)
    result, after = json.loads(capsys.readouterr().out), files_of(regression.folder)
    page = after.pop(regression.folder / "evaluation.html").decode()
    assert after == before
    scores, methods = result["scores"], result["counterfactuals"]["methods"]
    assert scores["joint"]["r2"] == pytest.approx(regression._twin().alice.trained.score, abs=0.002)
    assert 0 < scores["gain_interval"][0] < scores["gain"] < scores["gain_interval"][1]
    assert methods["real"]["meets_goal"] == methods["central"]["meets_goal"] == 1
    assert methods["sparse"]["meets_goal"] == methods["sparse"]["keeps_constraints"] == 1
    assert methods["real"]["keeps_constraints"] < 0.5
    assert methods["sparse"]["mean_l0"] < methods["real"]["mean_l0"]
    assert f"{scores['alice_alone']['r2']:.3f}" in page
    assert len(texts_of_plots(page)) == 3


@pytest.mark.slow
def test_a_goal_of_ones_own_is_also_put_to_a_retrained_model(tmp_path, capsys):
    rehearsal = prepared(quick_rehearsal(tmp_path / "wide", study={"model": "wide"}))
    run_evaluation(rehearsal.folder, goal="+5%..", as_json=True, report=tmp_path / "page.html")
    trial = json.loads(capsys.readouterr().out)["counterfactuals"]
    assert (trial["goal"], trial["advice"]["meets_goal"], trial["advice"]["has_idle_change"]) == (
        "+5%..",
        1,
        0,
    )
    assert trial["advice"]["survives_retraining"] > 0.5
    assert "Survive a retraining" in (tmp_path / "page.html").read_text()


def test_classes_and_odd_names(tmp_path, capsys):
    frame = people(200, classes=["low", "middle", "high"]).rename(columns={"plan": ODD_NAME})
    frame.loc[0, "score"], frame.loc[1, "score"] = "rare", "untested"  # held out, and trained on
    rehearsal = in_plain(tmp_path / "classes", frame)
    run_evaluation(rehearsal.folder, as_json=False, report=tmp_path / "page.html")
    shown, page = capsys.readouterr().out, (tmp_path / "page.html").read_text()
    assert f"{rehearsal._twin().alice.trained.score:.3f}" in shown
    assert "AUC" in shown and "second likeliest class" in shown and ODD_NAME in shown
    assert all("No held-out row has class untested," in " ".join(text.split()) for text in (shown, page))
    assert "<b>" not in page and ODD_NAME in texts_of_plots(page)[-1]
    assert not (rehearsal.folder / "evaluation.html").exists()


def test_the_wide_model_scores_as_prepare_did(tmp_path):
    frame = people(classes=["low", "high"])
    study = {"study": {"synthetic_rows": 200, "synthesizer_epochs": 1}}
    subject = JoinedModel.of(prepared(quick_rehearsal(tmp_path, frame, alice=study)))
    scores, trained = model_scores(subject, lambda _: None), subject.twin.alice.trained
    assert subject.setup.preparation.model == "wide"
    assert scores.joint["accuracy"] == pytest.approx(trained.score, abs=0.002)
    assert scores.alice_alone["auc"] == pytest.approx(trained.alone)


def test_a_useless_bob_and_an_outcome_far_from_zero(tmp_path):
    frame = people().assign(noise=np.random.default_rng(1).normal(size=400).round(2))
    frame["score"] += 10_000
    subject = JoinedModel.of(in_plain(tmp_path, frame, bob=["noise"]))
    assert model_scores(subject, lambda _: None).gain == pytest.approx(0, abs=0.05)
    trial = Benchmark(subject, 10)  # a tenth more is out of reach here
    assert trial.quality([trial.ours("sparse")(case) for case in trial.cases]).people_with_any >= 0.8


@pytest.mark.parametrize(("goal", "used"), [("..175", "..175"), ("..9999", "higher")])
def test_the_default_goal_is_the_decisions_unless_everyone_meets_it(regression, goal, used):
    alice, bob = regression._configs()
    deciding = alice.model_copy(update={"decision": Decision(goal=goal, met="met", unmet="unmet")})
    assert run._default_benchmark(JoinedModel(deciding, bob), 5).goal.endswith(used)


def test_refusals_come_before_the_work(regression, tmp_path):
    with pytest.raises(InputError, match="not a rehearsal"):
        run_evaluation(tmp_path, as_json=False, report=None)
    with pytest.raises(StateError, match="no model yet"):
        run_evaluation(quick_rehearsal(tmp_path).folder, as_json=False, report=None)
    with pytest.raises(InputError, match="cannot write a report"):
        run_evaluation(regression.folder, as_json=False, report=tmp_path / "absent" / "page.html")


def test_the_papers_settings_make_valid_configs(tmp_path):
    settings = yaml.safe_load((Path(__file__).parents[3] / "configs/paper/method.yaml").read_text())
    rehearsal = Rehearsal.from_frame(
        tmp_path,
        people(),
        target="score",
        bob=["income"],
        alice_settings=settings["alice"],
        bob_settings=settings["bob"],
    )
    assert load_config(rehearsal.config("alice"), AliceConfig).study.protection == "plain"
    assert load_config(rehearsal.config("bob"), BobConfig).policy.allow_plain
