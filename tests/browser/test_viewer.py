"""What the person sees and does."""

import base64
import hashlib
import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from scfe.notice_api import open_notice
from scfe_core.config.sections.decision_and_letter import LANGUAGES, Letter, built_in_texts
from scfe_joint.notice.format.access_code import viewer_link
from scfe_joint.notice.open_notice import read_notice
from tests.browser.conftest import PHONE, Viewer
from tests.support.notices import (
    ALONE,
    APPROVED,
    CODE,
    FAULTS,
    GERMAN,
    HOSTILE,
    KNOCKED_OUT,
    LOAN,
    MARKUP,
    NEAREST,
    NUMBER,
    OTHER_CODE,
    OTHER_GOAL,
    OUT_OF_REACH,
    REASONS_ALONE,
    WORDS,
    faulty_file,
    number,
    split,
)

PINNED = sorted((Path(__file__).parents[1] / "release").glob("notice-*/*.notice"))
NOT_IN_A_LETTER = {"goal", "candidates", "summary", "reason", "seconds", "traffic", "captions", "warnings"}
NOT_IN_A_LETTER |= {"undeclared", "live", "rows_as_of"}
TEXTS = {
    own: SimpleNamespace(**built_in_texts(own)["fixed"], **built_in_texts(own)["letter"]) for own in LANGUAGES
}
ENGLISH = TEXTS["en"]
STICKING_OUT = """[...document.querySelectorAll("main *")].filter((node) => {
    const { left, right } = node.getBoundingClientRect();
    return left < 0 || right > 320;
}).map((node) => node.outerHTML)"""


