"""Takes every measure of one rehearsal, and reports them."""

import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from threadpoolctl import threadpool_limits

from scfe.evaluation.evaluated_model import JoinedModel
from scfe.evaluation.measures.advice_quality import advice
from scfe.evaluation.measures.counterfactuals import Benchmark, Explainer, K
from scfe.evaluation.measures.independent_models import ReferenceModel, independent_trees, retrained
from scfe.evaluation.measures.prediction_scores import model_scores
from scfe.evaluation.measures.synthetic_fidelity import column_fits, correlations, detection_auc
from scfe.evaluation.measures.synthetic_utility import usefulness
from scfe.evaluation.report.page import write_evaluation
from scfe.evaluation.report.summary_text import show_evaluation
from scfe.evaluation.result_types import CounterfactualScores, Evaluation, Method, Source, SyntheticScores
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
    joined, report = JoinedModel.of(Rehearsal(folder)), report or folder / "evaluation.html"
    check_report_path(report)
    evaluation = evaluate(joined, goal)
    (show_json if as_json else show_evaluation)(evaluation)
    write_evaluation(evaluation, report)


def evaluate(joined: JoinedModel, goal: str | None = None) -> Evaluation:
    """With a `goal`, the model is also trained again, to see which options survive that."""
    started, again = time.monotonic(), None
    people = min(max(_SEARCHED_CELLS // joined.synthetic.size, _PEOPLE[0]), _PEOPLE[1])
    benchmark = _default_benchmark(joined, people) if goal is None else Benchmark(joined, people, goal)
    if goal is not None:
        with progress("Training again, with another seed"), TemporaryDirectory(prefix="scfe-") as scratch:
            again = retrained(joined, Path(scratch))
    with threadpool_limits(1):  # scikit-learn's threads spin against each other on a busy machine
        with progress("Scoring the model, with Bob and without") as tick:
            scores = model_scores(joined, tick)
        with progress("Making central synthetic rows, as a baseline") as tick:
            central = joined.central(tick)
        with progress("Measuring the synthetic rows") as tick:
            synthetic = _synthetic_scores(joined, central, tick)
        with progress("Finding counterfactuals") as tick:
            counterfactuals = _counterfactual_scores(joined, benchmark, central, again, tick)
    return Evaluation(
        model=joined.twin.alice.id,
        kind=joined.setup.preparation.model,
        protection=joined.setup.preparation.protection,
        target=joined.outcome.column.name,
        training_rows=len(joined.training),
        held_out_rows=len(joined.held_out),
        synthetic_rows=len(joined.synthetic),
        scores=scores,
        synthetic=synthetic,
        counterfactuals=counterfactuals,
        seconds=round(time.monotonic() - started, 1),
    )


def _default_benchmark(joined: JoinedModel, people: int) -> Benchmark:
    """The rules let people improve, so the paper's goal would find no options where higher is worse."""
    if goal := common_goal(joined.alice, joined.outcome, joined.numbers(joined.held_out)):
        with suppress(InputError):  # everyone may meet it already
            return Benchmark(joined, people, goal)
    return Benchmark(joined, people)


def _synthetic_scores(joined: JoinedModel, central: Floats, tick: Tick) -> SyntheticScores:
    sources: dict[Source, Floats] = {"real": joined.real, "central": central, "synthetic": joined.synthetic}
    trained_on, detection = {}, {}
    for done, (source, rows) in enumerate(sources.items()):
        tick(done / len(sources))
        trained_on[source] = usefulness(joined, rows)
        detection[source] = detection_auc(joined.schema, joined.held_out, rows)
    return SyntheticScores(
        columns=column_fits(joined, sources),
        correlations=correlations(joined, sources),
        trained_on=trained_on,
        detection_auc=detection,
    )


def _counterfactual_scores(
    joined: JoinedModel, benchmark: Benchmark, central: Floats, again: ReferenceModel | None, tick: Tick
) -> CounterfactualScores:
    others: dict[Method, Explainer] = {
        "pool": benchmark.ours("pool"),
        "central": benchmark.nearest_of(central),
        "real": benchmark.nearest_of(joined.real),
    }
    sparse, answers = [], dict[Method, list[Floats]]()
    for done, case in enumerate(benchmark.cases):
        tick(done / len(benchmark.cases))
        sparse.append(benchmark.answer(case))
        answers.setdefault("sparse", []).append(sparse[-1].values)
        for method, explain in others.items():
            answers.setdefault(method, []).append(explain(case))
    return CounterfactualScores(
        people=len(benchmark.cases),
        k=K,
        goal=benchmark.goal,
        real_neighbour_distance=benchmark.real_neighbour_distance,
        methods={method: benchmark.quality(rows) for method, rows in answers.items()},
        advice=advice(joined, benchmark.cases, sparse, independent_trees(joined), again),
    )
