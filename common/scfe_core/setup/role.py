"""What `init`, `trust` and `check` need to know of a role."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from scfe_core.setup.check.node import NodeCheck, PeerCard
from scfe_core.setup.init.config_writer import Noted, Settings
from scfe_core.type_aliases import Record, Role

Config = TypeVar("Config", bound=Record)
Options = Mapping[str, Any]
"""A command's options, by name."""


@dataclass(frozen=True)
class Draft:
    """A new party's files, beside its key and card."""

    settings: Settings
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Others to write beside the config, by name."""
    summary: str = ""
    """What `init` has found, for the terminal."""
    first_step: str = ""
    """What the user does before the cards are exchanged."""
    recipients: str = "your peers"


class Member(ABC, Generic[Config]):
    kind: type[Config]
    role: Role
    """As its card says."""
    name: str
    """Its key, card and config are named so."""
    program: str
    job: str = "serve"
    """The command that follows set-up."""

    def file(self, folder: Path, suffix: str = "yaml") -> Path:
        return folder / f"{self.name}.{suffix}"

    def own_settings(self, state: Noted, listen: str | None) -> dict[str, Any]:
        """How every config begins."""
        heading = [f"The config of {self.program}. Relative paths start from this file's folder."]
        if listen:
            heading.append("A running node keeps the config that it started with: restart it after a change.")
        timeout = self.kind.model_fields["timeout"].default
        return {
            "key": Noted(f"{self.name}.key", "secret: it never leaves this machine", tuple(heading)),
            "certificate": Noted(f"{self.name}.card", "public: send it to your peers"),
            "state": state,
            **({"listen": listen} if listen else {}),
            "timeout": Noted(timeout, "seconds of silence before a peer counts as lost"),
        }

    @abstractmethod
    def draft(self, folder: Path, listen: str | None, options: Options) -> Draft:
        """Writes nothing."""

    @abstractmethod
    def peers(self, config: Config) -> list[PeerCard]:
        """The cards that the config expects. Under `check`, it may lack its faulty sections."""

    @abstractmethod
    def place_of(self, config: Config, card: Path, options: Options) -> PeerCard:
        """Where `trust` puts this card."""

    @abstractmethod
    def check(self, node: NodeCheck, config: Config) -> None:
        """All that follows the config, the key and the cards."""
