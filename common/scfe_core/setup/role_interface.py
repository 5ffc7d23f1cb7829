"""What differs between the roles in `init`, `trust` and `check`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from scfe_core.config.node_configs import PeerCard, ProgramConfig
from scfe_core.setup.check.config import check_config
from scfe_core.setup.check.findings import Findings
from scfe_core.setup.check.keys_and_connections import NodeCheck
from scfe_core.setup.init.config_writer import Commented

if TYPE_CHECKING:  # the helper has no reader of tables
    from scfe_core.tables.table import Table

Config = TypeVar("Config", bound=ProgramConfig)
Options = Mapping[str, Any]
"""A command's options, by name."""


@dataclass
class Draft:
    """What `init` writes and prints for a new party, beside its key and card."""

    settings: dict[str, Any]
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Other files to write beside the config, by name."""
    summary: str = ""
    first_step: str = ""
    """What the user does before the cards are exchanged."""
    outcome: "Table | None" = None


@dataclass
class RoleSetup(ABC, Generic[Config]):
    kind: type[Config]
    name: str
    """Of its key, card and config files."""
    program: str
    job: str = "serve"
    """The command that follows set-up."""

    def file(self, folder: Path, suffix: str = "yaml") -> Path:
        return folder / f"{self.name}.{suffix}"

    def common_settings(self, state: Commented, listen: str | None) -> dict[str, Any]:
        heading = [f"The config of {self.program}. Relative paths start from this file's folder."]
        if listen:
            heading.append("A running node keeps the config that it started with: restart it after a change.")
        timeout = self.kind.model_fields["timeout"].default
        return {
            "key": Commented(f"{self.name}.key", "secret: it never leaves this machine", tuple(heading)),
            "certificate": Commented(f"{self.name}.card", "public: send it to your peers"),
            "state": state,
            **({"listen": listen} if listen else {}),
            "timeout": Commented(timeout, "seconds of silence before a peer counts as lost"),
        }

    def check(self, path: Path, *, is_offline: bool) -> Findings:
        findings = Findings()
        config = check_config(findings, path, self.kind)
        self.check_further(NodeCheck(findings, config, is_offline=is_offline), config)
        return findings

    @abstractmethod
    def draft(self, folder: Path, listen: str | None, options: Options) -> Draft:
        """Proposes the party's files, and writes nothing."""

    @abstractmethod
    def peer_for(self, config: Config, card: Path, options: Options) -> PeerCard:
        """The peer as whom `trust` stores this card."""

    @abstractmethod
    def check_further(self, node: NodeCheck, config: Config) -> None:
        """Checks all but the config, key, cards and port. The config may lack its faulty sections."""
