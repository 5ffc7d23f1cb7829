"""One demo with real site processes, and then the commands and the API on what it leaves."""

import json
import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from scfe.cli.main import app as scfe_app
from scfe.sites import SiteModel
from scfe_core.config.loading import load_config
from scfe_core.errors import InputError
from scfe_core.processes.launch import is_listening
from scfe_core.wire.keys_and_certificates import create_identity, read_card
from scfe_sites.audit.run import findings, is_site_rehearsal
from scfe_sites.config import CoordinatorConfig, SiteConfig
from scfe_sites.coordinator.cli import app as sites_app
from scfe_sites.coordinator.site_sessions import Connector
from scfe_sites.demo import run_sites_demo
from scfe_sites.rehearsal import SiteRehearsal
from scfe_sites.site.cli import app as site_app
from scfe_sites.site.server import Site
from tests.support.sites import people, rehearse, serving

AWKWARD = "$income^{$ [b]"


def call(app, *arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    people(3000).rename(columns={"income": AWKWARD}).to_csv(
        folder / "people.csv", sep=";", decimal=",", index=False
    )
    with CliRunner().isolation() as (stdout, *_):
        run_sites_demo(
            sites=2,
            csv=folder / "people.csv",
            target="approved",
            epsilon=3,
            folder=folder / "run",
            as_json=True,
        )
        sys.stdout.flush()
        return SiteRehearsal(folder / "run"), json.loads(stdout.getvalue())


@pytest.mark.slow
def test_the_demo_trains_explains_and_audits_within_its_epsilon(demo):
    rehearsal, report = demo
    assert report["accuracy"] > 0.85 > report["majority_accuracy"]
    assert 2.9 < report["epsilon_spent"] <= 3
    assert report["shap"]["cosine"] > 0.95
    assert report["rules"]["fidelity"] > 0.88
    assert 2 <= report["rules"]["count"] <= 20
    assert report["rules"]["covered_by_epsilon"]
    attacks = report["reveal"]
    assert attacks["controls"]["overfitted"]["auc"] > 0.6
    assert attacks["controls"]["random_membership"]["auc"] == pytest.approx(0.5, abs=0.1)
    assert attacks["rules"]["delta"]["f1"] == pytest.approx(attacks["rules"]["f1"] - attacks["model"]["f1"])
    assert is_site_rehearsal(rehearsal.folder)
    assert not is_site_rehearsal(rehearsal.folder.parent)
    assert not any(is_listening(site.listen) for site in rehearsal.sites)


def test_findings_name_a_leak_and_a_blind_attack():
    def attack(auc):
        return {"auc": auc, "intervals": {"auc": [auc - 0.02, auc + 0.02]}}

    figures = {
        "model": attack(0.5),
        "rules": attack(0.7) | {"delta": attack(0.2)},
        "attributions": attack(0.51) | {"delta": attack(0.01)},
        "controls": {"overfitted": attack(0.55), "random_membership": attack(0.5)},
    }
    leak, excess, blind = findings(figures)
    assert "on the rules beats chance" in leak
    assert "rules expose members more" in excess
    assert "misses the overfitted control" in blind


@pytest.mark.slow
def test_a_site_explains_its_rows_offline(demo, tmp_path):
    config = demo[0].site_paths[0]
    everyone = SiteModel(config).explain()
    sizes = everyone.to_frame().abs().mean()
    assert (sizes.idxmax(), sizes.idxmin()) == (AWKWARD, "joined")
    implied = everyone.base_values + everyone.values.sum(axis=1)
    assert np.abs(implied - everyone.probabilities).mean() < 0.1

    person = everyone.ids[3]
    line = json.loads(call(site_app, "explain", config, "--id", person, "--class", "YES", "--json"))
    assert (line["id"], line["class"], line["model"]) == (person, "yes", demo[1]["model"])
    assert line["attributions"] == pytest.approx(everyone.to_frame("yes").loc[person].to_dict(), abs=1e-5)
    assert AWKWARD in call(site_app, "explain", config, "--id", person, "--plot", tmp_path / "one.png")
    assert (tmp_path / "one.png").read_bytes().startswith(b"\x89PNG")
    assert "over 1,200 rows" in call(site_app, "explain", config, "--plot", tmp_path / "all.svg")
    for mistake, message in (("--id", "no row"), ("--class", "no such class"), ("--model", "no such model")):
        with pytest.raises(InputError, match=message):
            call(site_app, "explain", config, mistake, "../nothing")


@pytest.mark.slow
def test_new_rows_may_hold_unseen_labels_blanks_and_extremes(demo):
    model, frame = SiteModel(demo[0].site_paths[1]), people(3, seed=9).rename(columns={"income": AWKWARD})
    frame = frame.drop(columns="approved").assign(plan=["gold", None, "PRO"], age=[500, None, 40])
    frame[AWKWARD] = [1e9, 0, None]
    result = model.explain(frame.set_axis(["a", "b", "c"]))
    assert result.ids == ("a", "b", "c")
    assert np.isfinite(result.values).all()
    assert result.cells(0)[:3] == [500, 1e9, "gold"]
    assert model.predict(frame)[:2] == ["yes", "no"]


@pytest.mark.slow
def test_shaps_plots_accept_the_result(demo):
    shap = pytest.importorskip("shap")
    explanation = (
        SiteModel(demo[0].site_paths[0]).explain(people(20).rename(columns={"income": AWKWARD})).to_shap()
    )
    explanation.feature_names = ["age", "income", "plan", "joined"]
    for plot, part in ((shap.plots.beeswarm, explanation), (shap.plots.waterfall, explanation[0])):
        assert any("income" in label.get_text() for label in plot(part, show=False).get_yticklabels())


@pytest.mark.slow
def test_both_sides_print_the_same_rules_and_the_site_its_budget(demo):
    rehearsal, report = demo
    config = rehearsal.site_paths[0]
    assert call(site_app, "rules", config) == call(sites_app, "rules", rehearsal.coordinator_path)
    assert len(SiteModel(config).rules()) == report["rules"]["count"] + 1
    runs = [json.loads(call(site_app, "budget", own, "--json"))["runs"] for own in rehearsal.site_paths]
    assert all(own.keys() == {report["model"]} for own in runs)
    assert max(own[report["model"]] for own in runs) == report["epsilon_spent"]  # their noisy counts differ
    scored = call(site_app, "evaluate", config, "--table", rehearsal.coordinator.held_out.path, "--json")
    assert json.loads(scored)["accuracy"] == report["accuracy"]


def test_parties_set_themselves_up_by_swapping_cards(tmp_path):
    table, hers = tmp_path / "people.csv", tmp_path / "alice"
    people(200).rename_axis("no").to_csv(tmp_path / "latest-export.csv")
    table.symlink_to("latest-export.csv")
    people(200).to_csv(tmp_path / "sample.csv", index=False)
    call(sites_app, "init", hers, "--sample", tmp_path / "sample.csv", "--target", "approved")
    for port, name in enumerate(("north", "south"), 7001):
        options = [
            "--data",
            table,
            "--id",
            "no",
            "--schema",
            hers / "schema.yaml",
            "--address",
            f"127.0.0.1:{port}",
        ]
        made = call(site_app, "init", tmp_path / name, *options)
        call(site_app, "trust", tmp_path / name / "site.yaml", hers / "coordinator.card")
        told = call(
            sites_app, "trust", hers / "coordinator.yaml", tmp_path / name / "site.card", "--name", name
        )
        assert told.splitlines()[1].removeprefix("Fingerprint: ") in made
    contacts = Connector(load_config(hers / "coordinator.yaml", CoordinatorConfig)).contacts
    assert [(c.name, c.address) for c in contacts] == [
        ("north", "127.0.0.1:7001"),
        ("south", "127.0.0.1:7002"),
    ]
    site = Site(load_config(tmp_path / "south" / "site.yaml", SiteConfig))
    assert site.config.data.path == table
    assert (len(site.rows), site.config.policy.allow_non_private) == (200, False)
    with pytest.raises(InputError, match="never overwritten"):
        call(site_app, "init", tmp_path / "south", *options)
    with pytest.raises(InputError, match="another card is trusted"):
        call(
            sites_app, "trust", hers / "coordinator.yaml", tmp_path / "south" / "site.card", "--name", "north"
        )
    table.write_text(table.read_text().replace(",yes\n", ",maybe\n", 1))
    with pytest.raises(InputError, match="a class that the schema does not list"):
        Site(site.config)


@pytest.mark.parametrize("role", ["alice", "site"])
def test_a_card_is_replaced_only_when_asked_and_with_the_right_fingerprint(tmp_path, role):
    rehearsal = rehearse(tmp_path / "run", sites=2)
    card = tmp_path / "site-1.card"
    new = create_identity(role, tmp_path / "new.key", card, "127.0.0.1:7001")
    command, place = {
        "alice": ((site_app, "trust", rehearsal.site_paths[0], card), rehearsal.sites[0].coordinator),
        "site": (
            (sites_app, "trust", rehearsal.coordinator_path, card),
            rehearsal.coordinator.sites / card.name,
        ),
    }[role]
    old = read_card(place)
    with pytest.raises(InputError, match=r"^another card is trusted.*--replace"):
        call(*command, "--fingerprint", new.fingerprint)
    with pytest.raises(InputError, match="does not have that fingerprint"):
        call(*command, "--replace", "--fingerprint", old.fingerprint)
    assert read_card(place) == old
    call(*command, "--replace", "--fingerprint", new.fingerprint)
    assert read_card(place) == new


def test_check_passes_a_sound_federation_and_names_every_fault(tmp_path):
    rehearsal = rehearse(tmp_path, sites=2)
    his = rehearsal.site_paths[0]

    def problems(app, config):
        result = CliRunner().invoke(app, ["check", str(config), "--json"], catch_exceptions=False)
        found = json.loads(result.stdout)["findings"]
        return result.exit_code, {own["subject"] for own in found if own["status"] == "problem"}

    with serving(rehearsal.sites):
        assert problems(sites_app, rehearsal.coordinator_path) == problems(site_app, his) == (0, set())
    with serving(rehearsal.sites[:1]):
        assert problems(sites_app, rehearsal.coordinator_path) == (3, {"site-2"})
    rehearsal.sites[0].coordinator.unlink()
    his.write_text(his.read_text().replace("policy:", "polcy: 1\npolicy:\n  min_rows: 1000"))
    assert problems(site_app, his) == (2, {"config", "the coordinator's card", "data"})


def test_an_audit_of_sites_refuses_to_write_a_page(tmp_path):
    rehearse(tmp_path, sites=2)
    with pytest.raises(InputError, match="--report and --policy do not go with"):
        call(scfe_app, "audit", tmp_path, "--report", tmp_path / "audit.html")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"sites": 1}, "2 to 50 sites"),
        ({"sites": 20}, "each site needs 30"),
        ({"epsilon": 0}, "epsilon should be"),
        ({"epsilon": float("nan")}, "epsilon should be"),
        ({"target": None}, "go together"),
        ({"target": "aproved"}, r"people\.csv has no column"),
        ({"target": "income"}, "train a classifier"),
    ],
)
def test_the_demo_refuses_bad_input_before_it_writes_anything(tmp_path, mistake, message):
    people(200).to_csv(tmp_path / "people.csv", index=False)
    settings = {"sites": 2, "csv": tmp_path / "people.csv", "target": "approved", "epsilon": None}
    with pytest.raises(InputError, match=message):
        run_sites_demo(**settings | mistake, folder=tmp_path / "run", as_json=True)
    assert not (tmp_path / "run").exists()


def test_the_commands_import_no_heavy_library():
    imports = (
        "import sys, scfe_sites.coordinator.cli, scfe_sites.site.cli, scfe_sites.demo, "
        "scfe_sites.site.attribution_output"
    )
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{imports}; print(*sys.modules)"], text=True, timeout=120
    )
    assert not {"torch", "pandas", "sklearn", "matplotlib"} & set(loaded.split())
