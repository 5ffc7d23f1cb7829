"""`scfe demo --sites N`: shares one table out among real site processes, trains, explains and audits."""

import shlex
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from scfe_core.cli.console import progress, show, tell
from scfe_core.config.sections.data_and_columns import FileFormat
from scfe_core.errors import InputError
from scfe_sites.audit.run import audit, show_audit
from scfe_sites.config import checked_epsilon
from scfe_sites.rehearsal import SiteRehearsal, check_site_count, write_rehearsal
from scfe_sites.results.federated_model import load_release
from scfe_sites.results.terminal import show_report

if TYPE_CHECKING:
    import pandas as pd


def run_sites_demo(
    *,
    sites: int,
    csv: Path | None,
    file_format: FileFormat | None = None,
    target: str | None,
    epsilon: float | None,
    folder: Path | None,
    as_json: bool,
) -> None:
    """Without `folder`, nothing is kept."""
    started = time.monotonic()
    check_site_count(sites)
    epsilon = None if epsilon is None else checked_epsilon(epsilon)
    frame, target, source = _table(csv, target, file_format or FileFormat())
    with ExitStack() as cleanup:
        home = folder or Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="scfe-sites-")))
        rehearsal = write_rehearsal(home, frame, target, source=source, sites=sites, epsilon=epsilon)
        with ExitStack() as nodes:
            with progress(f"Starting {sites} sites on {source}"):
                nodes.enter_context(rehearsal.running())
            from scfe_sites.coordinator.training import run_federation

            report = run_federation(rehearsal.coordinator)
        report["reveal"] = audit(rehearsal, load_release(rehearsal.coordinator.state))
        show_report(report | {"seconds": time.monotonic() - started}, as_json)
        if not as_json:
            _show_an_explanation(rehearsal)
            show_audit(report["reveal"])
    if folder:
        tell(f"Try: scfe-bob site explain {shlex.quote(str(rehearsal.site_paths[0]))} --plot effects.png")


def _table(csv: Path | None, target: str | None, file_format: FileFormat) -> tuple["pd.DataFrame", str, str]:
    if csv and target:
        from scfe_core.tables.loading import read_cells

        return read_cells(csv, file_format), target, str(csv)
    if csv or target:
        raise InputError("--csv and --target go together")
    from sklearn.datasets import load_breast_cancer

    cancer = load_breast_cancer(as_frame=True)
    frame = cancer.data.assign(diagnosis=cancer.target_names[cancer.target])
    return frame, "diagnosis", "the Wisconsin breast cancer table"


def _show_an_explanation(rehearsal: SiteRehearsal) -> None:
    from scfe_sites.data.table_reader import read_people
    from scfe_sites.site.attribution_output import show_each
    from scfe_sites.site.attributions import attribute

    site = rehearsal.sites[0]
    release = load_release(site.state)
    result = attribute(release, read_people(site.data, release.schema).take([0]))
    show("\nThe first site explains its first row, offline.")
    show_each(result, result.places())
