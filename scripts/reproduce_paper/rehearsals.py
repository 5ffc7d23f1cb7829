"""The six rehearsals, prepared by the real programs: Bob holds one of three columns, under two methods."""

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import yaml

from scfe.evaluation.evaluated_model import JoinedModel
from scfe.rehearsal import Rehearsal
from scfe_core.tables.column_encoding import Schema
from scfe_core.tables.loading import table_from_frame
from scfe_core.type_aliases import Floats

CONFIGS = Path(__file__).parents[2] / "configs" / "paper"
TARGET = "median_house_value"
BOBS_COLUMNS = ("population", "median_income", "housing_median_age")
_AGE = "housing_median_age"


def paper_settings() -> Any:
    return yaml.safe_load((CONFIGS / "method.yaml").read_text("utf-8"))


def with_defaults(frame: pd.DataFrame, column: str, work: Path) -> JoinedModel:
    return _prepared(work / f"housing-{column}", frame, column, {"alice": {"study": {"model": "deep"}}}, None)


def as_in_paper(frame: pd.DataFrame, column: str, work: Path, central: pd.DataFrame) -> JoinedModel:
    return _prepared(work / f"paper-{column}", frame, column, paper_settings(), central)


def coded(schema: Schema, frame: pd.DataFrame) -> Floats:
    """As synthetic rows are: a label that the schema pools has the one code for all such."""
    values = table_from_frame(frame, [column.field for column in schema.columns]).values
    return np.minimum(values, [len(c.categories) if c.kind == "category" else np.inf for c in schema.columns])


def _prepared(
    folder: Path, frame: pd.DataFrame, column: str, settings: Mapping[str, Any], central: pd.DataFrame | None
) -> JoinedModel:
    """With `central`, Alice takes her synthetic columns from it, so one CTGAN serves all three splits."""
    if not (folder / "helper.yaml").exists():
        hers, his = (dict(settings.get(role, {})) for role in ("alice", "bob"))
        # The paper's rows may differ in every column, and an age changes only if it is declared.
        (his if column == _AGE else hers)["columns"] = {_AGE: {"change": "any"}}
        Rehearsal.from_frame(
            folder, frame, target=TARGET, bob=[column], alice_settings=hers, bob_settings=his
        )
    rehearsal = Rehearsal(folder)
    if not any(folder.glob("alice-state/models/*/score.safetensors")):
        synthesizer = (
            nullcontext()
            if central is None
            else patch(
                "scfe_alice.training.training_job.synthesize", lambda schema, *_, **__: coded(schema, central)
            )
        )
        with synthesizer, rehearsal.running() as alice:
            alice.prepare()
    return JoinedModel.of(rehearsal)
