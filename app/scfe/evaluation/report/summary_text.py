"""An evaluation as tables and sentences, which the terminal and the page share."""

from collections.abc import Mapping
from typing import NamedTuple

from scfe.evaluation.result_types import Advice, ColumnFit, Evaluation, Method, Quality, Scores, Source
from scfe_core.cli.console import show, show_table
from scfe_joint.report.formatting import number, untested

SOURCES: dict[Source, str] = {"real": "Real", "central": "Central synthetic", "synthetic": "Synthetic"}
METHODS: dict[Method, str] = {
    "sparse": "Sparse",
    "pool": "Pool",
    "central": "Central synthetic",
    "real": "Real rows",
}
METRICS = {"r2": "R²", "mae": "MAE", "rmse": "RMSE", "accuracy": "Accuracy", "auc": "AUC"}
_GROUPS = {"alice": "Within Alice's", "bob": "Within Bob's", "across": "Across the parties"}
_COLUMNS_ON_TERMINAL = 12
_ADVICE = {
    "people_with_any": "People with an option",
    "people_with_three": "People with three or more",
    "meets_goal": "Meet the goal",
    "keeps_rules": "Keep every rule and relation",
    "sure": "Are marked as sure",
    "has_idle_change": "Hold an idle change",
    "contains_better": "Contain a better option",
    "has_change_for_margin": "Hold a change only for the margin",
    "columns_changed": "Columns changed, mean",
    "median_gain": "Predicted gain, median",
    "survives_retraining": "Survive a retraining",
    "survives_as_asked_anew": "The same, in percent of the new prediction",
    "half_gain_under_trees": "Gain half of what was asked, by independent trees",
    "wrong_way_under_trees": "Go the wrong way, by those trees",
}


class Grid(NamedTuple):
    headers: list[str]
    rows: list[list[str]]


def as_markdown(grid: Grid) -> str:
    lines = (grid.headers, ["---"] * len(grid.headers), *grid.rows)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def figure(value: float | None, form: str = "z.3f") -> str:
    return "n/a" if value is None else format(value, form)


def share(value: float | None) -> str:
    """Never rounded to all or to none."""
    return figure(value and (1 if value == 1 else min(max(value, 0.001), 0.999)), ".1%").replace(".0%", "%")


def _score_cells(scores: Scores) -> list[str]:
    return [number(own or 0, 3) if name in ("mae", "rmse") else figure(own) for name, own in scores.items()]


def model_grid(evaluation: Evaluation) -> Grid:
    scores = evaluation.scores
    guess = "Always the mean" if scores.metric == "r2" else "Always the commonest class"
    rows = {"Alice and Bob": scores.joint, "Alice alone": scores.alice_alone, guess: scores.guess}
    return Grid(
        ["Model", *(METRICS[name] for name in scores.joint)],
        [[name, *_score_cells(own)] for name, own in rows.items()],
    )


def gain_sentence(evaluation: Evaluation) -> str:
    scores, (low, high) = evaluation.scores, evaluation.scores.gain_interval
    verdict = (
        "Bob's columns help"
        if low > 0
        else "The model is worse with Bob's columns"
        if high < 0
        else "The held-out rows do not show that Bob's columns help"
    )
    metric = METRICS[scores.metric]
    gain = f"{verdict}: {metric} changes by {scores.gain:+z.3f} (95% interval {low:+z.3f} to {high:+z.3f})."
    return f"{gain} {untested(scores.absent_classes)}" if scores.absent_classes else gain


def worst_first(evaluation: Evaluation) -> list[ColumnFit]:
    return sorted(evaluation.synthetic.columns, key=lambda column: -column.hellinger["synthetic"])


def column_grid(evaluation: Evaluation) -> Grid:
    return Grid(
        ["Hellinger distance", "Held by", "Synthetic", "Central synthetic"],
        [
            [
                own.name,
                own.owner.title(),
                figure(own.hellinger["synthetic"]),
                figure(own.hellinger["central"]),
            ]
            for own in worst_first(evaluation)
        ],
    )


def correlation_grid(evaluation: Evaluation) -> Grid:
    own = evaluation.synthetic.correlations
    gaps = {_GROUPS[group]: (gap, own.gaps["central"][group]) for group, gap in own.gaps["synthetic"].items()}
    gaps["Across, by rank"] = own.rank_gaps["synthetic"], own.rank_gaps["central"]
    return Grid(
        ["Error of correlations", "Mean", "Mean, central", "Largest", "Between"],
        [
            [name, *map(figure, (gap.mean, central.mean, gap.largest)), " and ".join(gap.pair)]
            for name, (gap, central) in gaps.items()
        ],
    )


