"""What is sealed comes out again, for the right code alone, and the file gives nothing else away."""

import base64
import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from scfe_core.config.sections.decision_and_letter import Organisation
from scfe_core.errors import InputError
from scfe_core.tables.column_encoding import Schema
from scfe_joint.model.storage.registry import stored_models
from scfe_joint.notice.format.encrypted_envelope import (
    Cover,
    layout_of,
    part_size,
    read_file,
    seal_part,
    write_file,
)
from scfe_joint.notice.format.notice_file import seal, sealed_size, unseal
from scfe_joint.notice.format.personal_facts import FactSheet, KnockOut
from scfe_joint.notice.open_notice import read_notice
from tests.support.notices import (
    ALONE,
    APPROVED,
    CODE,
    FAULTS,
    KNOCKED_OUT,
    LOAN,
    NEAREST,
    NUMBER,
    OTHER_CODE,
    OTHER_GOAL,
    OUT_OF_REACH,
    REASONS_ALONE,
    WORDS,
    caption,
    category,
    faulty_file,
    number,
    split,
)
from tests.support.records import records_in


def changes(notice):
    return [option["changes"] for option in notice.model_dump(mode="json")["counterfactuals"]]


def test_a_declined_person_gets_both_halves_of_each_option_and_the_reasons():
    notice = read_notice(LOAN.file(), CODE)
    assert (notice.id, notice.decision, notice.goal_met) == ("C-20417", "Declined", False)
    assert notice.probabilities == pytest.approx({"defaulted": 0.42, "repaid": 0.58}, abs=1e-5)
    assert changes(notice)[:2] == [
        {"amount": {"from": 18000, "to": 14500}, "used": {"from": 82.5, "to": 45.0}},
        {
            "income": {"from": 2400, "to": 2900},
            "cards": {"from": 5, "to": 3},
            "debit": {"from": "No", "to": "Yes"},
        },
    ]
    assert [(round(own.probabilities["repaid"], 4), own.sure) for own in notice.counterfactuals] == [
        (0.82, True),
        (0.8, True),
        (0.76, False),
    ]
    assert [(own.column, own.held_by) for own in notice.reasons] == [
        ("used", "bob"),
        ("amount", "alice"),
        ("late", "bob"),
        ("since", "bob"),
    ]
    assert (notice.reasons[0].label, notice.reasons[0].unit) == ("Credit limit in use", "%")


def test_numbers_gaps_and_dates_come_back_bit_for_bit():
    notice = read_notice(NUMBER.file(), CODE)
    assert (notice.prediction, notice.decision, notice.reason) == (pytest.approx(180000, abs=1), None, None)
    assert changes(notice) == [
        {"rooms": {"from": 4.1, "to": 5.3}, "balance": {"from": -0.1 - 0.2, "to": 1e15 + 2}},
        {
            "garden": {"from": None, "to": 120.5},
            "seen": {"from": "1968-11-27", "to": "2024-10-04"},
            "sold": {"from": 999, "to": 12},
        },
    ]


@pytest.mark.parametrize(
    ("case", "decision", "reason"),
    [(APPROVED, "Approved", "already meets"), (OUT_OF_REACH, "Declined", "No change")],
)
def test_a_notice_without_options_says_why(case, decision, reason):
    notice = read_notice(case.file(), CODE)
    assert (notice.decision, notice.counterfactuals) == (decision, ())
    assert reason in notice.reason


def test_a_relative_goal_gets_its_bounds_from_the_opened_prediction():
    notice = read_notice(NUMBER.file(), CODE)
    assert (notice.goal_low, notice.goal_high) == pytest.approx((198_000, 207_000), abs=2)
    assert [own.reaches_goal for own in notice.counterfactuals] == [True, True]


def test_the_decision_is_stated_whatever_the_goal():
    notice = read_notice(OTHER_GOAL.file(), CODE)
    assert (notice.goal_met, notice.decision, notice.decision_goal.goal_low) == (True, "Declined", 0.75)
    assert len(notice.reasons) == 4


def test_whoever_is_approved_is_given_no_reasons():
    assert read_notice(APPROVED.but(reasons=LOAN.reasons).file(), CODE).reasons == ()


