"""The configs of a federation: the coordinator's, with the plan that she proposes, and each site's."""

from typing import Self

from pydantic import Field, model_validator

from scfe_core.config.node_configs import PeerCard, ProgramConfig
from scfe_core.config.sections.data_and_columns import DataSource
from scfe_core.config.value_types import Address, ConfigPath
from scfe_core.errors import InputError
from scfe_core.limits import MIN_TRAINING_ROWS
from scfe_core.type_aliases import Record

SCHEMA_NAME = "schema.yaml"
MAX_SITES = 50
MAX_RULES = 100
MIN_EPSILON, MAX_EPSILON = 0.05, 1000.0
DEFAULT_EPSILON = 3.0


def checked_epsilon(epsilon: float) -> float:
    if not MIN_EPSILON <= epsilon <= MAX_EPSILON:
        raise InputError(
            f"epsilon should be from {MIN_EPSILON:g} to {MAX_EPSILON:g}",
            "3 is a usual choice; less hides more",
        )
    return epsilon


class Training(Record):
    """One stage of FedAvg. What is left out depends on the stage, and on whether there is an epsilon."""

    rounds: int | None = Field(None, ge=1, le=1000)
    steps: int | None = Field(None, ge=1, le=1000)
    """Steps at each site in one round."""
    batch_size: int | None = Field(None, ge=1, le=8192)
    learning_rate: float | None = Field(None, gt=0, le=1)


class Plan(Record):
    epsilon: float | None = Field(None, ge=MIN_EPSILON, le=MAX_EPSILON)
    """What the whole run may cost each site. Left out, nothing is clipped or noised."""
    delta: float = Field(1e-5, ge=1e-12, le=1e-3)
    seed: int = Field(0, ge=0, lt=2**32)
    max_rules: int = Field(20, ge=1, le=MAX_RULES)
    model: Training = Training()
    surrogate: Training = Training()
    explainer: Training = Training()


class SitePolicy(Record):
    max_epsilon: float = Field(DEFAULT_EPSILON, ge=0)
    """For all runs together, for as long as the ledger is kept."""
    delta: float = Field(1e-5, ge=1e-12, le=1e-3)
    allow_non_private: bool = False
    min_rows: int = Field(MIN_TRAINING_ROWS, ge=1)


class CoordinatorConfig(ProgramConfig):
    role = "alice"

    public_schema: ConfigPath
    sites: ConfigPath
    """A folder with each trusted site's card, as NAME.card."""
    addresses: dict[str, Address] = Field(default_factory=dict)
    """Where to dial a site, if not at the address on its card."""
    min_sites: int = Field(2, ge=2, le=MAX_SITES)
    round_timeout: float = Field(600, gt=0, le=86_400)
    plan: Plan = Plan()
    held_out: DataSource | None = None
    """The coordinator's own rows, on which a finished run is scored."""

    @property
    def peer_cards(self) -> dict[str, PeerCard]:
        return {card.stem: self.site_card(card.stem) for card in sorted(self.sites.glob("*.card"))}

    def site_card(self, name: str) -> PeerCard:
        return PeerCard(name, "site", self.sites / f"{name}.card", self.addresses.get(name))


class SiteConfig(ProgramConfig):
    role = "site"

    public_schema: ConfigPath
    listen: Address
    coordinator: ConfigPath
    """The coordinator's card."""
    data: DataSource
    policy: SitePolicy = SitePolicy()

    @property
    def peer_cards(self) -> dict[str, PeerCard]:
        return {"the coordinator": PeerCard("the coordinator", "alice", self.coordinator)}

    @model_validator(mode="after")
    def _leaves_the_target_to_the_schema(self) -> Self:
        if self.data.target is not None:
            raise ValueError("a site has no data.target: the public schema names the outcome")
        return self
