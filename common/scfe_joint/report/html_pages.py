"""Self-contained HTML pages.

A template extends `base.html.j2`. Its policy allows no script, no request and no style but `page.css`,
so a template uses that file's classes, inline SVG with presentation attributes, and `data:` images.
"""

import base64
import hashlib
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from scfe_core.cli.console import printable, tell
from scfe_core.errors import InputError
from scfe_core.state.atomic_files import write_atomically
from scfe_joint.report import formatting

TEMPLATES = Path(__file__).parent / "templates"


def check_report_path(path: Path) -> None:
    """For use before the work that the report is about."""
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise InputError(f"cannot write a report to {path}", "name a file in a folder that exists")
    if path.exists() and path.stat().st_size and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path} exists, and a report replaces only an .html file", "choose another name")


def write_page(template: Path, path: Path, **context: object) -> None:
    """Writes an owner-only file. Templates have the filters `number` and `cell`, from `formatting`."""
    check_report_path(path)
    environment = Environment(
        loader=FileSystemLoader([template.parent, TEMPLATES]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=formatting.number, cell=formatting.cell)
    stylesheet = (TEMPLATES / "page.css").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(stylesheet.encode()).digest()).decode()
    environment.globals.update(stylesheet=Markup(stylesheet), stylesheet_digest=digest)
    write_atomically(path, printable(environment.get_template(template.name).render(context)).encode())
    tell(f"Wrote the report to {path}.")
