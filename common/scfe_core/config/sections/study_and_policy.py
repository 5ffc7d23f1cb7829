"""The `study` that Alice proposes, and the `policy` by which Bob accepts or refuses it."""

from collections.abc import Callable
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from scfe_core.config.model_families import SPLIT_NN, ModelKind
from scfe_core.config.value_types import ConfigPath
from scfe_core.limits import MAX_CHANGES, MAX_K, MAX_ROWS, MAX_SYNTHETIC_ROWS
from scfe_core.type_aliases import Record

Protection = Literal["sealed", "plain"]
Synthesizer = Literal["chain", "ctgan", "tvae", "copula"]
Generator = Literal["independent", "sample", "regress"]
Candidates = Literal["sparse", "pool"]
Ranking = Literal["sieve", "mpyc", "paper"]
Reveal = Literal["changed", "direction", "summary", "values"]
Release = Literal["prediction", "decision", "reasons"]
Lookup = Literal["private", "direct"]
Layers = Annotated[tuple[Annotated[int, Field(ge=1, le=256)], ...], Field(min_length=1, max_length=3)]
_MAX_EPOCHS = 10_000
_NETWORKS = ("network", "generator_network")


class Network(Record):
    """A Split-NN's size and training. What is left out is chosen from the number of rows."""

    layers: Layers = (32, 16)
    epochs: int | None = Field(None, ge=1, le=_MAX_EPOCHS)
    batch_size: int | None = Field(None, ge=1, le=8192)
    learning_rate: float = Field(0.2, gt=0, le=100)


class Loss(Record):
    l0: float = Field(1.0, ge=0)
    l1: float = Field(1.0, ge=0)
    l2: float = Field(1.0, ge=0)

    @model_validator(mode="after")
    def _some_weight(self) -> Self:
        if not (self.l0 or self.l1 or self.l2):
            raise ValueError("at least one of l0, l1 and l2 must be above 0")
        return self


class Preparation(Record):
    """The part of a study that shapes the model: changing it calls for a new `prepare`."""

    model: ModelKind = "wide"
    protection: Protection = "sealed"
    synthesizer: Synthesizer = "chain"
    synthesizer_epochs: int | None = Field(None, ge=1)
    synthetic_rows: int | None = Field(None, ge=100, le=MAX_SYNTHETIC_ROWS)
    generator: Generator = "independent"
    """The other two tie Bob's synthetic columns to Alice's, so that his draws depend on her data."""
    network: Network = Network()
    generator_network: Network = Network(layers=(48, 24))
    seed: int = Field(0, ge=0, lt=2**32)

    @model_validator(mode="after")
    def _networks_go_with_a_split_nn(self) -> Self:
        for name in ("protection", *_NETWORKS):
            if self.model != SPLIT_NN and getattr(self, name) != Preparation.model_fields[name].default:
                raise ValueError(
                    f"this `{name}` goes with `model: {SPLIT_NN}`, not with `model: {self.model}`"
                )
        return self

    @property
    def networks(self) -> dict[str, Network]:
        """Empty unless the model is a Split-NN."""
        return {name: getattr(self, name) for name in _NETWORKS if self.model == SPLIT_NN}


class Search(Record):
    """The part of a study that shapes one explanation."""

    candidates: Candidates = "sparse"
    ranking: Ranking = "sieve"
    loss: Loss = Loss()
    donors: int = Field(64, ge=1, le=128)
    """Synthetic rows tried in each direction for a `together` group."""
    max_changes: int = Field(4, ge=1, le=MAX_CHANGES)
    margin: float = Field(1.0, ge=0, le=10)
    """Scales the room that a sure option leaves for the model's doubt."""


