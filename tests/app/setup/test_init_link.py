"""`init` proposes the columns that identify a person."""

import pytest

from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import BobConfig
from scripts.benchmarks.households import ALICES_FIELDS, BOBS_FIELDS, households


@pytest.mark.parametrize(("role", "fields"), [("alice", ALICES_FIELDS), ("bob", BOBS_FIELDS)])
def test_the_proposal_is_in_force_only_when_asked_for(run, tmp_path, role, fields):
    table = getattr(households(100), role).drop(columns=["y"], errors="ignore")
    table.to_csv(tmp_path / "people.csv", index=False)
    options = "--data", tmp_path / "people.csv", "--id", "id", "--address", "bob.example.org:7001"
    run("bob", "init", tmp_path / "linked", *options, "--link", "--country", "nl")
    config = load_config(tmp_path / "linked" / "bob.yaml", BobConfig)
    assert (config.link.country, config.link.fields) == ("NL", {key: (own,) for key, own in fields.items()})

    table.drop(columns=[fields["birth_date"]]).to_csv(tmp_path / "people.csv", index=False)
    assert "uncomment `link`" in run("bob", "init", tmp_path / "plain", *options)
    path = tmp_path / "plain" / "bob.yaml"
    assert load_config(path, BobConfig).link is None
    path.write_text(path.read_text().replace("# link:", "link:"))
    assert load_config(path, BobConfig).link.fields["email"] == (fields["email"],)
