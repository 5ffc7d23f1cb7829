"""The labels, units and words that a party's config gives its own columns in an explanation."""

from scfe_core.config.node_configs import DataPartyConfig
from scfe_core.text_normalisation import fold
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.result_types import Caption


def captions_of(config: DataPartyConfig, model: Model) -> dict[str, Caption]:
    rule_of = {fold(name): r for name, r in config.columns.items() if r.label or r.unit or r.values}
    return {
        column.name: Caption(label=rule.label or column.name, unit=rule.unit or "", words=rule.values)
        for column in model.synthetic_schema.columns
        if (rule := rule_of.get(fold(column.name)))
    }
