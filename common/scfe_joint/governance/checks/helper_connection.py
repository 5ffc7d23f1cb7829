"""The part of `check` that is about the helper, for Alice and Bob alike."""

from scfe_core.config.node_configs import DataPartyConfig
from scfe_core.setup.check.config import is_set
from scfe_core.setup.check.keys_and_connections import NodeCheck
from scfe_joint.protocol.control_messages import Probe


def check_helper(node: NodeCheck, config: DataPartyConfig) -> bool | None:
    """Whether the config names one, or None if it is too faulty to tell."""
    if not is_set(node.findings, "helper", config, "peers"):
        return None
    if config.has_helper:
        node.probe("helper", Probe())
    else:
        node.findings.add("ok", "helper", "none is named, so Alice and Bob compute alone")
    return config.has_helper
