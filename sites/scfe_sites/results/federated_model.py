"""What a run leaves with the coordinator and with every site: three networks and the merged rules."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from scfe_core.errors import InputError, StateError
from scfe_core.state.atomic_files import load_artifact, save_artifact
from scfe_core.type_aliases import Floats, Record
from scfe_sites.data.schema import PublicSchema
from scfe_sites.explanations.fastshap import Explainer
from scfe_sites.explanations.rules import RuleList
from scfe_sites.training.networks import STAGES, Classifier, Game, Net, Stage, layer_sizes

_ID = "[0-9]{8}-[0-9]{9}-[0-9a-f]{6}"
ModelId = Annotated[str, Field(pattern=f"^{_ID}$")]
"""The time at which the run began, so that the newest sorts last, and a random part."""


class Summary(Record):
    id: ModelId
    epsilon_spent: float | None
    """The most that the run cost any one site. None without privacy."""
    delta: float
    rules: RuleList
    """Measured on synthetic rows."""


class _Stored(Record):
    summary: Summary
    public_schema: PublicSchema


@dataclass(frozen=True)
class Release:
    schema: PublicSchema
    summary: Summary
    nets: Mapping[Stage, Net]
    histograms: Floats | None = None
    """The sum of the sites' histograms. Only the coordinator has it."""

    @property
    def model(self) -> Classifier:
        return Classifier(self.schema, self.nets["model"])

    @property
    def explainer(self) -> Explainer:
        return Explainer(Game(self.schema, self.nets["surrogate"]), self.nets["explainer"])


def save_release(state: Path, release: Release) -> None:
    arrays = {str(stage): net.weights for stage, net in release.nets.items()}
    extra = {} if release.histograms is None else {"histograms": release.histograms}
    stored = _Stored(summary=release.summary, public_schema=release.schema)
    save_artifact(_path(state, release.summary.id), stored, {**arrays, **extra})


def load_release(state: Path, model: str | None = None) -> Release:
    """The newest one, unless `model` names another."""
    stored_ids = sorted(path.stem for path in _path(state, "*").parent.glob("*.safetensors"))
    known = [name for name in stored_ids if re.fullmatch(_ID, name)]
    if not known:
        raise StateError(
            f"{state} holds no federated model yet",
            "the coordinator makes one with `scfe-alice sites train`, and resends it with `sites deliver`",
        )
    if model is not None and model not in known:
        raise InputError(f"{state} holds no such model", f"its models are: {', '.join(known)}")
    stored, arrays = load_artifact(_path(state, model or known[-1]), _Stored)
    nets = {stage: Net(layer_sizes(stored.public_schema, stage), arrays[stage]) for stage in STAGES}
    return Release(stored.public_schema, stored.summary, nets, arrays.get("histograms"))


def _path(state: Path, model: str) -> Path:
    return state / "federated" / f"{model}.safetensors"