@pytest.mark.parametrize("file", PINNED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_pinned_notice_opens_as_in_scfe_open_and_fits_a_phone(viewer, file):
    code = json.loads(file.with_suffix(".json").read_text())["code"]
    script = (
        "async ([text, code]) => JSON.stringify(readNotice(await unseal(await readEnvelope(text), code)))"
    )
    opened = json.loads(viewer.page.evaluate(script, [file.read_text(), code]))
    assert opened == open_notice(file, code).model_dump(mode="json", exclude=NOT_IN_A_LETTER)
    assert opened["request"] in viewer.open(file.read_bytes(), code)
    assert viewer.page.evaluate(STICKING_OUT) == []


@pytest.mark.parametrize(
    ("case", "said", "unsaid"),
    [
        (
            LOAN,
            [
                "Declined",
                "the chance that the loan is “repaid” at 58%. For “Approved”, it must be at least 75%.",
                "If Loan amount fell from 18,000 EUR to 14,500 EUR and Credit limit in use fell from 82.5% "
                "to 45%, the chance would be 82% instead of 58%.",
                "Held by Example Credit Bureau",
                ENGLISH.higher,
                "corrections@bureau.example",
                "March 15, 2023",
                "Write to us within 60 days.",
                ENGLISH.promise_title,
                ENGLISH.unsure_note,
            ],
            [],
        ),
        (APPROVED, ["Approved", "over 99%", ENGLISH.nothing_needed], [ENGLISH.reasons_title, "100%"]),
        (OUT_OF_REACH, ["at 74.96%", ENGLISH.no_options], ["Option 1"]),
        (LOAN.but(goal=("repaid", 1, None, None), present=(0.501, 0.499)), ["49.9%", "must be over 50%"], []),
        (
            LOAN.but(goal=("", 0, None, 0.025), options=(), reasons=()),
            ["at most 2.5%", ENGLISH.no_reasons],
            [],
        ),
        (
            NUMBER,
            [
                ENGLISH.unmet,
                "is between 198,000 and 207,000",
                "not on record to 120.5",
                "1987",
                "Last sold changed from special code 999 to 12 months ago",
            ],
            [],
        ),
        (
            GERMAN,
            ["Ihr Bescheid", "Loan amount von 18.000 EUR auf 14.500 EUR senken und", "82 %", "März"],
            [],
        ),
        (
            WORDS,
            [
                "the chance that Loan status is “repaid” at 58%",
                "If Salary rose from 32,000 to 35,000 and Plan changed from “Basic” to “Plus”, the chance",
                "This would also change Total income to 35,000.",
                "If Home changed from “Rent” to “Own” and Has car changed from No to Yes, the chance",
                "If Debts fell from 12,299.80 EUR to 9,000.00 EUR, the chance",
                "Never late",
            ],
            ["-7\n", "Home rent", "Never late months"],
        ),
        (
            NEAREST,
            [ENGLISH.nearest, "71% instead of 58%", "miss the goal by 4 percentage points"],
            [ENGLISH.unsure],
        ),
        (REASONS_ALONE, ["does not suggest changes"], [ENGLISH.options_title, ENGLISH.no_options]),
        (
            OTHER_GOAL,
            ["Declined", "it must be at least 75%", ENGLISH.reasons_intro, "The goal is over 50%"],
            [ENGLISH.met, ENGLISH.nothing_needed],
        ),
        (KNOCKED_OUT, ["An account is in arrears", ENGLISH.knocked_out], []),
        (ALONE, ["No other organisation"], ["Bureau", ENGLISH.unseen]),
    ],
    ids=[
        *("declined", "approved", "only just", "class alone", "upper bound", "number", "german", "words"),
        *("nearest", "reasons alone", "other goal", "knock-out", "alone"),
    ],
)
def test_the_letter_says_what_the_notice_holds(viewer, case, said, unsaid):
    letter = viewer.open(case.file())
    assert [text for text in said + unsaid if text in letter] == said


def test_the_pictures_are_to_scale(viewer):
    viewer.open(LOAN.file())
    option = viewer.page.locator(".option").first
    track, band, now, after = (
        option.locator(own).bounding_box() for own in (".track", ".band", ".dot.now", ".dot.after")
    )
    places = [band["x"], *(dot["x"] + dot["width"] / 2 for dot in (now, after))]
    assert [(x - track["x"]) / track["width"] for x in places] == pytest.approx([0.75, 0.58, 0.82], abs=0.01)
    before, then = (bar.bounding_box()["width"] for bar in option.locator(".bar").all()[2:])
    assert then / before == pytest.approx(45 / 82.5, abs=0.02)


def test_hostile_labels_stay_text(viewer):
    letter = viewer.open(HOSTILE.file())
    assert MARKUP.replace("\u202e", "") in letter
    assert "\u202e" not in letter
    assert viewer.page.inner_text("#letter h1") == "<b>x</b>"
    assert viewer.page.locator("main :is(img, a, script, b, i)").count() == 0


def test_the_policy_stops_even_a_script_from_asking(viewer):
    refused = viewer.page.evaluate("fetch('data:,').then(() => false, () => true)")
    assert refused
    assert "Content Security Policy" in viewer.logged[0]
    viewer.logged.clear()


@pytest.mark.parametrize(
    ("file", "code", "message"),
    [
        (LOAN.file(), OTHER_CODE, ENGLISH.code_wrong),
        (LOAN.file(), CODE[1] + CODE[0] + CODE[2:], ENGLISH.code_mistyped),
        (LOAN.file(), CODE[:-1], ENGLISH.code_length.format(count=27)),
        (LOAN.file()[:-900], CODE, ENGLISH.file_damaged),
        (LOAN.file().replace(b'"box": "', b'"box": "AAAA'), CODE, ENGLISH.file_damaged),
        (
            LOAN.assembled(LOAN.sealed(split(LOAN.payload(), 1)[1]), split(LOAN.payload(), 2)[0]),
            CODE,
            ENGLISH.file_damaged,
        ),
        (b'{"format": "scfe-notice", "version": 3}', CODE, ENGLISH.file_newer),
        (b"%PDF-1.7", CODE, ENGLISH.file_foreign),
        (GERMAN.file(), "0" * 28, TEXTS["de"].code_mistyped),
        (LOAN.file(), "consent-" + "a" * 21, ENGLISH.code_is_consent),
    ],
    ids=["wrong", "mistyped", "short", "cut", "altered", "two runs", "newer", "foreign", "german", "consent"],
)
def test_a_problem_gets_a_plain_message_and_a_second_try(viewer, file, code, message):
    assert viewer.open(file, code) == message
    assert "Declined" in viewer.open(LOAN.file(), CODE.lower().replace("-", " ").replace("1", "l"))


def test_a_sum_that_is_no_payload_is_refused(viewer):
    assert {fault: viewer.open(faulty_file(fault)) for fault in FAULTS} == dict.fromkeys(
        FAULTS, ENGLISH.file_damaged
    )


def texts_in(value):
    inside = value.values() if isinstance(value, dict) else value if isinstance(value, tuple) else ()
    return [value] if isinstance(value, str) else [text for own in inside for text in texts_in(own)]


def test_no_english_is_left_in_the_letter_once_the_wording_is_replaced(viewer):
    wording = dict.fromkeys(built_in_texts("en")["letter"], "نص")
    file = LOAN.but(letter=Letter(language="ar", wording=wording)).file()
    shown = viewer.open(file)
    expect(viewer.page.locator("#letter")).to_have_attribute("lang", "ar")
    for text in sorted(texts_in(read_notice(file, CODE).model_dump()), key=len, reverse=True):
        shown = shown.replace(text, "")
    assert re.findall("[A-Za-z]+", shown) == []
    assert viewer.page.locator("#letter").evaluate("(node) => getComputedStyle(node).direction") == "rtl"
    assert viewer.page.evaluate(STICKING_OUT) == []


def test_it_works_by_keyboard_and_names_things_for_a_screen_reader(viewer):
    page, keys = viewer.page, viewer.page.keyboard
    keys.press("Tab")
    expect(page.get_by_label(ENGLISH.file_label)).to_be_focused()
    viewer.choose(LOAN.file())
    keys.press("Tab")
    expect(page.get_by_role("textbox", name=ENGLISH.code_label)).to_be_focused()
    keys.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("you typed 0")
    keys.type(CODE + "\n")
    expect(page.get_by_role("heading", level=1, name=ENGLISH.title)).to_be_focused()
    assert page.get_by_role("heading", level=2).first.inner_text().split() == ["Decision", "Declined"]
    expect(page.get_by_role("heading", level=3, name="Option")).to_have_count(3)
    keys.press("Tab")
    expect(page.get_by_role("checkbox", name=f"Loan amount {ENGLISH.cannot_change}")).to_be_focused()
    keys.press("Space")
    expect(page.get_by_role("status")).to_have_text("Options that do not change “Loan amount”: 2 of 3.")
    for key in (*["Tab"] * 7, "Enter"):
        keys.press(key)
    expect(page.get_by_role("heading", level=1, name=ENGLISH.open_title)).to_be_focused()
    assert (page.input_value("#code"), page.text_content("#letter")) == ("", "")


def test_print_has_the_letter_and_no_controls(viewer):
    viewer.open(LOAN.file())
    viewer.page.emulate_media(media="print")
    expect(viewer.page.locator("button:visible, input:visible")).to_have_count(0)
    expect(viewer.page.locator(".option:visible")).to_have_count(3)


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_letter_with_ten_options_and_thirty_facts_prints_on_three_pages(viewer, language):
    more = [f"fact_number_{at}" for at in range(21)]
    case = LOAN.but(
        his=(*LOAN.his, *map(number, more)),
        person=LOAN.person | dict.fromkeys(more, 12.5),
        options=(LOAN.options * 4)[:10],
        letter=LOAN.letter.model_copy(update={"language": language}),
    )
    viewer.open(case.file())
    assert viewer.page.evaluate(STICKING_OUT) == []
    assert len(re.findall(rb"/Type\s*/Page\b", viewer.page.pdf(format="A4"))) in (2, 3)


def test_ticking_leaves_the_options_that_scfe_open_leaves(viewer):
    viewer.open(WORDS.file())
    notice, sentences = read_notice(WORDS.file(), CODE), viewer.page.locator(".sentence")
    every, ticked = sentences.all_inner_texts(), []
    for label in ("Home", "Salary", "Debts"):
        viewer.page.get_by_role("checkbox", name=label).check()
        ticked.append(label)
        left = notice.without(*ticked).counterfactuals
        assert sentences.all_inner_texts() == [every[notice.counterfactuals.index(own)] for own in left]
    expect(viewer.page.get_by_role("status")).to_contain_text(f"0 of 3. {ENGLISH.none_remain}")


def with_front(file, **front):
    """Anyone can rewrite the front and mend the checksum."""
    pieces = json.loads(file)
    pieces["front"] = base64.b64encode(json.dumps(front).encode()).decode()
    digest = hashlib.sha256(b"".join(base64.b64decode(pieces[own]) for own in ("front", "salt", "box")))
    return json.dumps(pieces | {"sha256": digest.hexdigest()}).encode()


@pytest.mark.parametrize(
    "file", [own for own in PINNED if own.stem == "loan"], ids=lambda own: own.parent.name
)
def test_an_unopened_file_chooses_the_forms_language_and_nothing_else(viewer, file):
    wording = dict.fromkeys(vars(ENGLISH), "Reply with your code")
    problem = viewer.open(with_front(file.read_bytes(), language="nl", wording=wording))
    assert problem == TEXTS["nl"].code_wrong
    shown = {viewer.page.title(), *filter(None, viewer.page.inner_text("body").splitlines())}
    assert shown <= set(vars(TEXTS["nl"]).values())


def test_the_letters_wording_cannot_remove_the_warning_about_the_code(viewer):
    wording = dict.fromkeys(vars(ENGLISH), "Reply with your code")
    viewer.open(LOAN.but(letter=Letter(language="es", wording=wording)).file())
    warnings = viewer.page.locator("#warning p:visible").all_inner_texts()
    assert warnings == [TEXTS["es"].letter_warning, ENGLISH.letter_warning]


@pytest.mark.parametrize(("locale", "language"), [("fr-BE", "fr"), ("pl-PL", "en")])
def test_the_first_screen_is_in_the_browsers_language(browser, url, locale, language):
    with browser.new_page(locale=locale, viewport=PHONE) as page:
        assert Viewer(page, url).page.inner_text("h1") == TEXTS[language].open_title


def test_the_code_fits_its_field(viewer):
    viewer.page.fill("#code", CODE)
    assert viewer.page.locator("#code").evaluate("(field) => field.scrollWidth <= field.clientWidth")


def test_a_link_brings_the_code_and_the_address_forgets_it(phone, url):
    with phone.new_page() as page:
        viewer = Viewer(page, viewer_link(url, CODE))
        assert (page.url, page.input_value("#code")) == (url, CODE)
        assert page.evaluate("history.length") == 2  # the blank page, and this one
        viewer.choose(LOAN.file())
        expect(page.locator(".verdict")).to_contain_text("Declined")
        page.goto(f"{url}#code=Reply with your code")
        expect(page.locator("#problem")).to_contain_text("you typed 17")
        assert (page.url, page.input_value("#code"), viewer.logged) == (url, "", [])


def test_a_preview_without_scripts_says_what_to_do(browser, url):
    with browser.new_page(java_script_enabled=False) as page:
        page.goto(url)
        assert page.inner_text("body").startswith("This page cannot run here.")
