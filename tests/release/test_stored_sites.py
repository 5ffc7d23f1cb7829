"""A federated study that a release has stored opens in every later one, and gives the same answers.

Each folder `sites-N` holds the coordinator's and two sites' folders, made from generated data, without keys
or cards. To add the next one, run `python -m tests.release.test_stored_sites sites-N`; never remake one that
was released.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

from scfe import PeerError
from scfe.sites import SiteModel, train_sites
from scfe_sites.coordinator.cli import app as coordinator_app
from scfe_sites.rehearsal import SiteRehearsal
from scfe_sites.results.federated_model import load_release
from scfe_sites.site.cli import app as site_app
from tests.release.test_stored_state import holds
from tests.support.records import ledger_in
from tests.support.sites import rehearse, serving

HERE = Path(__file__).parent
STUDIES = sorted(path.name for path in HERE.glob("sites-*"))
EPSILON = 8


def printed(app, *arguments):
    done = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    return [json.loads(line) for line in done.stdout.splitlines()]


def site_answers(config):
    model = SiteModel(config)
    people = [part for person in model.explain().ids[:4] for part in ("--id", person)]
    return {
        "predictions": " ".join(model.predict()),
        "attributions": printed(site_app, "explain", config, *people),
        "rules": printed(site_app, "rules", config),
        "budget": printed(site_app, "budget", config),
        "ledger": [entry.action for entry in ledger_in(config.parent / "state").entries()],
    }


def answers(rehearsal):
    histograms = load_release(rehearsal.coordinator.state).histograms
    return {
        "rules": printed(coordinator_app, "rules", rehearsal.coordinator_path),
        "histograms": {"shape": list(histograms.shape), "sum": float(histograms.sum())},
        "sites": [site_answers(config) for config in rehearsal.site_paths],
    }


@pytest.mark.parametrize("study", STUDIES)
def test_a_stored_study_opens_and_answers_as_before(tmp_path, study):
    rehearsal = SiteRehearsal(shutil.copytree(HERE / study, tmp_path / study))
    assert holds(answers(rehearsal), json.loads((HERE / study / "answers.json").read_text()))


@pytest.mark.parametrize("study", STUDIES)
def test_a_stored_study_can_be_delivered_and_its_epsilon_stays_spent(tmp_path, study):
    rehearsal = rehearse(tmp_path, count=400, sites=2, epsilon=EPSILON)  # for its keys, cards and ports
    shutil.copytree(HERE / study, tmp_path, ignore=shutil.ignore_patterns("site.yaml"), dirs_exist_ok=True)
    before = site_answers(rehearsal.site_paths[0])
    shutil.rmtree(rehearsal.sites[0].state / "federated")
    with serving(rehearsal.sites):
        CliRunner().invoke(
            coordinator_app, ["deliver", str(rehearsal.coordinator_path)], catch_exceptions=False
        )
        assert site_answers(rehearsal.site_paths[0]) == before
        with pytest.raises(PeerError, match="policy allows 8"):
            train_sites(rehearsal.coordinator_path)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        rehearsal, stored = rehearse(Path(scratch), count=400, sites=2, epsilon=EPSILON), HERE / sys.argv[1]
        with serving(rehearsal.sites):
            train_sites(rehearsal.coordinator_path)
        shutil.copytree(scratch, stored, ignore=shutil.ignore_patterns("*.key", "*.card", "*lock"))
        (stored / "answers.json").write_text(json.dumps(answers(rehearsal), indent=1) + "\n")
