"""The facts that a party puts into its notices, for the people of one stored model."""

from scfe_core.config.node_configs import DataPartyConfig
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.notice.format.personal_facts import FactSheet
from scfe_joint.search.constraints.column_rules import unrelated_columns
from scfe_joint.search.plausibility.population_statistics import Population


def fact_sheet(config: DataPartyConfig, model: Model) -> FactSheet:
    population = Population.of(model, unrelated_columns(config, model.people))
    return FactSheet(
        config.letter, config.columns, model.schema, model.people, population.same_as, population.medians
    )
