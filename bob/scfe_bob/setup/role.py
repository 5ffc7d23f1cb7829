"""What is Bob's own in `init`, `trust` and `check`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from scfe_core.config.parties import BobConfig
from scfe_core.config.sections.study import Policy
from scfe_core.setup.check.node import NodeCheck
from scfe_core.setup.init import peer_limit
from scfe_core.setup.init.config_writer import merged
from scfe_core.setup.init.default_settings import policy_settings
from scfe_core.setup.party_roles import DataParty
from scfe_core.setup.role import Draft, Options
from scfe_core.type_aliases import Role


class BobSetup(DataParty[BobConfig]):
    def settings(self, listen: str | None, peers: Sequence[Role]) -> dict[str, Any]:
        return super().settings(listen, peers) | policy_settings(Policy())

    def draft(self, folder: Path, listen: str | None, options: Options) -> Draft:
        draft, limit = super().draft(folder, listen, options), peer_limit.chosen(options)
        return replace(draft, settings=merged(draft.settings, {"policy": {"max_peer_rows": limit}}))

    def check(self, node: NodeCheck, config: BobConfig) -> None:
        from scfe_bob.setup.check import check  # slow to import, and `trust` has no use for it

        super().check(node, config)
        check(node, config)


BOB = BobSetup(BobConfig)