class Study(Preparation, Search):
    lookup: Lookup = "private"
    """Whether Bob learns an ID that is looked up live only if he holds it, or always."""

    @model_validator(mode="before")
    @classmethod
    def _split_nn_where_implied(cls, given: object) -> object:
        """A config that sets a network, or plain mode, need not name the model too."""
        if isinstance(given, dict) and (
            given.get("protection") == "plain" or not given.keys().isdisjoint(_NETWORKS)
        ):
            return {"model": SPLIT_NN} | given
        return given

    @property
    def preparation(self) -> Preparation:
        return Preparation(**self.model_dump(include=set(Preparation.model_fields)))

    @property
    def search(self) -> Search:
        return Search(**self.model_dump(include=set(Search.model_fields)))


class Policy(Record):
    """By default Alice learns one decision for each consent. Every other setting grants her more."""

    require_consent: bool = True
    release: Release | tuple[Release, ...] = "decision"
    allow_plain: bool = False
    allow_pool: bool = False
    allow_attributions: bool = False
    allow_open_explanations: bool = False
    allow_live: bool = False
    allow_own_values: bool = False
    allow_validation: bool = False
    allow_inspection: bool = False
    allow_synthetic: bool = False
    max_k: int = Field(10, ge=1, le=MAX_K)
    max_queries: int = Field(1000, ge=0)
    max_queries_per_person: int | None = Field(3, ge=1)
    max_prepares: int = Field(20, ge=0)
    max_validations: int = Field(10, ge=0)
    period_days: float = Field(30, gt=0, le=36_500)
    min_overlap: int = Field(100, ge=1)
    max_peer_rows: int | None = Field(None, ge=1, le=MAX_ROWS)
    """The most rows that Alice may align. Unset, it is `default_peer_rows`."""
    min_learning_rate: float = Field(0.0001, ge=0)
    min_training: float = Field(0.01, ge=0)
    """The least sum of a network's learning rates over its steps: about how far a weight can move."""
    max_epochs: int = Field(_MAX_EPOCHS, ge=1)
    accept_shift: bool = False
    opt_out: ConfigPath | None = None

    @field_validator("release", mode="wrap")
    @classmethod
    def _one_fault(cls, given: object, validate: Callable[[object], object]) -> object:
        try:
            return validate(given)
        except ValueError:  # pydantic would list a fault for each side of the union
            raise ValueError("should be decision, reasons or prediction, or a list of them") from None

    def releases(self, kind: Release) -> bool:
        return kind in ((self.release,) if isinstance(self.release, str) else self.release)

    @property
    def closing_key(self) -> str | None:
        """A setting that refuses `explain`, and with it `attribute` and plain mode, which tell as much."""
        if self.require_consent:
            return "`require_consent: true`"
        if not self.releases("prediction"):
            return f"`release: {'reasons' if self.releases('reasons') else 'decision'}`"
        return None if self.allow_open_explanations else "`allow_open_explanations: false`"

    @property
    def summary(self) -> str:
        """Of what Alice may ask about a person, for `check` at both parties."""
        whom = "for each consent" if self.require_consent else "for anyone whom both hold"
        most = "not set" if self.max_queries_per_person is None else f"{self.max_queries_per_person:,}"
        allowed = ", ".join(f"`{key}`" for key, value in self if key.startswith("allow_") and value)
        reasons = ", and the names of a decline's reasons," * self.releases("reasons")
        return (
            f"Alice gets the {'prediction' if self.releases('prediction') else 'decision'}{reasons} {whom}; "
            f"`max_queries_per_person` is {most}" + f"; also on: {allowed}" * bool(allowed)
        )

    def objection(self, preparation: Preparation) -> str | None:
        """To the study's networks, as far as they can be judged without the number of rows."""
        if preparation.protection == "plain" and self.closing_key:
            return f"plain mode would get round Bob's {self.closing_key}"
        for name, network in preparation.networks.items():
            if network.learning_rate < self.min_learning_rate:
                return (
                    f"`{name}.learning_rate` is {network.learning_rate:g}, "
                    f"and Bob's `min_learning_rate` is {self.min_learning_rate:g}"
                )
            if (network.epochs or 0) > self.max_epochs:
                return f"`{name}.epochs` is {network.epochs:,}, and Bob's `max_epochs` is {self.max_epochs:,}"
        return None
