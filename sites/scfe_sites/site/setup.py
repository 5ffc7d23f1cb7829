"""What is a site's own in `init`, `trust` and `check`."""

from pathlib import Path
from typing import Any

from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import PeerCard
from scfe_core.errors import InputError
from scfe_core.setup.check.keys_and_connections import NodeCheck
from scfe_core.setup.init.config_writer import Commented, commented_fields
from scfe_core.setup.role_interface import Draft, Options, RoleSetup
from scfe_sites.config import SCHEMA_NAME, SiteConfig, SitePolicy
from scfe_sites.data.schema import PublicSchema
from scfe_sites.data.schema_checks import check_table

_POLICY_NOTES = {
    "max_epsilon": "for all runs together",
    "delta": "",
    "allow_non_private": "whether a run without an epsilon is accepted",
}


class SiteSetup(RoleSetup[SiteConfig]):
    def settings(self, listen: str | None, data: Path, id_name: str, policy: SitePolicy) -> dict[str, Any]:
        state = Commented("state", "holds the ledger: keep it for as long as you keep the data")
        return self.common_settings(state, listen) | {
            "coordinator": "coordinator.card",
            "public_schema": SCHEMA_NAME,
            "data": {"path": data, "id": id_name},
            "policy": commented_fields(policy, _POLICY_NOTES),
        }

    def draft(self, folder: Path, listen: str | None, options: Options) -> Draft:
        data, schema, copy = options["data"].absolute(), options["schema"], folder / SCHEMA_NAME
        if not data.is_file():
            raise InputError(f"there is no file {data}")
        agreed = load_config(schema, PublicSchema).digest
        has_it = copy.exists() and load_config(copy, PublicSchema).digest == agreed
        return Draft(
            self.settings(listen, data, options["id_name"], SitePolicy()),
            {} if has_it else {SCHEMA_NAME: schema.read_bytes()},
            first_step=f"Review the policy in {self.file(folder)}.",
        )

    def peer_for(self, config: SiteConfig, card: Path, options: Options) -> PeerCard:
        return config.peer_cards["the coordinator"]

    def check_further(self, node: NodeCheck, config: SiteConfig) -> None:
        check_table(node.findings, config)


SITE = SiteSetup(SiteConfig, "site", "scfe-bob site")
