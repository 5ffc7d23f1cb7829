"""What is the coordinator's own in `init`, `trust` and `check`."""

import re
from pathlib import Path
from typing import Any

from scfe_core.cli.options import listed
from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import PeerCard
from scfe_core.config.sections.data_and_columns import FileFormat
from scfe_core.errors import InputError
from scfe_core.setup.check.config import is_set
from scfe_core.setup.check.keys_and_connections import NodeCheck
from scfe_core.setup.init.config_writer import Commented, commented_fields
from scfe_core.setup.role_interface import Draft, Options, RoleSetup
from scfe_sites.config import DEFAULT_EPSILON, SCHEMA_NAME, CoordinatorConfig, Plan
from scfe_sites.data.schema import PublicSchema
from scfe_sites.data.schema_checks import check_table

_EPSILON_NOTE = "each site's total for the run; without it, there is no differential privacy"


class CoordinatorSetup(RoleSetup[CoordinatorConfig]):
    def settings(self, epsilon: float | None) -> dict[str, Any]:
        budget = Commented(epsilon or DEFAULT_EPSILON, _EPSILON_NOTE, is_example=epsilon is None)
        return self.common_settings(Commented("state"), None) | {
            "public_schema": SCHEMA_NAME,
            "sites": Commented("sites", "a folder with the card of each trusted site"),
            "min_sites": Commented(2, "a round needs this many answers"),
            "held_out": Commented({"path": "held-out.csv", "id": "id"}, "rows to score on", is_example=True),
            "plan": {"epsilon": budget}
            | commented_fields(Plan(), {"delta": "", "max_rules": "", "seed": ""}),
        }

    def draft(self, folder: Path, listen: str | None, options: Options) -> Draft:
        return Draft(
            self.settings(DEFAULT_EPSILON),
            {SCHEMA_NAME: _schema_text(**options).encode()},
            first_step=f"Review {folder / SCHEMA_NAME}, and send it to every site.",
        )

    def peer_for(self, config: CoordinatorConfig, card: Path, options: Options) -> PeerCard:
        name = options["name"] or card.stem
        if not re.fullmatch(r"\w[\w.-]{0,59}", name):
            raise InputError(
                "a site's name is up to 60 letters, digits, dots and dashes", "give one with --name"
            )
        return config.site_card(name)

    def check_further(self, node: NodeCheck, config: CoordinatorConfig) -> None:
        from scfe_sites.coordinator.site_sessions import Connector

        check_table(node.findings, config)
        if is_set(node.findings, "sites", config, "sites", "key", "certificate"):
            with node.findings.catching("sites"):
                Connector(config)
        for site in getattr(config, "peer_cards", ()):
            node.probe(site)


def _schema_text(schema: Path | None, sample: Path | None, target: str | None, names: str | None) -> str:
    from scfe_core.tables.loading import read_cells
    from scfe_sites.data.schema_draft import draft_schema, load_sample, schema_text

    if schema and not (sample or target or names):
        load_config(schema, PublicSchema)
        return schema.read_text("utf-8-sig")
    if schema or not (sample and target):
        raise InputError("give either --schema, or --sample with --target")
    cells = read_cells(sample, FileFormat(names=tuple(listed(names)) if names else None))
    loaded = load_sample(cells, target, str(sample))
    return schema_text(draft_schema(loaded.table, loaded.target))


COORDINATOR = CoordinatorSetup(CoordinatorConfig, "coordinator", "scfe-alice sites", job="train")