def test_an_option_that_falls_short_is_marked():
    notice = read_notice(NEAREST.file(), CODE)
    assert [own.reaches_goal for own in notice.counterfactuals] == [False]
    assert notice.reason.startswith("No change")


def test_reasons_alone_do_not_claim_that_a_search_failed():
    notice = read_notice(REASONS_ALONE.file(), CODE)
    assert (notice.gives_advice, len(notice.reasons)) == (False, 4)
    assert "reasons alone" in notice.reason


def test_a_knock_out_is_the_first_reason_and_its_column_is_not_named_twice():
    reasons = [(own.column, own.reason) for own in read_notice(KNOCKED_OUT.file(), CODE).reasons]
    assert reasons == [
        ("late", "An account is in arrears"),
        ("used", None),
        ("amount", None),
        ("since", None),
    ]


def test_alice_can_write_a_notice_alone():
    notice = read_notice(ALONE.file(), CODE)
    assert (notice.fell_back, list(notice.holders), len(notice.facts)) == (True, ["alice"], 4)
    assert changes(notice) == [{"term": {"from": 36, "to": 60}}]


@pytest.mark.parametrize(
    ("names", "left"),
    [(["SALARY"], [1, 2]), (["Total income", "debts"], [1]), (["home_mortgage"], [0, 2]), (["home"], [0, 2])],
)
def test_options_can_be_ruled_out_by_column_label_or_group(names, left):
    notice = read_notice(WORDS.file(), CODE)
    assert notice.without(*names).counterfactuals == tuple(notice.counterfactuals[at] for at in left)
    with pytest.raises(InputError, match="no column `salery`"):
        notice.without("salery")


def test_the_envelope_carries_any_record_and_arrays():
    class Report(Cover):
        title: str

    gains = {"gains": np.arange(24).reshape(2, 3, 4), "none": np.zeros((0, 2), np.int64)}
    sealed = seal_part(CODE, LOAN.subject, Organisation(name="B"), 100, gains)
    assert len(sealed) == part_size(100, layout_of(gains))
    file = write_file(sealed, Report(subject=LOAN.subject, title="T"), gains, kind="report")
    front, hers, his, sums = read_file(file, CODE, "")
    assert (front.kind, Report.model_validate_json(hers).title, json.loads(his)) == (
        "report",
        "T",
        {"name": "B"},
    )
    assert np.array_equal(sums["gains"], 2 * gains["gains"])
    with pytest.raises(InputError, match="is not a notice"):
        read_notice(file, CODE)


def test_the_files_size_does_not_show_the_answer():
    blank = LOAN.but(person=dict.fromkeys(LOAN.person, math.nan), options=())
    assert (
        len({len(case.file()) for case in (LOAN, APPROVED, OUT_OF_REACH, NEAREST, KNOCKED_OUT, blank)}) == 1
    )


@pytest.mark.parametrize("char", ["a", '"', "\n", "\x01", "\U0001f600"])
def test_bobs_part_has_a_size_that_his_public_shapes_decide(char):
    text, names = char * 300, [char * 199 + end for end in "12"]
    words = dict.fromkeys([text, *range(500)], text[:200])
    case = LOAN.but(
        his=(category(names[0], *[text] * 50), number(names[1], "integer")),
        person=LOAN.person | {names[0]: 51, names[1]: -1.2345678901234567e300},
        captions={name: caption(text[:200], text[:200], values=words) for name in names},
        knock_outs=(KnockOut(column=0, reason=text),) * 9,
        bob=Organisation(name=char * 200, contact=char * 500),
        reasons=(),
    )
    plain = case.but(
        his=(category(names[0], *"x" * 50), case.his[1]),
        person=case.person | dict.fromkeys(names, math.nan),
        captions={},
        knock_outs=(),
        bob=Organisation(),
    )
    sizes = {len(own.sealed(own.payload())) for own in (case, plain)}
    assert sizes == {sealed_size(case.payload(), Schema(columns=case.his).shapes)}
    assert len(read_notice(case.file(), CODE).counterfactuals) == 3


