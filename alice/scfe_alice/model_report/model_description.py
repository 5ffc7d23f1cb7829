"""What a model card says about the model beside its figures. It holds all that the card needs of Alice."""

import datetime

from scfe_core.config.node_configs import AliceConfig
from scfe_core.config.sections.data_and_columns import rule_for
from scfe_core.config.sections.decision_and_letter import Decision
from scfe_core.state.records_database import Records
from scfe_joint.governance.privacy_statement import describe_rule
from scfe_joint.model.public_setup import Setup
from scfe_joint.model.storage.registry import open_model
from scfe_joint.result_types import Result


class Description(Result):
    purpose: str | None
    decision: Decision | None
    trained: str
    validated: datetime.date
    setup: Setup
    has_helper: bool
    warnings: tuple[str, ...]
    rules: dict[str, str]
    """For each of Alice's columns."""
    relations: tuple[str, ...]
    together: tuple[tuple[str, ...], ...]


def describe(config: AliceConfig, model_id: str, purpose: str | None) -> Description:
    model = open_model(Records.of(config), model_id)
    return Description(
        purpose=purpose,
        decision=config.decision,
        trained=model.manifest.created[:10],
        validated=datetime.date.today(),
        setup=model.setup,
        has_helper=config.has_helper,
        warnings=model.warnings,
        rules={own.name: describe_rule(rule_for(config.columns, own.name)) for own in model.setup.alice},
        relations=[own.text for own in model.schema.relations],
        together=config.together,
    )
