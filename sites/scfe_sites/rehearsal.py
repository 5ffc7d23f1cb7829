"""A federation on one machine: a folder for the coordinator and one for each site, with fresh keys."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from scfe_core.config.loading import load_config
from scfe_core.errors import InputError
from scfe_core.limits import MIN_TRAINING_ROWS
from scfe_core.processes.launch import NodeCommand, free_addresses, running
from scfe_core.setup.create_party import create, refuse_existing
from scfe_core.setup.init.config_writer import merged
from scfe_core.setup.role_interface import Draft
from scfe_core.state.atomic_files import write_atomically
from scfe_core.type_aliases import Ints
from scfe_sites.config import MAX_SITES, SCHEMA_NAME, CoordinatorConfig, SiteConfig, SitePolicy
from scfe_sites.coordinator.setup import COORDINATOR
from scfe_sites.site.setup import SITE

if TYPE_CHECKING:
    import pandas as pd

_HELD_OUT_SHARE = 0.2
_TIMEOUT = 120
"""Many nodes share few cores here, and importing torch holds one up for long."""


@dataclass(frozen=True)
class SiteRehearsal:
    folder: Path

    @property
    def coordinator_path(self) -> Path:
        return COORDINATOR.file(self.folder / "coordinator")

    @property
    def site_paths(self) -> list[Path]:
        return sorted(self.folder.glob(f"site-*/{SITE.name}.yaml"))

    @property
    def coordinator(self) -> CoordinatorConfig:
        return load_config(self.coordinator_path, CoordinatorConfig)

    @property
    def sites(self) -> list[SiteConfig]:
        return [load_config(path, SiteConfig) for path in self.site_paths]

    @contextmanager
    def running(self) -> Iterator[None]:
        commands = [
            NodeCommand(
                path.parent.name,
                ["scfe_sites.site", "serve", str(path)],
                site.listen,
                path.with_name("log.txt"),
            )
            for path, site in zip(self.site_paths, self.sites, strict=True)
        ]
        with running(commands):
            yield


def check_site_count(sites: int) -> None:
    if not 2 <= sites <= MAX_SITES:
        raise InputError(f"a federation has 2 to {MAX_SITES} sites")


def write_rehearsal(
    folder: Path, frame: "pd.DataFrame", target: str, *, source: str, sites: int, epsilon: float | None
) -> SiteRehearsal:
    """The coordinator gets a fifth of the rows. The schema is drafted from those, not from a site's."""
    from scfe_sites.data.schema_draft import draft_schema, load_sample, numbered, schema_text

    check_site_count(sites)
    rehearsal = SiteRehearsal(folder)
    homes = [folder / f"site-{number}" for number in range(1, sites + 1)]
    refuse_existing(rehearsal.coordinator_path.parent, *homes)
    loaded = load_sample(frame, target, source)
    outcomes = loaded.target.values[:, 0] if loaded.target else np.empty(0)
    order = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(outcomes)))
    held_out, training = np.split(order, [int(_HELD_OUT_SHARE * len(order))])
    schema = draft_schema(loaded.table.take(held_out), loaded.target)
    shares = np.array_split(training, sites)
    if min(map(len, shares)) < MIN_TRAINING_ROWS:
        raise InputError(
            f"{source} has {len(training)} rows to train on, and each site needs {MIN_TRAINING_ROWS}",
            "use fewer sites or a longer table",
        )
    frame, id_name = numbered(frame)

    def files(name: str, rows: Ints) -> dict[str, bytes]:
        table = frame.iloc[np.sort(rows)].to_csv(index=False)
        return {name: table.encode(), SCHEMA_NAME: schema_text(schema).encode()}

    changes = {"timeout": _TIMEOUT, "held_out": {"path": "held-out.csv", "id": id_name}}
    draft = Draft(merged(COORDINATOR.settings(epsilon), changes), files("held-out.csv", held_out))
    create(COORDINATOR, rehearsal.coordinator_path.parent, draft)
    policy = SitePolicy(allow_non_private=True) if epsilon is None else SitePolicy(max_epsilon=epsilon)
    for home, rows, address in zip(homes, shares, free_addresses(sites), strict=True):
        settings = merged(SITE.settings(address, Path("data.csv"), id_name, policy), {"timeout": _TIMEOUT})
        config = create(SITE, home, Draft(settings, files("data.csv", rows)), address)
        site, coordinator = load_config(config, SiteConfig), rehearsal.coordinator
        write_atomically(site.coordinator, coordinator.certificate.read_bytes())
        write_atomically(coordinator.site_card(home.name).path, site.certificate.read_bytes())
    return rehearsal
