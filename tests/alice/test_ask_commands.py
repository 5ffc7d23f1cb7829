"""What the commands make of their options, before anyone is dialled."""

from unittest.mock import patch

from typer.testing import CliRunner

from scfe_alice.cli.main import app
from tests.support.rehearsals import people, quick_rehearsal


def test_a_value_parts_where_its_columns_name_ends(tmp_path):
    config = str(quick_rehearsal(tmp_path, people(100)).config("alice"))
    pairs = ["--value", "debt>=90d=5", "--value", "income=<=50K"]
    with (
        patch("scfe_alice.client.Alice.answer") as answer,
        patch("scfe_alice.cli.query_runner.own_columns", return_value=["Debt>=90d", "income"]),
    ):
        done = CliRunner().invoke(app, ["predict", config, "--id", "7", *pairs], catch_exceptions=False)
    assert done.exit_code == 0
    assert answer.call_args.args[0].values == {"7": {"debt>=90d": "5", "income": "<=50K"}}
