"""Takes every measure of one rehearsal, and reports them."""

import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from threadpoolctl import threadpool_limits

from scfe.evaluation.joined_model import Subject
from scfe.evaluation.measures.advice import advice
from scfe.evaluation.measures.counterfactuals import Explainer, K, Trial
from scfe.evaluation.measures.independent_models import Judge, independent_trees, retrained
from scfe.evaluation.measures.prediction_scores import model_scores
from scfe.evaluation.measures.synthetic_fidelity import column_fits, correlations, detection_auc
from scfe.evaluation.measures.synthetic_utility import usefulness
from scfe.evaluation.report.page import write_evaluation
from scfe.evaluation.report.summary import show_evaluation
from scfe.evaluation.results import CounterfactualScores, Evaluation, Method, Source, SyntheticScores
from scfe.rehearsal import Rehearsal
from scfe_alice.goal.default_goal import common_goal
from scfe_core.cli.console import progress, show_json
from scfe_core.errors import InputError
from scfe_core.type_aliases import Floats, Tick
from scfe_joint.report.html_pages import check_report_path

_PEOPLE = (20, 100)
_SEARCHED_CELLS = 100_000_000
"""Each person's search reads every synthetic cell, so a large table gets fewer people."""


def run_evaluation(folder: Path, *, as_json: bool, report: Path | None, goal: str | None = None) -> None:
    subject, report = Subject.of(Rehearsal(folder)), report or folder / "evaluation.html"
    check_report_path(report)
    evaluation = evaluate(subject, goal)
    (show_json if as_json else show_evaluation)(evaluation)
    write_evaluation(evaluation, report)


def evaluate(subject: Subject, goal: str | None = None) -> Evaluation:
    """With a `goal`, the model is also trained again, to see which options survive that."""
    started, again = time.monotonic(), None
    people = min(max(_SEARCHED_CELLS // subject.synthetic.size, _PEOPLE[0]), _PEOPLE[1])
    trial = _default_trial(subject, people) if goal is None else Trial(subject, people, goal)
    if goal is not None:
        with progress("Training again, with another seed"), TemporaryDirectory(prefix="scfe-") as scratch:
            again = retrained(subject, Path(scratch))
    with threadpool_limits(1):  # scikit-learn's threads spin against each other on a busy machine
        with progress("Scoring the model, with Bob and without") as tick:
            scores = model_scores(subject, tick)
        with progress("Making central synthetic rows, as a baseline") as tick:
            central = subject.central(tick)
        with progress("Measuring the synthetic rows") as tick:
            synthetic = _synthetic_scores(subject, central, tick)
        with progress("Finding counterfactuals") as tick:
            counterfactuals = _counterfactual_scores(subject, trial, central, again, tick)
    return Evaluation(
        model=subject.twin.alice.id,
        kind=subject.setup.preparation.model,
        protection=subject.setup.preparation.protection,
        target=subject.outcome.column.name,
        training_rows=len(subject.training),
        held_out_rows=len(subject.held_out),
        synthetic_rows=len(subject.synthetic),
        scores=scores,
        synthetic=synthetic,
        counterfactuals=counterfactuals,
        seconds=round(time.monotonic() - started, 1),
    )


def _default_trial(subject: Subject, people: int) -> Trial:
    """The rules let people improve, so the paper's goal would find no options where higher is worse."""
    if goal := common_goal(subject.alice, subject.outcome, subject.numbers(subject.held_out)):
        with suppress(InputError):  # everyone may meet it already
            return Trial(subject, people, goal)
    return Trial(subject, people)


def _synthetic_scores(subject: Subject, central: Floats, tick: Tick) -> SyntheticScores:
    sources: dict[Source, Floats] = {"real": subject.real, "central": central, "synthetic": subject.synthetic}
    trained_on, detection = {}, {}
    for done, (source, rows) in enumerate(sources.items()):
        tick(done / len(sources))
        trained_on[source] = usefulness(subject, rows)
        detection[source] = detection_auc(subject.schema, subject.held_out, rows)
    return SyntheticScores(
        columns=column_fits(subject, sources),
        correlations=correlations(subject, sources),
        trained_on=trained_on,
        detection_auc=detection,
    )


def _counterfactual_scores(
    subject: Subject, trial: Trial, central: Floats, again: Judge | None, tick: Tick
) -> CounterfactualScores:
    others: dict[Method, Explainer] = {
        "pool": trial.ours("pool"),
        "central": trial.nearest_of(central),
        "real": trial.nearest_of(subject.real),
    }
    sparse, answers = [], dict[Method, list[Floats]]()
    for done, case in enumerate(trial.cases):
        tick(done / len(trial.cases))
        sparse.append(trial.answer(case))
        answers.setdefault("sparse", []).append(sparse[-1].values)
        for method, explain in others.items():
            answers.setdefault(method, []).append(explain(case))
    return CounterfactualScores(
        people=len(trial.cases),
        k=K,
        goal=trial.goal,
        real_neighbour_distance=trial.real_neighbour_distance,
        methods={method: trial.quality(rows) for method, rows in answers.items()},
        advice=advice(subject, trial.cases, sparse, independent_trees(subject), again),
    )