def usefulness_grid(evaluation: Evaluation) -> Grid:
    synthetic = evaluation.synthetic
    held_out = [f"Held-out {METRICS[name]}" for name in synthetic.trained_on["real"].held_out]
    return Grid(
        ["SVM trained on", "Rows", "Cross-validation", *held_out, "Detection AUC"],
        [
            [
                SOURCES[source],
                f"{own.rows:,}",
                f"{own.cross_validation:.2f} ± {own.cross_validation_spread:.2f}",
                *_score_cells(own.held_out),
                figure(synthetic.detection_auc[source], ".2f"),
            ]
            for source, own in synthetic.trained_on.items()
        ],
    )


def quality_grid(qualities: Mapping[str, Quality], k: int) -> Grid:
    own = qualities.values()
    rows = {
        "People with at least one": [share(q.people_with_any) for q in own],
        f"People with all {k}": [share(q.people_with_all) for q in own],
        "Meet the goal": [share(q.meets_goal) for q in own],
        "Keep the constraints": [share(q.keeps_constraints) for q in own],
        "Columns changed (mean L0)": [figure(q.mean_l0, ".2f") for q in own],
        "Median L1": [figure(q.median_l1) for q in own],
        "Median L2": [figure(q.median_l2) for q in own],
        "Distance to real rows": [figure(q.median_neighbour_distance) for q in own],
        "Different change sets per person": [figure(q.mean_change_sets, ".1f") for q in own],
        "L1 between a person's options": [figure(q.mean_spread) for q in own],
    }
    return Grid(["Counterfactuals", *qualities], [[name, *cells] for name, cells in rows.items()])


def advice_grid(columns: Mapping[str, Advice]) -> Grid:
    """Without the figures that are known for none of them."""
    rows = []
    for key, name in _ADVICE.items():
        values = [getattr(own, key) for own in columns.values()]
        if any(value is not None for value in values):
            rows.append([name, *(figure(v, ".2f") if key == "columns_changed" else share(v) for v in values)])
    return Grid(["Could they be sent?", *columns], rows)


def named_qualities(evaluation: Evaluation) -> dict[str, Quality]:
    return {METHODS[method]: own for method, own in evaluation.counterfactuals.methods.items()}


def goal_sentence(evaluation: Evaluation) -> str:
    own = evaluation.counterfactuals
    return (
        f"{own.people} held-out people each ask for {own.k} ways to reach the goal “{own.goal}”. "
        f"Real people lie {own.real_neighbour_distance:.3f} from the real rows nearest to them."
    )


def show_evaluation(evaluation: Evaluation) -> None:
    kind = f"{evaluation.kind}, {evaluation.protection}"
    show(f"Model {evaluation.model} ({kind}) predicts {evaluation.target}", "bold")
    show(f"It was trained on {evaluation.training_rows:,} people; {evaluation.held_out_rows:,} are held out.")
    _show_grid(model_grid(evaluation))
    show(gain_sentence(evaluation))
    show(f"\n{evaluation.synthetic_rows:,} synthetic rows", "bold")
    show("Central synthetic rows are the baseline: they are made with all the columns in one place.")
    headers, rows = column_grid(evaluation)
    _show_grid(Grid(headers, rows[:_COLUMNS_ON_TERMINAL]))
    if len(rows) > _COLUMNS_ON_TERMINAL:
        show(f"The report has the other {len(rows) - _COLUMNS_ON_TERMINAL}, which fit better.\n")
    _show_grid(correlation_grid(evaluation))
    _show_grid(usefulness_grid(evaluation))
    show("A detection AUC of 0.5 means that boosted trees cannot tell those rows from held-out people.")
    show("\nCounterfactuals", "bold")
    show(goal_sentence(evaluation))
    _show_grid(quality_grid(named_qualities(evaluation), evaluation.counterfactuals.k))
    show("The last two are the paper's baselines, which see all the data and ignore the constraints.\n")
    advice = evaluation.counterfactuals.advice
    _show_grid(advice_grid({METHODS["sparse"]: advice}))
    if advice.options and advice.survives_retraining is None:
        show("To ask for your own goal, and to see which options survive a retraining, add --goal.")


def _show_grid(grid: Grid) -> None:
    show_table(*grid)
    show()
