"""What is the helper's own in `init`, `trust` and `check`."""

from scfe_core.config.parties import HelperConfig
from scfe_core.setup.check.node import NodeCheck
from scfe_core.setup.party_roles import Node


class HelperSetup(Node[HelperConfig]):
    def check(self, node: NodeCheck, config: HelperConfig) -> None:
        super().check(node, config)
        node.check_port()


HELPER = HelperSetup(HelperConfig)
