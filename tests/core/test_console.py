import os
import subprocess
import sys

PROGRAM = """
from scfe_core.cli.console import new_app, run, show

app = new_app("")
app.command("name")(lambda: show("\\u65e5 caf\\xe9"))
run(app, "test")
"""


def test_a_character_that_the_terminal_lacks_is_escaped():
    environment = os.environ | {"PYTHONIOENCODING": "latin-1"}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, "name"], env=environment, capture_output=True, timeout=60
    )
    assert (done.returncode, done.stdout) == (0, b"\\u65e5 caf\xe9\n")
