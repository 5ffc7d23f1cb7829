"""Measures the default options on five tables, and DiCE's on the same models and held-out people.

    python -m scripts.advice DATA [--tables loans,energy] [--people 100] [--set margin=1.5] [--dice random]

DATA holds housing.csv, adult.data and Telco-Customer-Churn.csv. For `--dice`, first run

    .venv/bin/pip install --target out/dice --no-deps dice-ml==0.12 raiutils
    .venv/bin/pip install --target out/dice jsonschema

and set PYTHONPATH=out/dice. The real nodes are then timed too. Each person is explained by every method in
turn, so that a busy machine slows all of them alike.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import random
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
import yaml

from scfe.evaluation.evaluated_model import JoinedModel
from scfe.evaluation.measures.advice_quality import GoalScale, advice
from scfe.evaluation.measures.counterfactuals import Answer, Benchmark, Case, K, mean, median
from scfe.evaluation.measures.independent_models import independent_trees, retrained
from scfe.evaluation.report.summary_text import advice_grid, as_markdown, figure, share
from scfe.rehearsal import Rehearsal
from scfe_alice.client import Alice
from scfe_core.cli.console import progress, run
from scfe_core.config.sections.study_and_policy import Search
from scfe_core.errors import InputError, StateError
from scfe_core.tables.table import Table
from scfe_core.type_aliases import Bools, Floats
from scfe_joint.report import formatting
from scfe_joint.search.constraints.feasible_set import differs
from scripts.advice.costs import costs
from scripts.advice.dice import Dice
from scripts.advice.sampling_error import second_opinions, with_error
from scripts.advice.tables import TABLES, Trialled

OURS = "Ours"
_TO_THE_END = {"max_iter": 2000, "early_stopping": True, "n_iter_no_change": 50}
"""The default hundred trees are too few for housing, where they miss what rooms per household are worth."""

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _subject(folder: Path, table: Trialled, study: dict[str, Any]) -> JoinedModel:
    """A model that is there already is kept. Settings of the search need no new one."""
    if not folder.exists():
        Rehearsal.from_frame(
            folder,
            table.frame,
            target=table.target,
            bob=table.bob,
            id=table.id,
            alice_settings={
                "columns": {name: {"change": "never"} for name in table.fixed},
                "study": {key: value for key, value in study.items() if key not in Search.model_fields},
            },
        )
    rehearsal = Rehearsal(folder)
    try:
        subject = JoinedModel.of(rehearsal)
    except StateError:
        with rehearsal.running() as alice:
            alice.prepare()
        subject = JoinedModel.of(rehearsal)
    own = type(subject.alice.study)(**subject.alice.study.model_dump(exclude_unset=True) | study)
    return JoinedModel(subject.alice.model_copy(update={"study": own}), subject.bob)


def _timed_beside_dice(
    subject: JoinedModel,
    folder: Path,
    cases: Sequence[Case],
    dices: dict[str, Dice],
    ours: Sequence[Answer],
    timed: int,
) -> tuple[dict[str, list[Answer]], dict[str, list[float]]]:
    answers: dict[str, list[Answer]] = {name: [] for name in dices}
    seconds: dict[str, list[float]] = {name: [] for name in (OURS, *dices)}
    with Rehearsal(folder).running(progress=False), Alice(subject.alice, progress=False) as alice:
        alice.explain(cases[0].id, cases[0].goal)  # starts the ranking workers
        for place, (case, clear) in enumerate(zip(cases, ours, strict=True)):
            if place < timed:
                started = time.perf_counter()
                (explanation,) = alice.explain(case.id, case.goal, k=K)
                seconds[OURS].append(time.perf_counter() - started)
                predictions = subject.outcome.predictions(subject.twin.outputs(clear.values))
                if predictions != [option.prediction for option in explanation.counterfactuals]:
                    raise RuntimeError("the nodes and their clear twin gave different answers")
            for name, dice in dices.items():
                started = time.perf_counter()
                rows = dice.explain(case)
                seconds[name].append(time.perf_counter() - started)
                answers[name].append(Answer(rows, np.zeros(len(rows), bool)))
    return answers, {name: own[:timed] for name, own in seconds.items()}


def _by_the_truth(
    subject: JoinedModel, table: Trialled, cases: Sequence[Case], answers: Sequence[Answer]
) -> dict[str, str]:
    if table.truth is None:
        return {}
    fields = subject.twin.people.fields
    is_noise = [field.name.startswith("noise") for field in fields]
    reached, anew, chances, noisy = list[Bools](), list[bool](), list[float](), list[bool]()
    for case, (rows, _) in zip(cases, answers, strict=True):
        true = table.truth(Table((), fields, np.vstack([case.values, rows])).to_frame())
        noisy.extend(np.ravel(differs(rows, case.values)[:, is_noise].any(axis=1)))
        if subject.outcome.classes:
            reached.append(true[1:] >= 0.5)
            chances.extend(true[1:])
        else:
            gauge = GoalScale.of(subject, case)
            reached.append(gauge.is_met(true[1:, None]))
            anew.extend(gauge.anew(case.goal, true[0]).is_met(true[1:, None]))
    figures = {
        "The same, in percent of the true outcome": mean(anew),
        "True chance, median": median(np.array(chances)),
        "Touch a noise column": mean(noisy),
    }
    shares = {name: share(value) for name, value in figures.items() if value is not None}
    return {"Truly reach the goal": with_error(reached)} | shares


def _print_options(subject: JoinedModel, case: Case, answer: Answer) -> None:
    fields, code = subject.twin.people.fields, case.target.code or 0
    numbers: Floats = subject.numbers(np.vstack([case.values, answer.values]))[:, code]
    print(f"{case.id}: {formatting.number(numbers[0])}")
    for row, is_sure, number in zip(*answer, numbers[1:], strict=True):
        changes = [
            f"{fields[at].name} {fields[at].show(case.values[at])} → {fields[at].show(row[at])}"
            for at in np.flatnonzero(differs(row, case.values))
        ]
        print(f"  {formatting.number(number)}{'' if is_sure else ' (not sure)'}: {', '.join(changes)}")


@app.command(help=__doc__.splitlines()[0])
def measure(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="The folder of the public tables.")],
    tables: str = ",".join(TABLES),
    people: Annotated[int, typer.Option(min=1)] = 100,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A key of `study`.")
    ] = None,
    goal: Annotated[str | None, typer.Option(help="In place of each table's own.")] = None,
    pool: Annotated[bool, typer.Option("--pool", help="Also the paper's whole synthetic rows.")] = False,
    dice: Annotated[str, typer.Option(help="Any of random,genetic,kdtree.")] = "",
    patience: Annotated[float, typer.Option(min=0.1, help="DiCE's CPU seconds for one person.")] = 20,
    timed: Annotated[int, typer.Option(min=1, help="People for whom the real nodes run beside DiCE.")] = 20,
    show: Annotated[int, typer.Option(help="Print so many people's options.")] = 0,
    cost: Annotated[bool, typer.Option("--costs", help="Also time notices and whole commands.")] = False,
    work: Annotated[Path, typer.Option(help="Where the models are kept.")] = Path("out/advice"),
) -> None:
    random.seed(0)  # DiCE draws from the global generators
    np.random.seed(0)
    if unknown := set(tables.split(",")) - set(TABLES):
        raise InputError(f"there is no table `{unknown.pop()}`", "they are " + ", ".join(TABLES))
    study = {key: yaml.safe_load(value) for key, _, value in (own.partition("=") for own in settings or ())}
    shaping = "".join(f"-{key}-{value}" for key, value in study.items() if key not in Search.model_fields)
    for name in tables.split(","):
        table, folder = TABLES[name](data), work / f"{name}{shaping}"
        subject = _subject(folder, table, study)
        trees, again = independent_trees(subject), retrained(subject, folder / "again")
        trial, seconds = Benchmark(subject, people, goal or table.goal), dict[str, list[float]]()
        with progress(f"Explaining {name}"):
            answers = {OURS: [trial.answer(case) for case in trial.cases]}
            if pool:
                answers["The paper's pool"] = [trial.answer(case, "pool") for case in trial.cases]
        if dice:
            dices = {f"DiCE {method}": Dice(subject, method, patience) for method in dice.split(",")}
            theirs, seconds = _timed_beside_dice(subject, folder, trial.cases, dices, answers[OURS], timed)
            answers |= theirs
        grid = advice_grid(
            {key: advice(subject, trial.cases, own, trees, again) for key, own in answers.items()}
        )
        longer = independent_trees(subject, **_TO_THE_END)
        by_longer = [advice(subject, trial.cases, own, longer, None) for own in answers.values()]
        grid.rows.append(
            ["Gain half, by trees grown to the end", *(share(own.half_gain_under_trees) for own in by_longer)]
        )
        truths = [
            second_opinions(subject, trial.cases, own, trees, again)
            | _by_the_truth(subject, table, trial.cases, own)
            for own in answers.values()
        ]
        grid.rows.extend([key, *(own.get(key, "n/a") for own in truths)] for key in truths[0])
        if seconds:
            medians = {key: figure(float(np.median(own))) for key, own in seconds.items()}
            grid.rows.append(["Seconds a person, median", *(medians.get(key, "n/a") for key in answers)])
        print(f"\n{name}: {len(trial.cases)} people, goal {trial.goal}, load {os.getloadavg()[0]:.1f}\n")
        print(as_markdown(grid), flush=True)
        for line in costs(folder, trial.cases) if cost else ():
            print(line, flush=True)
        for case, answer in list(zip(trial.cases, answers[OURS], strict=True))[:show]:
            _print_options(subject, case, answer)


if __name__ == "__main__":
    run(app, "python -m scripts.advice")
