"""Second opinions on advice, from models that share no weights or randomness with the one that gave it."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from scfe.clear_twin import Twin
from scfe.evaluation.evaluated_model import JoinedModel
from scfe.rehearsal import Rehearsal
from scfe_core.config.node_configs import DataPartyConfig
from scfe_core.errors import InputError, StateError
from scfe_core.tables.table import Table
from scfe_core.type_aliases import Floats

ReferenceModel = Callable[[Floats], Floats]
"""From the joined rows, without the outcome, to numbers in the layout of its `Outcome.numbers`."""

_SHAPING = {"link", "data", "columns", "relations", "knock_outs", "discover", "study", "policy", "device"}
_FEW_SYNTHETIC_ROWS = {"synthesizer": "chain", "synthesizer_epochs": 1, "synthetic_rows": 100}


def independent_trees(joined: JoinedModel, **settings: Any) -> ReferenceModel:
    """scikit-learn's boosted trees, on the pooled training rows. They are told no `effect`."""
    outcome, rows, schema = joined.outcome, joined.real, joined.twin.schema
    is_category = np.array([column.kind == "category" for column in schema.columns])

    def features(values: Floats) -> Floats:
        pooled = np.column_stack(
            [c.pooled(cells) for c, cells in zip(schema.columns, values.T, strict=False)]
        )
        return np.where(np.isnan(rows[:, :-1]).all(axis=0), 0, pooled)

    is_codable = np.array([len(column.categories) < 255 for column in schema.columns])
    usual = {"categorical_features": is_category & is_codable, "early_stopping": False, "random_state": 0}
    settings = usual | settings
    if not outcome.classes:
        labels = rows[:, -1].clip(outcome.low, outcome.high)
        regressor = HistGradientBoostingRegressor(**settings).fit(features(rows), labels)
        return lambda values: np.asarray(regressor.predict(features(values))[:, None])
    classifier = HistGradientBoostingClassifier(**settings).fit(features(rows), rows[:, -1].astype(int))
    spread = np.eye(len(outcome.classes))[classifier.classes_]
    return lambda values: np.asarray(classifier.predict_proba(features(values)) @ spread)


def retrained(joined: JoinedModel, folder: Path) -> ReferenceModel:
    """The same study run again by real nodes in `folder`, or found there from an earlier call.

    It has new keys, which seed each party's own training, and another `seed`, which holds out other people.
    """
    twin = _prepared_again(joined, folder)
    fields = joined.twin.people.fields
    order = [twin.outcome.classes.index(label) for label in joined.outcome.classes] or [0]

    def predict(values: Floats) -> Floats:
        rows = twin.schema.adopt(Table((), fields, values)).values
        return twin.numbers(rows)[:, order]

    return predict


def _prepared_again(joined: JoinedModel, folder: Path) -> Twin:
    if (folder / "alice.yaml").exists():
        with suppress(StateError):
            return Rehearsal(folder)._twin()
    else:
        hers, preparation = _settings(joined.alice), joined.setup.preparation
        study = preparation.model_dump(mode="json", exclude_defaults=True) | _FEW_SYNTHETIC_ROWS
        hers["study"] = study | {"model": preparation.model, "seed": preparation.seed ^ 1}
        if not (joined.alice.data.path and joined.bob.data.path):
            raise InputError("a retraining needs both tables as files", "export them, or leave out --goal")
        Rehearsal.create(
            folder,
            joined.alice.data.path,
            joined.bob.data.path,
            id=joined.alice.data.id_name,
            target=joined.outcome.column.name,
            alice_settings=hers,
            bob_settings=_settings(joined.bob),
        )
    rehearsal, disabled = Rehearsal(folder), logging.root.manager.disable
    logging.disable(logging.WARNING)  # `prepare` has given these warnings once
    try:
        with rehearsal.running(progress=False) as alice:
            alice.prepare()
    finally:
        logging.disable(disabled)
    return rehearsal._twin()


def _settings(config: DataPartyConfig) -> dict[str, Any]:
    return config.model_dump(mode="json", include=_SHAPING, exclude_unset=True)
