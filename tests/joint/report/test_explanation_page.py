"""The page is read back as a browser would: as elements and text."""

import base64
import hashlib
import re
import stat
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scfe_core.errors import InputError
from scfe_joint.report.explanation_page import Scale, write_report
from tests.support.explanations import OWN, explanation

NO_BOUNDS = {"goal_low": None, "goal_high": None}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self._texts = [], []
        self.source = path.read_text("utf-8")
        self.feed(self.source)
        self.text = " ".join("".join(self._texts).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self._texts.append(data)

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]


@pytest.fixture
def page(tmp_path):
    def write(*explanations):
        write_report(explanations, tmp_path / "report.html")
        return Page(tmp_path / "report.html")

    return write


def percent(text):
    return float(text.removesuffix("%"))


def test_a_number_has_its_outcome_goal_sentence_and_caution(page):
    text = page(explanation((225.0, OWN | {"plan": {"from": None, "to": "pro"}}))).text
    assert "Prediction for Price 200.0 Goal between 220.0 and 230.0" in text
    assert (
        "If Rooms were 5 instead of 3 and Plan were “pro” instead of not recorded, "
        "the model would predict 225.0 instead of 200.0." in text
    )
    assert "no proof of cause" in text
    assert "What was withheld Nothing" in text


@pytest.mark.parametrize("sign", [1, -1])
def test_the_arrow_runs_from_outside_the_shaded_goal_into_it(page, sign):
    low, high = sorted((sign * 220.0, sign * 230.0))
    shown = page(explanation((sign * 225.0, OWN), prediction=sign * 200.0, goal_low=low, goal_high=high))
    (goal,), (_, arrow) = shown.all("rect"), shown.all("line")
    left, right = percent(goal["x"]), percent(goal["x"]) + percent(goal["width"])
    assert percent(arrow["x2"]) == pytest.approx((left + right) / 2, abs=0.2)
    assert percent(arrow["x1"]) < left if sign > 0 else percent(arrow["x1"]) > right


@pytest.mark.parametrize(
    ("change", "condition", "withheld"),
    [
        ({"changed": True}, "had a certain other value", "only that there is a change"),
        ({"direction": "down"}, "went down by a certain amount", "only whether the value goes up or down"),
        ({"direction": "down", "to": 0}, "went down to 0", "the new value"),
        ({"to": "low"}, "were “low”", "the new value"),
    ],
)
def test_each_reveal_level_says_what_is_known_and_what_is_not(page, change, condition, withheld):
    text = page(explanation((225.0, {"debt": change}))).text
    assert f"If Debt {condition}, the model" in text
    assert f"For Debt, it shows {withheld}." in text
    assert "This answer is request 0123456789ab-1" in text


def test_a_summary_is_worded(page):
    summary = {"debt": {"mean": 4.5, "min": 3, "max": 6}}
    text = page(explanation((225.0, {"debt": {"direction": "up"}}), summary=summary)).text
    assert "Where Debt changes, it becomes 4.5 on average, and lies between 3 and 6." in text


def test_two_classes_show_the_goal_class_and_never_certainty(page):
    present = {"yes": 1.0, "no": 0.0}
    shown = page(
        explanation(({"yes": 0.3, "no": 0.7}, OWN), prediction=present, goal_class="no", **NO_BOUNDS)
    )
    assert "would predict “no”. The chance of “no” would be 70.0% instead of under 0.1%." in shown.text
    assert "yes over 99.9%" in shown.text
    assert [percent(goal["x"]) for goal in shown.all("rect")] == [50]


@pytest.mark.parametrize(("low", "shaded_from"), [(None, []), (0.3, [30])])
def test_with_many_classes_only_a_stated_probability_is_shaded(page, low, shaded_from):
    present, after = {"a": 0.6, "b": 0.3, "c": 0.1}, {"a": 0.3, "b": 0.3, "c": 0.4}
    shown = page(explanation((after, OWN), prediction=present, goal_class="c", goal_low=low, goal_high=None))
    assert [percent(goal["x"]) for goal in shown.all("rect")] == shaded_from


def test_without_options_the_reason_is_given(page):
    text = page(explanation(reason="The prediction already meets the goal.")).text
    assert "No changes to suggest The prediction already meets the goal." in text
    assert "Option" not in text


def test_a_whole_synthetic_row_is_listed_and_called_made_up(page):
    changes = {f"column {number}": {"from": 0, "to": number} for number in range(1, 9)}
    text = page(explanation((225.0, changes), candidates="pool")).text
    assert "made-up person" in text
    assert "With all 8 of these changes" in text
    assert "Column 8 0 → 8" in text


def test_close_numbers_get_the_digits_that_tell_them_apart(page):
    close = explanation((1000.03, OWN), prediction=1000.01, goal_low=1000.02, goal_high=None)
    text = page(close).text
    assert "at least 1,000.02" in text
    assert "predict 1,000.03 instead of 1,000.01" in text


def test_many_people_each_get_a_linked_section(page):
    shown = page(*(explanation((225.0, OWN), id=f"p{number}") for number in range(30)))
    targets = ["#" + section["id"] for section in shown.all("section")]
    assert len(set(targets)) == 30
    assert [link["href"] for link in shown.all("a")] == targets


def test_users_text_stays_text(page):
    def everywhere(text):
        changes = {text: {"from": text, "to": text}, text + "2": {"to": text}}
        summary = {text: {"mean": text, "min": text, "max": text + "2"}}
        named = dict.fromkeys(("id", "model", "request", "target", "goal", "goal_class", "reason"), text)
        one = explanation(
            ({text: 0.8, "b": 0.2}, changes),
            prediction={text: 0.2, "b": 0.8},
            summary=summary,
            **named | NO_BOUNDS,
        )
        return page(one, one)

    markup = '"></style></svg><script>alert(1)</script><img src=x>{{ 7 * 7 }}&amp;'
    hostile, plain = everywhere(markup + "\u202e\x1b"), everywhere("Zzz")
    assert hostile.elements == plain.elements
    assert hostile.text == plain.text.replace("Zzz", markup + r"\u202e\x1b")


def test_the_page_is_private_and_loads_nothing(page, tmp_path, capsys):
    shown = page(explanation((225.0, OWN)))
    (policy,) = [meta["content"] for meta in shown.all("meta") if "http-equiv" in meta]
    (style,) = re.findall("<style>(.*?)</style>", shown.source, re.DOTALL)
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    assert policy.startswith(f"default-src 'none'; style-src 'sha256-{digest}';")
    assert not any({"src", "href", "style"} & attributes.keys() for _, attributes in shown.elements)
    assert stat.S_IMODE((tmp_path / "report.html").stat().st_mode) == 0o600
    printed = capsys.readouterr()
    assert not printed.out
    assert str(tmp_path / "report.html") in printed.err


@pytest.mark.parametrize("name", [".", "absent/report.html", "alice.csv"])
def test_a_mistyped_path_is_refused_and_loses_nothing(tmp_path, name):
    (tmp_path / "alice.csv").write_text("id\n")
    with pytest.raises(InputError):
        write_report([explanation()], tmp_path / name)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["id\n"]


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.floats(-1e100, 1e100), st.floats(-1e100, 1e100))
def test_every_mark_lies_on_the_line(present, bound):
    scale = Scale.of(explanation(prediction=present, goal_low=bound, goal_high=None))
    assert all(0 <= scale.place(mark) <= 100 for mark in (present, *scale.goal))
