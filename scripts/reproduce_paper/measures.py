"""All the figures of one method, as plain data. Each slow one is kept in a JSON file once it is taken."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from attribute_inference import attribute_inference
from rehearsals import TARGET, coded

from scfe.auditing.attacker.learners import Learner
from scfe.auditing.attacks.inference_from_synthetic_rows import REVEALED_ROWS
from scfe.evaluation.evaluated_model import JoinedModel
from scfe.evaluation.measures.counterfactuals import Benchmark
from scfe.evaluation.measures.prediction_scores import all_scores
from scfe.evaluation.measures.synthetic_fidelity import associations, column_fits
from scfe.evaluation.measures.synthetic_utility import usefulness
from scfe.evaluation.result_types import ColumnFit, Quality, Usefulness
from scfe_core.cli.console import tell
from scfe_core.config.sections.data_and_columns import ColumnRule
from scfe_core.config.sections.study_and_policy import Candidates, Network
from scfe_core.type_aliases import Floats
from scfe_joint.families.deep.family import model_layout
from scfe_joint.families.deep.plain_split_net import PlainNet
from scfe_joint.model.predictor_interfaces import Examples
from scfe_joint.model.shares.sgd_schedule import Schedule
from scfe_mpc.engine_interface import BOTH
from scfe_mpc.pseudorandom_stream import Stream

PEOPLE = 100
NAMES = {
    "original": "Original",
    "central": "Central Synthetic",
    "population": "Population",
    "median_income": "Median Income",
    "housing_median_age": "Housing Median Age",
}
"""The paper's five tables. The last three are the distributed ones, named after Bob's column."""
CONSTRAINTS = {
    **dict.fromkeys(("longitude", "latitude", "ocean_proximity"), ColumnRule(change="never")),
    "housing_median_age": ColumnRule(change="increase"),
    "median_income": ColumnRule(max=10),
}


@dataclass
class Run:
    """Original and Central Synthetic belong to no split, and are scored by the first rehearsal's model."""

    title: str
    subjects: Mapping[str, JoinedModel]
    central_rows: Callable[[], pd.DataFrame]
    work: Path

    def subject(self, table: str) -> JoinedModel:
        return self.subjects.get(table) or next(iter(self.subjects.values()))

    def rows(self, table: str) -> Floats:
        subject = self.subject(table)
        if table in self.subjects:
            return subject.synthetic
        return subject.real if table == "original" else coded(subject.schema, self._central)

    @cached_property
    def _central(self) -> pd.DataFrame:
        return pd.DataFrame(self._kept("central", "rows", lambda: self.central_rows().to_dict("list")))

    def span(self, table: str) -> float:
        """The outcome's range, in which the paper gives its errors."""
        return self.subject(table).outcome.column.span

    def fit(self, column: str) -> ColumnFit:
        subject = self.subjects[column]
        central = coded(subject.schema, self._central)
        real = np.vstack([subject.training, subject.held_out])
        fits = column_fits(subject, {"real": real, "central": central, "synthetic": subject.synthetic})
        return next(fit for fit in fits if fit.name == column)

    def correlations(self, table: str) -> pd.DataFrame:
        schema = self.subject(table).schema
        names = [column.name for column in schema.columns]
        numbers = [column.name for column in schema.columns if column.kind != "category"]
        return pd.DataFrame(associations(schema, self.rows(table)), names, names).loc[numbers, numbers]

    def usefulness(self, table: str) -> Usefulness:
        subject = self.subject(table)
        return Usefulness(
            **self._kept(table, "svr", lambda: usefulness(subject, self.rows(table)).model_dump())
        )

    def recomputed(self, table: str, epochs: int | None = None) -> dict[str, float]:
        """The model's predictions against the table's own outcome. Other `epochs` train it anew."""
        subject = self.subject(table)
        schema, network = subject.twin.schema, subject.setup.preparation.network

        def measure() -> Any:
            rows = subject.held_out if table == "original" else self.rows(table)
            if epochs in (None, network.epochs):
                outputs = subject.twin.outputs(rows)
            else:
                net = _trained_in_clear(subject, network.model_copy(update={"epochs": epochs}))
                outputs = net.predict(Examples(rows, schema.encode))
            return all_scores(subject.outcome, rows[:, -1], subject.outcome.numbers(outputs))

        return dict(self._kept(table, f"model-{epochs}", measure))

    def quality(
        self, table: str, candidates: Candidates = "pool", *, is_constrained: bool = False
    ) -> Quality:
        def measure() -> Any:
            trial = Benchmark(
                _constrained(self.subject(table)) if is_constrained else self.subject(table), PEOPLE
            )
            explain = trial.ours(candidates) if table in self.subjects else trial.nearest_of(self.rows(table))
            quality = trial.quality([explain(case) for case in trial.cases])
            return quality.model_dump() | {"changes": quality.changes}

        return Quality(**self._kept(table, candidates + "-constrained" * is_constrained, measure))

    def changes(self, table: str, candidates: Candidates = "pool") -> pd.DataFrame:
        names = [column.name for column in self.subject(table).twin.schema.columns]
        return pd.DataFrame(self.quality(table, candidates).changes, columns=names)

    def inference(self, column: str) -> dict[str, Any]:
        """By learner, a line for each number of revealed rows. Alice also knows the outcome."""
        subject = self.subjects[column]
        folds_of: dict[Learner, int] = {"svr": 5, "trees": 0}

        def measure() -> Any:
            real = subject.twin.rows.to_frame().assign(**{TARGET: subject.twin.alice.rows.outcomes})
            synthetic = subject.schema.synthetic_table(subject.synthetic).to_frame()
            return {
                learner: [
                    attribute_inference(
                        synthetic, real, column, rows=rows, learner=learner, folds=folds
                    ).model_dump()
                    for rows in REVEALED_ROWS
                ]
                for learner, folds in folds_of.items()
            }

        return dict(self._kept(column, "inference", measure))

    def _kept(self, table: str, name: str, measure: Callable[[], Any]) -> Any:
        file = self.work / "measures" / f"{self.subject(table).twin.alice.id}-{table}-{name}.json"
        if not file.exists():
            tell(f"{self.title}, {NAMES[table]}: {name}", "dim")
            file.parent.mkdir(exist_ok=True)
            file.with_suffix(".part").write_text(json.dumps(measure()))
            file.with_suffix(".part").rename(file)
        return json.loads(file.read_text())


def _constrained(subject: JoinedModel) -> JoinedModel:
    """Each party applies the rules on the columns that it holds."""
    update = {"columns": CONSTRAINTS}
    return JoinedModel(subject.alice.model_copy(update=update), subject.bob.model_copy(update=update))


def _trained_in_clear(subject: JoinedModel, network: Network) -> PlainNet:
    """A deep model's network, on the same rows."""
    rows, layout = subject.training, model_layout(subject.setup).model_copy(update={"hidden": network.layers})
    labels = subject.outcome.labels(rows[:, -1], clip=True)
    net, stream = PlainNet(layout, None, None), Stream.public(subject.setup.preparation.seed, "in the clear")
    examples = Examples(rows, subject.twin.schema.encode, labels.__getitem__)
    net.fit(examples, Schedule.of(network, len(rows)), stream, dict.fromkeys(BOTH, stream), lambda _: None)
    return net
