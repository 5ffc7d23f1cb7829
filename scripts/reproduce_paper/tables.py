"""Tables I to VI in Markdown: the published figures, our run of the paper's method, and ours."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from measures import NAMES, Run
from rehearsals import BOBS_COLUMNS, CONFIGS

from scfe.evaluation.measures.counterfactuals import K
from scfe.evaluation.report.summary_text import Grid, as_markdown, figure, quality_grid
from scfe_core.config.loading import read_yaml

Rows = Iterable[list[str]]
Published = dict[str, Any]


def print_tables(paper: Run, ours: Run) -> None:
    published, runs = read_yaml(CONFIGS / "published.yaml"), (paper, ours)
    three = ["Published", paper.title, ours.title]
    _print("Held-out R² of the model; of the generator", ["Bob holds", *three], _networks(published, runs))
    _print("Table I: Hellinger distance, distributed; central", ["Column", *three], _one(published, runs))
    _print("Table II: cross-validation; R²; MAE; RMSE", ["SVR trained on", *three], _two(published, runs))
    _print("Table III: R²; MAE; MSE", ["Rows", "Epochs", *three], _three(published, paper, ours))
    sparse = [*three[:2], f"{ours.title}, pool", f"{ours.title}, sparse"]
    _print("Table IV: median L1", ["Candidates", *sparse], _four(published, paper, ours))
    _print("Table V: median L1 of one column", ["Column", "Candidates", *three], _five(published, runs))
    trees = f"{ours.title}, trees: R²"
    _print(
        "Table VI: cross-validation; R²; MAE; exact guesses",
        ["Column", "Rows revealed", *three, trees],
        _six(published, paper, ours),
    )
    qualities = {column: ours.quality(column, "sparse") for column in BOBS_COLUMNS}
    qualities["median_income, constrained"] = ours.quality("median_income", "sparse", is_constrained=True)
    _print("Sparse candidates, by Bob's column", *quality_grid(qualities, K))


def _print(title: str, headers: list[str], rows: Rows) -> None:
    print(f"\n### {title}\n\n{as_markdown(Grid(headers, list(rows)))}", flush=True)


def _cell(*parts: str | float | None) -> str:
    return "; ".join(part if isinstance(part, str) else figure(part) for part in parts)


def _networks(published: Published, runs: Sequence[Run]) -> Iterator[list[str]]:
    for column in BOBS_COLUMNS:
        models = [run.subjects[column].twin.alice for run in runs]
        theirs = _cell(published["table_3"]["original"]["10"][0], published["generator_r2"][column])
        yield [column, theirs, *(_cell(own.trained.score, own.generated.scores[0]) for own in models)]


def _one(published: Published, runs: Sequence[Run]) -> Iterator[list[str]]:
    for column, theirs in published["table_1"].items():
        distances = [run.fit(column).hellinger for run in runs]
        yield [column, _cell(*theirs), *(_cell(own["synthetic"], own["central"]) for own in distances)]


def _two(published: Published, runs: Sequence[Run]) -> Iterator[list[str]]:
    def cell(run: Run, table: str) -> str:
        own = run.usefulness(table)
        errors = ((own.held_out[name] or 0) / run.span(table) for name in ("mae", "rmse"))
        return _cell(
            f"{own.cross_validation:.2f} ± {own.cross_validation_spread:.2f}", own.held_out["r2"], *errors
        )

    for table, theirs in published["table_2"].items():
        yield [NAMES[table], _cell(*theirs), *(cell(run, table) for run in runs)]


def _three(published: Published, paper: Run, ours: Run) -> Iterator[list[str]]:
    def cell(run: Run, table: str, epochs: int | None) -> str:
        own, span = run.recomputed(table, epochs), run.span(table)
        return _cell(own["r2"], own["mae"] / span, f"{(own['rmse'] / span) ** 2:.4f}")

    for table, by_epochs in published["table_3"].items():
        for place, (epochs, theirs) in enumerate(by_epochs.items()):
            default = "" if place else cell(ours, table, None)
            yield [NAMES[table], epochs, _cell(*theirs), cell(paper, table, int(epochs)), default]


def _four(published: Published, paper: Run, ours: Run) -> Iterator[list[str]]:
    for table, name in NAMES.items():
        whole = (_cell(run.quality(table).median_l1) for run in (paper, ours))
        sparse = _cell(ours.quality(table, "sparse").median_l1) if table in BOBS_COLUMNS else ""
        yield [name, published["table_4"].get(table, ""), *whole, sparse]


def _five(published: Published, runs: Sequence[Run]) -> Iterator[list[str]]:
    for column, figures in published["table_5"].items():
        for table, theirs in zip(("original", "central", column), figures, strict=True):
            yield [
                column,
                NAMES[table],
                theirs,
                *(f"{run.changes(table)[column].median():.4f}" for run in runs),
            ]


def _six(published: Published, paper: Run, ours: Run) -> Iterator[list[str]]:
    def cell(own: dict[str, Any]) -> str:
        validation = f"{own['cross_validation']:z.2f} ± {own['cross_validation_std']:.2f}"
        return _cell(validation, f"{own['r2']:z.2f}", f"{own['mae']:.2f}", str(own["exact"]))

    for column, by_rows in published["table_6"].items():
        for place, (rows, theirs) in enumerate(by_rows.items()):
            svr = (cell(run.inference(column)["svr"][place]) for run in (paper, ours))
            yield [column, rows, _cell(*theirs), *svr, f"{ours.inference(column)['trees'][place]['r2']:z.2f}"]
