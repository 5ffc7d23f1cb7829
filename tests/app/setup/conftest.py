"""Three parties set up by their own commands, which run in this process to save start-up time."""

import json

import pytest
import yaml

from scfe_alice.cli.main import app as alice_app
from scfe_bob.cli.main import app as bob_app
from scfe_bob.server import Bob
from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import BobConfig, HelperConfig
from scfe_core.processes.launch import free_addresses
from scfe_helper.cli import app as helper_app
from scfe_helper.server import Helper
from tests.support.rehearsals import BOBS_COLUMNS, people
from tests.support.servers import listening

APPS = {"alice": alice_app, "bob": bob_app, "helper": helper_app}


@pytest.fixture
def run(capsys):
    """Returns the command's output. Its exit status is in `run.status`, and an error is raised."""

    def run(role, *arguments):
        capsys.readouterr()
        run.status = APPS[role](list(map(str, arguments)), standalone_mode=False) or 0
        return capsys.readouterr().out

    return run


class Parties:
    def __init__(self, folder, run):
        self.folder, self.run, frame = folder, run, people(200)
        frame.drop(columns=BOBS_COLUMNS).to_csv(folder / "alice.csv", index=False)
        frame[["id", *BOBS_COLUMNS]].to_csv(folder / "bob.csv", index=False)
        self.addresses = dict(zip(("bob", "helper"), free_addresses(2), strict=True))
        for role in APPS:
            self.init(role, folder / role)
        for role in APPS:
            for peer in APPS.keys() - {role}:
                run(role, "trust", self.config(role), self.card(peer))

    def init(self, role, folder):
        options = [] if role == "helper" else ["--data", self.folder / f"{role}.csv", "--id", "id"]
        options += ["--target", "score"] if role == "alice" else ["--address", self.addresses[role]]
        self.run(role, "init", folder, *options)
        if role != "helper":
            with (folder / f"{role}.yaml").open("a") as config:
                config.write("letter: {name: Example Ltd, contact: data@example.org}\n")
                config.write("decision: {goal: 175.., met: Yes, unmet: No}\n" * (role == "alice"))

    def config(self, role):
        return self.folder / role / f"{role}.yaml"

    def card(self, role):
        return self.folder / role / f"{role}.card"

    def edit(self, role, **sections):
        config = yaml.safe_load(self.config(role).read_text())
        for name, value in sections.items():
            config[name] = config.get(name, {}) | value if isinstance(value, dict) else value
        self.config(role).write_text(yaml.safe_dump(config))

    def check(self, role, *options):
        """The exit status, and by status the lines `subject: message`."""
        report = json.loads(self.run(role, "check", self.config(role), "--json", *options))
        found = {"ok": [], "warning": [], "problem": [], "skipped": []}
        for finding in report["findings"]:
            found[finding["status"]].append(f"{finding['subject']}: {finding['message']}")
        assert report["ok"] == (self.run.status == 0) == (not found["problem"])
        return self.run.status, found

    def serving(self, *roles):
        """Only the listeners: a probe needs no ranking worker."""
        nodes = {"bob": (Bob, BobConfig), "helper": (Helper, HelperConfig)}
        return listening(
            [nodes[role][0](load_config(self.config(role), nodes[role][1])).server for role in roles]
        )


@pytest.fixture
def parties(tmp_path, run):
    return Parties(tmp_path, run)
