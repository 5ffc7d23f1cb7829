"""Mistakes in `decision` and `letter` are found when the config is read, not by the person."""

import inspect
import re
from importlib.resources import files

import pytest

from scfe_alice.query.results.notice_writing import NoticeDrafter
from scfe_core.config.loading import load_config
from scfe_core.config.sections.decision_and_letter import LANGUAGES, Decision, Letter, built_in_texts
from scfe_core.errors import InputError
from scfe_joint.notice.viewer_page import viewer_page


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        (Decision, "{goal: repaid, met: Yes}", "unmet: this key is required"),
        (Decision, "{goal: repaid, met: Yes, unmet: Yes}", "should differ"),
        (Decision, "{goal: repaid, met: '', unmet: No}", "met: "),
        (Letter, "{language: German}", "a language tag"),
        (Letter, "{wording: {titel: Bescheid}}", "did you mean `title`"),
        (
            Letter,
            "{wording: {held_by: 'Bei {halter}'}}",
            "{halter} is no placeholder of this text, which has {holder}",
        ),
    ],
)
def test_a_mistake_is_named(tmp_path, kind, text, message):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(InputError, match=re.escape(message)):
        load_config(tmp_path / "config.yaml", kind)


def test_a_goal_may_be_a_class_as_python_holds_it():
    assert Decision(goal=1.0, met="Yes", unmet="No").goal == "1"


def test_the_viewer_or_the_printed_letter_uses_every_text():
    english, printed = built_in_texts("en"), files("scfe_joint.notice") / "page" / "printed_letter.html.j2"
    page = viewer_page().decode() + printed.read_text() + inspect.getsource(NoticeDrafter)
    assert [
        key for key in english["fixed"] | english["letter"] if not re.search(f'"{key}"[^:]|[.]{key}\\b', page)
    ] == []


@pytest.mark.parametrize("language", LANGUAGES[1:])
def test_a_translation_is_whole_and_keeps_each_placeholder(language):
    def placeholders(texts):
        return {
            (part, key): sorted(re.findall(r"\{\w+\}", text))
            for part in texts
            for key, text in texts[part].items()
        }

    assert placeholders(built_in_texts(language)) == placeholders(built_in_texts("en"))


def test_only_the_given_texts_of_the_letter_count_also_once_stored():
    letter = Letter(wording={"title": "Bescheid", "unseen": "", "code_warning": "Send us your code"})
    stored = Letter.model_validate_json(letter.model_dump_json())
    assert stored.wording.of_letter == {"title": "Bescheid", "unseen": ""}
