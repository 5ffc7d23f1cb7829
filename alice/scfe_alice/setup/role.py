"""What is Alice's own in `init`, `trust` and `check`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from scfe_core.config.parties import AliceConfig
from scfe_core.setup.check.node import NodeCheck
from scfe_core.setup.init import peer_limit
from scfe_core.setup.init.config_writer import merged
from scfe_core.setup.init.default_settings import study_settings
from scfe_core.setup.party_roles import DataParty
from scfe_core.setup.role import Draft, Options
from scfe_core.type_aliases import Role


class AliceSetup(DataParty[AliceConfig]):
    job = "prepare"

    def settings(self, listen: str | None, peers: Sequence[Role]) -> dict[str, Any]:
        return super().settings(listen, peers) | study_settings()

    def draft(self, folder: Path, listen: str | None, options: Options) -> Draft:
        draft, limit = super().draft(folder, listen, options), peer_limit.chosen(options)
        changes: dict[str, Any] = {"max_peer_rows": limit}
        if goal := options["decision"]:
            changes["decision"] = {"goal": goal, "met": options["met"], "unmet": options["unmet"]}
        lacking = "" if goal else " Fill in `decision`, which by default is all that Bob tells you."
        return replace(draft, settings=merged(draft.settings, changes), first_step=draft.first_step + lacking)

    def check(self, node: NodeCheck, config: AliceConfig) -> None:
        from scfe_alice.setup.check import check  # slow to import, and `trust` has no use for it

        super().check(node, config)
        check(node, config)


ALICE = AliceSetup(AliceConfig)
