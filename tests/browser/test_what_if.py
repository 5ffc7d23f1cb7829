"""A scorecard's letter: the options that the page finds itself, and the person's own plan."""

import json
import re

import pytest
from playwright.sync_api import expect

from scfe_core.config.sections.decision_and_letter import LANGUAGES
from tests.browser.test_viewer import ENGLISH, STICKING_OUT, TEXTS
from tests.support.notices import CASES, SCORECARD, SCORECARD_OF_A_NUMBER
from tests.support.scorecards import VECTORS, found, random_scorecard


def test_the_page_finds_the_options_that_scfe_open_finds(viewer):
    vectors = json.loads(VECTORS.read_text())
    cards = [random_scorecard(seed, actions=3 + seed % 6, settings=3 + seed % 10) for seed in range(100, 160)]
    vectors += [
        {"scorecard": own.model_dump(mode="json"), "found": [[["c1"], found(own, ["c1"])]]} for own in cards
    ]
    script = """(text) => JSON.stringify(JSON.parse(text).map(
        (own) => own.found.map(([barred]) => [barred, findOptions(own.scorecard, barred)])))"""
    assert json.loads(viewer.page.evaluate(script, json.dumps(vectors))) == [own["found"] for own in vectors]


def test_the_page_clears_a_knock_out_as_scfe_open_does(viewer):
    cases = [(random_scorecard(seed), [f"c{seed % 3}"], ["c1", "c3"][seed % 2 :]) for seed in range(60)]
    script = "(text) => JSON.stringify(JSON.parse(text).map((own) => findOptions(...own)))"
    text = json.dumps([(card.model_dump(mode="json"), *rest) for card, *rest in cases])
    assert json.loads(viewer.page.evaluate(script, text)) == [found(*own) for own in cases]


def test_a_plan_is_made_by_keyboard_announced_and_printed(viewer):
    page, keys = viewer.page, viewer.page.keyboard
    assert ENGLISH.plan_title not in viewer.open(SCORECARD.file())
    result, salary = page.locator(".gauge").get_by_role("status"), page.get_by_role("slider", name="Salary")
    expect(salary).to_have_attribute("aria-valuetext", "32,000 (as now)")
    salary.focus()
    keys.press("ArrowRight")
    keys.press("ArrowRight")
    expect(salary).to_have_attribute("aria-valuetext", "36,000")
    expect(result).to_have_text(re.compile(rf"Chance: 68%\s+{ENGLISH.short}"))
    expect(result).to_be_in_viewport()
    keys.press("Tab")
    expect(page.get_by_role("combobox", name="Home")).to_be_focused()
    keys.press("ArrowDown")
    expect(result).to_contain_text(ENGLISH.sure)
    page.emulate_media(media="print")
    expect(page.locator(":is(input, select, button):visible")).to_have_count(0)
    assert "If Salary rose from 32,000 to 36,000 and Home changed from “Rent” to “Own”" in page.inner_text(
        ".own-plan"
    )
    page.emulate_media(media="screen")
    page.get_by_role("button", name=ENGLISH.reset_button).click()
    expect(result).to_contain_text("Chance: 58%")
    expect(page.locator(".own-plan")).to_be_empty()


def test_ruling_out_finds_new_options_and_takes_the_action_out_of_the_plan(viewer):
    page = viewer.page
    viewer.open(SCORECARD.file())
    page.get_by_role("combobox", name="Home").select_option(label="Own")
    for label in ("Home", "Debts", "Plan"):
        page.get_by_role("checkbox", name=label).check()
    expect(page.locator(".sentence")).to_have_text([re.compile("^If Salary rose from 32,000 to 40,000, the")])
    expect(page.locator(".action")).to_have_count(1)
    page.get_by_role("checkbox", name="Salary").check()
    expect(page.locator(".remaining")).to_contain_text(ENGLISH.out_of_reach)


def test_a_goal_that_is_out_of_reach_is_said_to_be_so_with_certainty(viewer):
    letter = viewer.open(CASES["scorecard-out-of-reach"].file())
    assert f"{ENGLISH.out_of_reach} {ENGLISH.nearest}" in letter and ENGLISH.no_options not in letter


def test_a_slider_runs_from_the_least_value_to_the_greatest_through_the_present_one(viewer):
    viewer.open(SCORECARD_OF_A_NUMBER.file())
    rooms, texts = viewer.page.get_by_role("slider", name="Rooms"), []
    for place in range(7):
        rooms.fill(str(place))
        texts.append(rooms.get_attribute("aria-valuetext"))
    assert texts == ["3", "3.5", "4.1 (as now)", "4.5", "5", "6", "8"]


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_what_if_fits_a_phone_in_each_language(viewer, language):
    case = SCORECARD.but(letter=SCORECARD.letter.model_copy(update={"language": language}))
    assert TEXTS[language].what_if_title in viewer.open(case.file())
    viewer.page.get_by_role("slider", name="Debts").fill("0")
    assert viewer.page.evaluate(STICKING_OUT) == []
