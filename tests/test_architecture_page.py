"""The map of the source names only what exists."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs/architecture.md").read_text()


def test_each_packages_table_lists_its_real_modules():
    tables = re.findall(r"^\| In `(\w+)` \|.*?\n\n", PAGE, re.MULTILINE | re.DOTALL)
    assert len(tables) >= 5
    for package in tables:
        (folder,) = (own.parent for own in ROOT.glob(f"*/{package}/__init__.py"))
        rows = PAGE.split(f"| In `{package}` |")[1].split("\n\n")[0].splitlines()[2:]
        named = {name for row in rows for name in re.findall(r"`(\w+)`", row.split("|")[1])}
        assert named <= {own.stem for own in folder.iterdir()}, package


def test_each_file_that_it_names_exists():
    files = [own.as_posix() for own in ROOT.glob("*/scfe*/**/*.py")]
    named = re.findall(r"`([\w/]+\.py)`", PAGE)
    assert len(named) > 20
    assert [name for name in named if not any(own.endswith(f"/{name}") for own in files)] == []
