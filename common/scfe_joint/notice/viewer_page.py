"""Joins the files in page/ into the viewer, which opens every notice, and into letters to post.

The viewer sees the code, so it must be the same for everyone: nothing of a config or a notice goes into it.
"""

import base64
import datetime
import hashlib
import json
from pathlib import Path
from string import Template

import jinja2

from scfe_core.cli.console import printable
from scfe_core.config.sections.decision_and_letter import LANGUAGES, Letter, Organisation, built_in_texts
from scfe_joint.notice.result_types import NoticeAnswer

_SOURCES = Path(__file__).parent / "page"
_SCRIPTS = (
    "envelope.js",
    "scorecard.js",
    "opening.js",
    "text.js",
    "pictures.js",
    "what_if.js",
    "letter.js",
    "form.js",
)


def viewer_page() -> bytes:
    texts = json.dumps({own: built_in_texts(own) for own in LANGUAGES}, indent=2, ensure_ascii=False)
    script = "\n".join(['\n"use strict";\n', f"const TEXTS = {texts};\n", *map(_source, _SCRIPTS)])
    style = "\n" + _source("style.css")
    page = Template(_source("page.html")).substitute(
        script=script, script_hash=_policy_hash(script), style=style, style_hash=_policy_hash(style)
    )
    return page.encode()


def printed_letter(answer: NoticeAnswer, letter: Letter, bob: Organisation | None) -> bytes:
    """A page with no script, from what Alice knows. There is no `bob` if she answered alone."""
    template = jinja2.Template(_source("printed_letter.html.j2"), autoescape=True, trim_blocks=True)
    known = {"answer": answer, "letter": letter, "bob": bob, "today": datetime.date.today()}
    return printable(template.render(known, say=letter.say, style=_source("style.css"))).encode()


def _source(name: str) -> str:
    return (_SOURCES / name).read_text("utf-8")


def _policy_hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
