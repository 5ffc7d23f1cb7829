"""What Alice is told of her models."""

from typing import Any

from scfe_core.config.node_configs import AliceConfig
from scfe_core.state.records_database import Records
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.model.storage.registry import current_model_id, open_model, stored_models
from scfe_joint.result_types import ColumnScore, Prepared, StoredModel


def listed(records: Records) -> list[StoredModel]:
    current = current_model_id(records)
    return [described(model, current) for model in stored_models(records.state) if model.is_complete]


def older_than_current(config: AliceConfig) -> list[str]:
    """Unfinished ones too."""
    records = Records.of(config)
    current = open_model(records).manifest.created
    return [model.id for model in stored_models(records.state) if model.manifest.created < current]


def described(model: Model, current: str | None) -> StoredModel:
    return StoredModel(**_summary(model), created=model.manifest.created, is_current=model.id == current)


def _summary(model: Model) -> dict[str, Any]:
    setup, trained = model.setup, model.trained
    return trained.model_dump(include={"score", "auc", "beats_guess"}) | {
        "model": model.id,
        "kind": setup.preparation.model,
        "protection": setup.preparation.protection,
        "aligned": setup.aligned,
        "metric": "accuracy" if model.outcome.classes else "r2",
        "alice_alone": trained.alone,
        "beats_alice_alone": trained.beats_alone,
    }


def prepared(
    model: Model, steps: dict[str, float], cost: dict[str, Any], about_table: tuple[str, ...] = ()
) -> Prepared:
    setup, trained = model.setup, model.trained
    training, held_out = map(model.rows.with_outcome, (model.rows.training, model.rows.held_out))
    absent = model.outcome.absent_from(model.rows.outcomes[held_out])
    return Prepared(
        **_summary(model) | {"auc": trained.auc if len(model.outcome.classes) - len(absent) > 1 else None},
        training_rows=len(training),
        held_out_rows=len(held_out),
        synthetic_rows=setup.synthetic_rows,
        baseline=trained.baseline,
        absent_classes=absent,
        generator={
            shape.name: ColumnScore(metric="accuracy" if shape.kind == "category" else "r2", score=score)
            for shape, score in zip(setup.bob, model.generated.scores, strict=True)
        },
        steps={step: round(seconds, 3) for step, seconds in steps.items()},
        warnings=about_table + model.warnings,
        **cost,
    )