def test_a_stored_models_people_are_sealed_at_the_size_that_alice_expects(tmp_path):
    released = Path(__file__).parents[2] / "release/state-1/sealed"
    hers, his = (
        stored_models(records_in(shutil.copytree(released / f"{side}-state", tmp_path / side)).state)[0]
        for side in ("alice", "bob")
    )
    shares, people = LOAN.payload(), his.people
    for row in range(len(people.ids)):
        holding = FactSheet(Organisation(), {}, his.schema, people).about(row)
        cells = [field.show(value) for field, value in zip(people.fields, people.values[row], strict=True)]
        assert [fact.show(fact.value) for fact in holding.facts] == cells
        sealed = seal(CODE, LOAN.subject, holding, his.setup.bob, shares)
        assert len(sealed) == sealed_size(shares, hers.setup.bob)


def test_only_the_persons_own_rare_label_is_in_the_file():
    hers, _, payload = unseal(LOAN.file(), CODE, "")
    work = hers.holding.facts[3]
    assert (work.categories, work.value) == (("Employed", "Self-employed", "Seasonal work"), 2)
    assert payload.values[:3, 3].view(np.float64).tolist() == [2, 2, 2]  # and not its place among the rare


def test_nothing_about_the_person_can_be_read_without_the_code():
    file = json.loads(LOAN.file())
    assert json.loads(base64.b64decode(file["front"])) == {"kind": "notice", "language": "en"}
    hidden = base64.b64decode(file["box"]) + LOAN.sealed(LOAN.payload())
    assert not any(text in hidden for text in (b"C-20417", b"18000", b"Example", b"Credit limit", bytes(8)))


def test_the_key_that_alice_gets_does_not_open_bobs_part():
    sealed, bound = LOAN.sealed(LOAN.payload()), f"{LOAN.subject.model}\n{LOAN.subject.request}".encode()
    his_key = HKDF(SHA256(), 32, sealed[:32], b"scfe-notice 2 bob").derive(CODE.encode())
    assert b"Credit limit" in AESGCM(his_key).decrypt(sealed[64:76], sealed[76:], bound)
    with pytest.raises(InvalidTag):
        AESGCM(sealed[32:64]).decrypt(sealed[64:76], sealed[76:], bound)


def test_another_code_is_told_from_damage():
    with pytest.raises(
        InputError, match="does not open the file: the file or the code may be someone else's"
    ):
        read_notice(LOAN.file(), OTHER_CODE)


def test_damage_anywhere_is_called_damage():
    file = LOAN.file()
    for at in [*range(30, 200, 7), *range(200, len(file) - 3, 499), len(file) - 9]:
        # A is zero in base 64, so it never differs from a last digit in the unused bits alone.
        for broken in (file[:at], file[:at] + b"A" + file[at + 1 :]):
            if broken != file:
                with pytest.raises(InputError, match="is damaged"):
                    read_notice(broken, CODE)


def test_a_file_survives_a_mail_programs_line_ends_and_mark():
    file = LOAN.file()
    assert read_notice(b"\xef\xbb\xbf" + file.replace(b"\n", b"\r\n"), CODE) == read_notice(file, CODE)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (b"", "not a notice"),
        (b"%PDF-1.7", "not a notice"),
        (b'{"format": "scfe-notice", "version": 3, "other": []}', "newer format"),
        (b'["scfe-notice"]', "damaged"),
        (b'["scfe-notice", ' + b"[" * 100_000, "damaged"),
    ],
    ids=range(5),
)
def test_other_files_get_a_plain_message(file, message):
    with pytest.raises(InputError, match=message):
        read_notice(file, CODE)


@pytest.mark.parametrize("part", ["model", "request"])
def test_bobs_part_opens_only_under_its_own_subject(part):
    hers, his = split(LOAN.payload())
    other = LOAN.but(subject=LOAN.subject.model_copy(update={part: "other"}))
    with pytest.raises(InputError, match="damaged"):
        read_notice(other.assembled(LOAN.sealed(his), hers), CODE)


def test_shares_of_two_runs_are_refused():
    (hers, _), (_, his) = split(LOAN.payload(), seed=1), split(LOAN.payload(), seed=2)
    with pytest.raises(InputError, match="damaged"):
        read_notice(LOAN.assembled(LOAN.sealed(his), hers), CODE)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_sum_that_is_no_payload_is_refused(fault):
    with pytest.raises(InputError, match="damaged"):
        read_notice(faulty_file(fault), CODE)
