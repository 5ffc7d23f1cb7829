"""The whole config of each program."""

from abc import abstractmethod
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from scfe_core.config.sections.data_and_columns import ColumnRule, DataSource, Discover, RelationText
from scfe_core.config.sections.decision_and_letter import Decision, Letter, Organisation
from scfe_core.config.sections.knock_outs import KnockOutRule
from scfe_core.config.sections.link import LinkSettings
from scfe_core.config.sections.records import RecordsServer
from scfe_core.config.sections.service import BobService, Service
from scfe_core.config.sections.study_and_policy import Policy, Reveal, Study
from scfe_core.config.value_types import Address, ConfigPath
from scfe_core.limits import MAX_ROWS
from scfe_core.text_normalisation import fold
from scfe_core.type_aliases import Record, Role

Device = Literal["cpu", "cuda"]


def default_peer_rows(own_rows: int) -> int:
    """The limit on the peer's table where none is set. Every row of it could be a guessed ID."""
    return min(max(2 * own_rows, 10_000), 100_000)


class Peer(Record):
    certificate: ConfigPath
    address: Address | None = None
    """Where to dial. Left out, it is the address on the peer's card."""
    replicas: tuple[Address, ...] = ()
    """Further addresses of the same peer. For a helper, Alice and Bob list them in the same order."""


class PeerCard(NamedTuple):
    """Where a config expects a peer's card, and where it dials that peer."""

    name: str
    role: Role
    path: Path
    address: str | None = None
    replicas: tuple[str, ...] = ()


class ProgramConfig(Record):
    """What the configs of all five roles share."""

    role: ClassVar[Role]

    key: ConfigPath
    certificate: ConfigPath
    state: ConfigPath
    timeout: float = Field(20, ge=1, le=600)
    """Seconds to keep dialling, and of silence before a peer counts as lost."""

    @property
    @abstractmethod
    def peer_cards(self) -> dict[str, PeerCard]:
        """By the peer's name."""


class NodeConfig(ProgramConfig):
    peer_roles: ClassVar[tuple[Role, ...]]
    """All the peers that it may name. Only the helper may be left out."""

    peers: dict[Role, Peer]

    @property
    def peer_cards(self) -> dict[str, PeerCard]:
        return {
            role: PeerCard(role, role, peer.certificate, peer.address, peer.replicas)
            for role, peer in self.peers.items()
        }

    @field_validator("peers")
    @classmethod
    def _exactly_the_needed_peers(cls, peers: dict[Role, Peer]) -> dict[Role, Peer]:
        if not set(cls.needed_peers()) <= set(peers) <= set(cls.peer_roles):
            optional = ", and helper if there is one" * ("helper" in cls.peer_roles)
            raise ValueError(f"{cls.role}'s config lists exactly: {', '.join(cls.needed_peers())}{optional}")
        return peers

    @classmethod
    def needed_peers(cls) -> tuple[Role, ...]:
        return tuple(role for role in cls.peer_roles if role != "helper")


class DataPartyConfig(NodeConfig):
    data: DataSource
    link: LinkSettings | None = None
    """Unset, the parties share the IDs of `data.id`."""
    columns: dict[str, ColumnRule] = Field(default_factory=dict, validate_default=True)
    together: tuple[tuple[str, ...], ...] = ()
    relations: tuple[RelationText, ...] = ()
    knock_outs: tuple[KnockOutRule, ...] = Field((), max_length=100)
    discover: Discover = Discover()
    reveal: Reveal = "direction"
    device: Device = "cpu"
    letter: Organisation = Organisation()
    records: RecordsServer | None = None
    """Unset, they are a SQLite file in the state folder."""
    retention_days: float | None = Field(None, gt=0, le=36_500)
    """How long answers are kept. Unset, for ever."""

    @property
    def has_helper(self) -> bool:
        return "helper" in self.peers

    @property
    def knock_out_columns(self) -> list[str]:
        return [rule.condition.column for rule in self.knock_outs]

    @field_validator("link")
    @classmethod
    def _one_way_to_match(cls, link: LinkSettings | None, info: ValidationInfo) -> LinkSettings | None:
        if link and getattr(info.data.get("data"), "matched_ids", None):
            raise ValueError("cannot go with `data.matched_ids`, which needs a shared ID")
        return link

    @field_validator("columns")
    @classmethod
    def _without_link_columns(
        cls, rules: dict[str, ColumnRule], info: ValidationInfo
    ) -> dict[str, ColumnRule]:
        linked = {fold(name): name for name in getattr(info.data.get("link"), "columns", ())}
        others = {name: rule for name, rule in rules.items() if fold(name) not in linked}
        return others | dict.fromkeys(linked.values(), ColumnRule(type="ignore"))

    @model_validator(mode="after")
    def _only_alice_has_a_target(self) -> Self:
        if (self.data.target is None) == (self.role == "alice"):
            raise ValueError("data.target names the outcome column: Alice needs it and Bob has none")
        return self


class AliceConfig(DataPartyConfig):
    role = "alice"
    peer_roles = ("bob", "helper")

    study: Study = Study()
    max_peer_rows: int | None = Field(None, ge=1, le=MAX_ROWS)
    """The most rows that Bob may align. Unset, it is `default_peer_rows`."""
    decision: Decision | None = None
    letter: Letter = Letter()
    service: Service = Service()


class ConsentSettings(Record):
    days: float = Field(14, gt=0, le=366)
    """For how long a token is valid."""
    viewer_url: str | None = Field(None, pattern=r"^https://[^\s#]+$")
    """Where Bob publishes the viewer, for a link that holds the person's code."""


class BobConfig(DataPartyConfig):
    role = "bob"
    peer_roles = ("alice", "helper")

    listen: Address
    policy: Policy = Policy()
    consent: ConsentSettings = ConsentSettings()
    service: BobService | None = None


class HelperConfig(NodeConfig):
    role = "helper"
    peer_roles = ("alice", "bob")

    listen: Address
