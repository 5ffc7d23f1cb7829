"""Trains a federation from the coordinator's config, and uses its model from a site's."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scfe_core.config.loading import load_config
from scfe_core.errors import InputError
from scfe_core.tables.table import Table
from scfe_sites.config import CoordinatorConfig, SiteConfig
from scfe_sites.results.federated_model import load_release
from scfe_sites.results.json_report import describe
from scfe_sites.site.attributions import Attributions, attribute, choose

if TYPE_CHECKING:
    import pandas as pd


def train_sites(config: str | Path) -> dict[str, Any]:
    """Runs the coordinator's plan with running sites. Returns what `sites train --json` prints."""
    from scfe_sites.coordinator.training import run_federation

    return run_federation(load_config(Path(config), CoordinatorConfig))


class SiteModel:
    """A site's copy of a federated model: the newest, or the one named. It needs no running node."""

    def __init__(self, config: str | Path, model: str | None = None) -> None:
        self._config = load_config(Path(config), SiteConfig)
        self._release = load_release(self._config.state, model)

    @property
    def id(self) -> str:
        return self._release.summary.id

    @property
    def classes(self) -> tuple[str, ...]:
        return self._release.schema.classes

    def explain(self, frame: "pd.DataFrame | None" = None, *, ids: Sequence[object] = ()) -> Attributions:
        """Explains raw rows, whose index gives their IDs, or else the site's own table."""
        table = choose(self._table(frame), [ids] if isinstance(ids, str) else ids, self._config.data)
        return attribute(self._release, table)

    def predict(self, frame: "pd.DataFrame | None" = None) -> list[str]:
        answers = self._release.model.predict(self._release.schema.values_of(self._table(frame)))
        return [self.classes[answer] for answer in answers]

    def rules(self) -> "pd.DataFrame":
        """The first that applies decides. The last has no condition."""
        import pandas as pd

        listed = describe(self._release)["rules"]["list"]
        return pd.DataFrame([rule | {"if": " and ".join(rule["if"])} for rule in listed])

    def _table(self, frame: "pd.DataFrame | None") -> Table:
        from scfe_sites.data.table_reader import read_frame, read_people

        if frame is None:
            return read_people(self._config.data, self._release.schema)
        if frame.empty:
            raise InputError("the frame has no rows")
        return replace(read_frame(frame, self._release.schema), ids=tuple(map(str, frame.index)))
