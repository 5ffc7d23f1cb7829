"""What is the coordinator's own in `init`, `trust` and `check`."""

import re
from pathlib import Path

from scfe_core.cli.options import listed
from scfe_core.config.loading import load_config
from scfe_core.config.sections.data import FileFormat
from scfe_core.errors import InputError
from scfe_core.setup.check.config import is_set
from scfe_core.setup.check.node import NodeCheck, PeerCard
from scfe_core.setup.init.config_writer import Noted, Settings
from scfe_core.setup.init.default_settings import noted_fields
from scfe_core.setup.role import Draft, Member, Options
from scfe_sites.config import DEFAULT_EPSILON, SCHEMA_NAME, CoordinatorConfig, Plan
from scfe_sites.data.checks import check_table
from scfe_sites.data.schema import PublicSchema

_EPSILON_NOTE = "each site's total for the run; without it, there is no differential privacy"


class CoordinatorSetup(Member[CoordinatorConfig]):
    kind, role, name, program, job = CoordinatorConfig, "alice", "coordinator", "scfe-alice sites", "train"

    def settings(self, epsilon: float | None) -> Settings:
        budget = Noted(epsilon or DEFAULT_EPSILON, _EPSILON_NOTE, is_example=epsilon is None)
        return self.own_settings(Noted("state"), None) | {
            "public_schema": SCHEMA_NAME,
            "sites": Noted("sites", "a folder with the card of each trusted site"),
            "min_sites": Noted(2, "a round needs this many answers"),
            "held_out": Noted({"path": "held-out.csv", "id": "id"}, "rows to score on", is_example=True),
            "plan": {"epsilon": budget} | noted_fields(Plan(), {"delta": "", "max_rules": "", "seed": ""}),
        }

    def draft(self, folder: Path, listen: str | None, options: Options) -> Draft:
        return Draft(
            self.settings(DEFAULT_EPSILON),
            {SCHEMA_NAME: _schema_text(**options).encode()},
            first_step=f"Review {folder / SCHEMA_NAME}, and send it to every site.",
            recipients="the sites",
        )

    def peers(self, config: CoordinatorConfig) -> list[PeerCard]:
        cards = sorted(config.sites.glob("*.card")) if hasattr(config, "sites") else []
        return [PeerCard(card.stem, "site", card, config.addresses.get(card.stem)) for card in cards]

    def place_of(self, config: CoordinatorConfig, card: Path, options: Options) -> PeerCard:
        name = options["name"] or card.stem
        if not re.fullmatch(r"\w[\w.-]{0,59}", name):
            raise InputError(
                "a site's name is up to 60 letters, digits, dots and dashes", "give one with --name"
            )
        return PeerCard(name, "site", config.sites / f"{name}.card", config.addresses.get(name))

    def check(self, node: NodeCheck, config: CoordinatorConfig) -> None:
        from scfe_sites.coordinator.site_sessions import Connector

        check_table(node.findings, config)
        if is_set(node.findings, "sites", config, "sites", "key", "certificate"):
            with node.findings.noting("sites"):
                Connector(config)
        for site in self.peers(config):
            node.probe(site.name)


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


COORDINATOR = CoordinatorSetup()
