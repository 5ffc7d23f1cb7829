"""The `scfe-helper` command."""

from scfe_core.cli.console import new_app, run, serving
from scfe_core.cli.options import ConfigFile
from scfe_core.setup import init_options as option
from scfe_core.setup.commands import add_setup_commands

app = new_app("The helper's node. It holds no data: it deals randomness, and is the third party in ranking.")
add_setup_commands(app, "scfe_core.setup.shared_role_setup:HELPER", [option.listening])


@app.command()
def serve(config: ConfigFile) -> None:
    """Serve Alice's and Bob's jobs until stopped."""
    from scfe_core.config.loading import load_config
    from scfe_core.config.node_configs import HelperConfig
    from scfe_helper.server import Helper

    with serving():
        Helper(load_config(config, HelperConfig)).serve()


def main() -> None:
    run(app, "scfe-helper")
