"""What the terminal, the page and the frame show beside the changes."""

import re

import pytest

from scfe_joint.report.explanation_page import write_report
from scfe_joint.report.terminal import show_explanation, show_predictions
from scfe_joint.result_types import Prediction
from tests.support.explanations import OWN, explanation

CAPTIONS = {"rooms": {"label": "Bed<rooms>", "unit": "beds"}, "price": {"label": "Sale price", "unit": "EUR"}}


def with_sure(*marks, **fields):
    plain = explanation(*[(225.0, OWN)] * len(marks), **fields)
    options = [
        own.model_copy(update={"sure": mark}) for own, mark in zip(plain.counterfactuals, marks, strict=True)
    ]
    return plain.model_copy(update={"counterfactuals": tuple(options)})


@pytest.fixture
def shown(tmp_path, capsys):
    """The terminal's text and the page's."""

    def show(explained):
        show_explanation(explained)
        write_report([explained], tmp_path / "page.html")
        page = re.sub("<.*?>", "", (tmp_path / "page.html").read_text().partition("<body>")[2])
        return [" ".join(text.split()) for text in (capsys.readouterr().out, page)]

    return show


def test_options_that_are_not_sure_are_marked(shown):
    terminal, page = shown(with_sure(True))
    assert "225.0 yes rooms" in terminal and "Option 1 Sure" in page and "not sure" not in terminal + page
    terminal, page = shown(with_sure(False))
    assert "225.0 NO rooms" in terminal and "Option 1 Not sure" in page
    assert all("could undo it" in text for text in (terminal, page))


def test_options_from_the_pool_have_no_mark(shown):
    assert not any(re.search(r"\bsure", text, re.I) for text in shown(with_sure(False, candidates="pool")))


def test_labels_units_and_warnings(shown):
    terminal, page = shown(with_sure(True, captions=CAPTIONS, warnings=["Check `<i>`."]))
    assert "Sale price is predicted to be 200.0 EUR." in terminal and "Bed<rooms>: 3 → 5 beds" in terminal
    assert "If Bed&lt;rooms&gt; were 5 beds instead of 3, the model would predict 225.0 EUR" in page
    assert "Warning: Check `<i>`." in terminal and "Warning. Check &lt;i&gt;." in page


def test_the_frame_has_what_the_json_has():
    chances = {"probabilities": {"no": 0.25, "yes": 0.75}}
    plain = with_sure(True, **chances)
    option = plain.counterfactuals[0].model_copy(update={"probabilities": {"yes": 0.9, "no": 0.1}})
    (row,) = plain.model_copy(update={"counterfactuals": (option,)}).to_frame().to_dict("records")
    assert (row["probability:no"], row["probability:yes"], row["sure"]) == (0.1, 0.9, True)
    assert (row["request"], row["model"]) == (plain.request, plain.model)


@pytest.mark.parametrize(
    ("prediction", "decision", "table"),
    [
        (3.5, None, ["ID Prediction", "7 3.500"]),
        (3.5, "Declined", ["ID Prediction Decision", "7 3.500 Declined"]),
        (None, "Declined", ["ID Decision", "7 Declined"]),
    ],
)
def test_predictions_have_a_column_for_what_is_known(capsys, prediction, decision, table):
    show_predictions([Prediction(id="7", model="m", prediction=prediction, decision=decision)])
    assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()[:3:2]] == table


def test_a_decision_that_is_missed_narrowly_gets_the_digits_that_show_it(shown, capsys):
    chances = {"no": 0.1002, "yes": 0.8998}
    for text in shown(explanation(prediction=chances, goal_class="yes", goal_low=0.9, goal_high=None)):
        assert "89.98%" in text and "90.0%" not in text
    show_predictions([Prediction(id="7", model="m", prediction="yes", probabilities=chances, decision="No")])
    assert "89.98%" in capsys.readouterr().out


def test_values_give_words_for_codes_and_classes(shown):
    captions = {
        "price": {"label": "Loan", "words": {"1": "repaid"}},
        "late": {"label": "Late", "unit": "days", "words": {"-7.0": "never"}},
    }
    option = ({"0": 0.2, "1": 0.8}, {"late": {"from": 3, "to": -7}})
    goal = {"goal_class": "1", "goal_low": 0.75, "goal_high": None}
    terminal, page = shown(explanation(option, prediction={"0": 0.4, "1": 0.6}, captions=captions, **goal))
    assert "Loan is predicted to be repaid (60.0%)" in terminal and "Late: 3 → never " in terminal
    assert "If Late were “never” instead of 3, the model would still predict “repaid”" in page
    assert "days" not in terminal + page


def test_the_nearest_option_is_not_called_a_way_to_the_goal(shown):
    plain = explanation((215.0, OWN))
    short = plain.counterfactuals[0].model_copy(update={"reaches_goal": False})
    for text in shown(plain.model_copy(update={"counterfactuals": (short,)})):
        assert (
            "would still miss the goal by 5.0." in text
            and "to reach the goal" not in text
            and "only just" not in text
        )


def test_the_index_of_a_page_gives_each_decision(tmp_path):
    write_report([explanation(decision=own) for own in ("Approved", "Declined")], tmp_path / "page.html")
    index = (tmp_path / "page.html").read_text().partition("</table>")[0]
    assert all(text in index for text in ("<th>Decision</th>", "<td>Approved</td>", "<td>Declined</td>"))
