"""Notices made without a search: a chosen answer is split into random shares, sealed and assembled."""

import datetime
import math
from dataclasses import dataclass, field, replace

import numpy as np

from scfe_core.config.sections.data_and_columns import ColumnRule
from scfe_core.config.sections.decision_and_letter import Letter, Organisation
from scfe_core.tables.column_encoding import Column, Relation, Schema
from scfe_core.tables.table import Table
from scfe_joint.model.outcome_encoding import Outcome
from scfe_joint.model.shares.softmax import inverse_softmax
from scfe_joint.notice.format.access_code import read_code
from scfe_joint.notice.format.encrypted_envelope import Subject, empty_part
from scfe_joint.notice.format.notice_file import AlicesPart, Question, Verdict, assemble, seal
from scfe_joint.notice.format.payload import REASONS, Payload
from scfe_joint.notice.format.personal_facts import FactSheet, KnockOut
from scfe_joint.notice.format.scorecard_payload import (
    DROPPED_BITS,
    GAIN_BITS,
    DeviceSearch,
    ScorecardPayload,
)
from scfe_joint.notice.shares.scorecard_notices import SETTINGS
from scfe_joint.result_types import Traffic
from scfe_joint.search.candidates.candidates_for_a_person import value_words
from scfe_mpc.fixed_point import ONE, to_fixed, zeros

CODE = read_code("82X1-J9VJ-C9DM-GH6H-ZVX2-6A87-NK1J")
OTHER_CODE = read_code("5ETB-SEH9-AXX4-WGT5-4GHZ-WJZB-MA31")
RARE_LABELS = ("someone else's", "Seasonal work", "and another's")
"""They follow the schema's labels in every category."""


def caption(label, unit=None, **rule):
    return ColumnRule(label=label, unit=unit, **rule)


@dataclass(frozen=True)
class Case:
    hers: tuple[Column, ...]
    his: tuple[Column, ...]
    person: dict
    outcome: Outcome
    goal: tuple
    """Its text, the class's code, and the bounds."""
    present: object
    """A number, or the classes' probabilities."""
    options: tuple = ()
    """Each is (its prediction, whether it is sure, its new values)."""
    reasons: tuple = ()
    is_met: bool = False
    k: int = 10
    captions: dict = field(default_factory=dict)
    decision: Verdict | None = None
    are_percentages: tuple = (False, False)
    actions: tuple = ()
    """For a scorecard: each is a list of settings, and each of those is (its new values, its gain)."""
    relations: tuple = ()
    """Alice's."""
    same_as: tuple = ()
    knock_outs: tuple = ()
    """These two are Bob's."""
    medians: dict = field(default_factory=dict)
    letter: Letter = field(default_factory=Letter)
    bob: Organisation = field(default_factory=Organisation)
    subject: Subject = field(
        default_factory=lambda: Subject(model="5d1c0a77e3b2", request="9f40c2be61a8-1", id="C-20417")
    )

    def but(self, **changes):
        return replace(self, **changes)

    def outputs(self, prediction):
        if self.outcome.classes:
            return np.rint(np.array(prediction) * 3 * ONE).astype(np.int64)
        return to_fixed([(prediction - self.outcome.centre) / self.outcome.scale])

    def payload(self):
        schema, names = Schema(columns=self.hers + self.his), [own.name for own in self.hers + self.his]
        outputs, k = self.outputs(self.present), self.k
        if self.actions:
            return self.scorecard_payload(schema, names)
        payload = Payload(
            *(zeros(k), zeros(k), zeros(k, len(outputs)), zeros(k, len(names))),
            *(outputs, np.array([int(self.is_met)]), zeros(REASONS), zeros(REASONS), zeros(1)),
        )
        for row, (prediction, is_sure, new) in enumerate(self.options):
            payload.exists[row], payload.is_sure[row] = 1, is_sure
            payload.outputs[row] = self.outputs(prediction)
            payload.values[row] = value_words(
                schema, np.array([(self.person | new)[n] for n in names], float)
            )
        for row, name in enumerate(self.reasons):
            payload.reason_exists[row], payload.reason_columns[row] = 1, names.index(name)
        return payload

    @property
    def changeable(self):
        moved = {name for action in self.actions for new, _ in action for name in new}
        return [at for at, own in enumerate(self.hers + self.his) if own.name in moved]

    def scorecard_payload(self, schema, names):
        """A setting costs its place in the list. The five members differ by up to 2%."""

        def parts(logit):
            return to_fixed(logit * np.array([0.196, 0.198, 0.2, 0.202, 0.204]), GAIN_BITS) << DROPPED_BITS

        plain, places = self.but(actions=()).payload(), self.changeable
        logit = (
            np.diff(inverse_softmax(np.log(self.present)))[0]
            if self.outcome.classes
            else plain.present[0] / ONE
        )
        grids = [zeros(len(places), SETTINGS) for _ in range(3)]
        payload = ScorecardPayload(
            *(plain.present, parts(logit), zeros(len(places)), *grids, zeros(len(places), SETTINGS, 5)),
            *(plain.reason_exists, plain.reason_columns, plain.zero),
        )
        for action in self.actions:
            rows = sorted({places.index(names.index(name)) for new, _ in action for name in new})
            payload.actions[rows] = 1 + rows[0]
            for at, (new, gain) in enumerate(action):
                words = value_words(schema, np.array([(self.person | new)[n] for n in names], float))
                payload.is_offered[rows, at], payload.values[rows, at] = 1, words[places][rows]
                payload.costs[rows[0], at], payload.gains[rows[-1], at] = (4 + at) << 10, parts(gain)
        return payload

    def holding(self, party, columns):
        fields = [
            own.field.model_copy(update={"labels": own.categories + RARE_LABELS})
            if own.categories
            else own.field
            for own in columns
        ]
        people = Table(
            (self.subject.id,), tuple(fields), np.array([[self.person[c.name] for c in columns]], float)
        )
        medians = [self.medians.get(own.name, np.nan) for own in columns]
        if columns is self.his:
            sheet = FactSheet(party, self.captions, Schema(columns=columns), people, self.same_as, medians)
            return sheet.about(0, self.knock_outs)
        schema = Schema(columns=columns, relations=[Relation(text=text) for text in self.relations])
        return FactSheet(party, self.captions, schema, people, medians=medians).about(0)

    def sealed(self, shares, code=CODE):
        shapes = Schema(columns=self.his).shapes
        return seal(code, self.subject, self.holding(self.bob, self.his), shapes, shares)

    def assembled(self, sealed, shares):
        text, code, *bounds = self.goal
        part = AlicesPart(
            subject=self.subject,
            date=datetime.date.today(),
            holding=self.holding(self.letter, self.hers),
            question=Question.of(
                self.outcome, self.captions, text, code, tuple(bounds), "sparse", self.are_percentages
            ),
            legal=self.letter.legal or "",
            wording=self.letter.wording.of_letter,
            verdicts=self.decision,
            seconds=1.25,
            traffic=Traffic(rounds=310, bytes=4_200_000),
            search=DeviceSearch(columns=self.changeable, k=self.k, max_changes=4, margin=1, room=0.25)
            if self.actions
            else None,
        )
        return assemble(sealed, part, shares._asdict(), self.letter.language)

    def file(self, code=CODE):
        if not self.his:
            return self.assembled(empty_part(code), self.payload())
        hers, his = split(self.payload())
        return self.assembled(self.sealed(his, code), hers)


def split(payload, seed=0):
    bits = np.random.PCG64(seed)
    hers = payload._make(bits.random_raw(words.size).view(np.int64).reshape(words.shape) for words in payload)
    return hers, payload._make((words - own for words, own in zip(payload, hers, strict=True)))


def number(name, kind="number"):
    return Column(name=name, kind=kind, has_missing=True)


def flag(name):
    return Column(name=name, kind="integer", low=0, high=1)


def category(name, *labels):
    return Column(name=name, kind="category", categories=labels, has_pooled=True)


LOAN = Case(
    hers=(
        number("amount", "integer"),
        number("term", "integer"),
        number("income", "integer"),
        category("work", "Employed", "Self-employed"),
    ),
    his=(
        number("used"),
        number("cards", "integer"),
        number("late", "integer"),
        number("since", "date"),
        category("debit", "No", "Yes"),
    ),
    person={
        "amount": 18000,
        "term": 36,
        "income": 2400,
        "work": 3,
        "used": 82.5,
        "cards": 5,
        "late": 2,
        "since": 19431,
        "debit": 0,
    },
    outcome=Outcome(column=category("status", "defaulted", "repaid")),
    goal=("repaid:0.75..", 1, 0.75, None),
    present=(0.42, 0.58),
    options=(
        ((0.18, 0.82), True, {"amount": 14500, "used": 45}),
        ((0.2, 0.8), True, {"income": 2900, "cards": 3, "debit": 1}),
        ((0.24, 0.76), False, {"term": 60}),
    ),
    reasons=("used", "amount", "late", "since"),
    medians={"amount": 12000, "term": 36, "income": 2700, "used": 40, "late": 0, "since": 17000, "debit": 1},
    captions={
        "status": caption("the loan"),
        "amount": caption("Loan amount", "EUR", change="decrease"),
        "term": caption("Repayment term", "months"),
        "income": caption("Monthly income", "EUR"),
        "work": caption("Kind of work"),
        "used": caption("Credit limit in use", "%"),
        "cards": caption("Open credit cards"),
        "late": caption("Late payments last year"),
        "since": caption("First account opened"),
        "debit": caption("Bills paid by direct debit"),
    },
    decision=Verdict(met="Approved", unmet="Declined"),
    letter=Letter(
        name="Example Bank",
        contact="Lending desk\nlending@bank.example",
        legal="You may ask for a person to look at this decision again.\nWrite to us within 60 days.",
    ),
    bob=Organisation(name="Example Credit Bureau", contact="corrections@bureau.example"),
)
APPROVED = LOAN.but(present=(0.0004, 0.9996), options=(), reasons=(), is_met=True)
OUT_OF_REACH = LOAN.but(present=(0.2504, 0.7496), options=(), reasons=("late",))
NUMBER = Case(
    hers=(number("rooms"), number("balance")),
    his=(
        number("age", "integer"),
        number("garden"),
        number("seen", "date"),
        Column(name="sold", kind="integer", codes=(999,)),
    ),
    person={"rooms": 4.1, "balance": -0.1 - 0.2, "age": 1987, "garden": math.nan, "seen": -400, "sold": 999},
    outcome=Outcome(column=number("value"), centre=206855.8, scale=115395.6),
    goal=("+10%..+15%", None, 10.0, 15.0),
    are_percentages=(True, True),
    present=180000.0,
    options=(
        (202500.0, True, {"rooms": 5.3, "balance": 1e15 + 2}),
        (199000.0, False, {"garden": 120.5, "seen": 20000, "sold": 12}),
    ),
    reasons=("garden", "rooms"),
    k=2,
    captions={"sold": caption("Last sold", "months ago")},
)
MARKUP = "</script><img src=x onerror=alert(1)><a href=//x.example>{value}$&\u202e\x1b[31m"
HOSTILE = Case(
    hers=(number("__proto__"), number("2", "integer")),
    his=(category(MARKUP, MARKUP, "W" * 200), number("constructor")),
    person={"__proto__": 1, "2": 0, MARKUP: 0, "constructor": 1e300},
    outcome=Outcome(column=category(MARKUP, "__proto__", MARKUP, "c")),
    goal=(MARKUP, 0, None, None),
    present=(0.2, 0.5, 0.3),
    options=(((0.6, 0.3, 0.1), True, {"__proto__": 2, "2": 7, MARKUP: 1}),),
    reasons=(MARKUP, "__proto__", "2", "constructor"),
    captions={"__proto__": caption("W" * 200, MARKUP), "2": caption("שכר חודשי", "₪", values={7: MARKUP})},
    decision=Verdict(met="x", unmet=MARKUP),
    letter=Letter(
        name=MARKUP, contact=MARKUP, legal=MARKUP, wording={"title": "<b>x</b>", "open_button": "<i>x</i>"}
    ),
    bob=Organisation(name="W" * 200, contact=MARKUP),
    subject=Subject(model="5d1c0a77e3b2", request="9f40c2be61a8-1", id=MARKUP),
)
GERMAN = LOAN.but(letter=Letter(name="Example Bank", language="de-DE", wording={"title": "Ihr Bescheid"}))
NEAREST = LOAN.but(options=(((0.29, 0.71), False, {"amount": 14500, "used": 45}),))
REASONS_ALONE = LOAN.but(options=(), captions=LOAN.captions | {"amount": caption("Loan amount", "EUR")})
OTHER_GOAL = LOAN.but(
    goal=("repaid", 1, None, None),
    is_met=True,
    options=(),
    decision=Verdict(met="Approved", unmet="Declined", is_met=0, goal_class="repaid", goal_low=0.75),
)
KNOCKED_OUT = LOAN.but(knock_outs=(KnockOut(column=2, reason="An account is in arrears"),))
ALONE = LOAN.but(his=(), options=LOAN.options[2:], reasons=("amount",))
WORDS = LOAN.but(
    hers=(
        *(number(name, "integer") for name in ("salary", "bonus", "totalIncome")),
        *(flag(name) for name in ("home_rent", "home_own", "home_mortgage", "has_car")),
        Column(name="months_since_late", kind="integer", codes=(-7,)),
    ),
    his=(
        *(Column(name=name, kind="number", decimals=2) for name in ("debts", "debts_last_month")),
        category("plan", "b", "p"),
    ),
    person={"salary": 32000, "bonus": 0, "totalIncome": 32000, "months_since_late": -7, "plan": 0}
    | {
        "home_rent": 1,
        "home_own": 0,
        "home_mortgage": 0,
        "has_car": 0,
        "debts": 12299.8,
        "debts_last_month": 12100,
    },
    relations=("home_rent + home_own + home_mortgage = 1", "totalIncome = salary + bonus"),
    same_as=(0, 0, 2),
    outcome=Outcome(column=category("loan_status", "0", "1")),
    goal=("1:0.75..", 1, 0.75, None),
    options=(
        ((0.2, 0.8), True, {"salary": 35000, "totalIncome": 35000, "plan": 1}),
        ((0.2, 0.8), True, {"home_rent": 0, "home_own": 1, "has_car": 1}),
        ((0.2, 0.8), True, {"debts": 9000, "debts_last_month": 8900.5}),
    ),
    reasons=("debts", "home_own", "months_since_late"),
    captions={
        "loan_status": caption(None, values={0: "not repaid", 1: "repaid"}),
        "months_since_late": caption(None, "months", values={-7: "Never late"}),
        "plan": caption(None, values={"B": "Basic", "p": "Plus"}),
        "debts": caption(None, "EUR"),
    },
)
SCORECARD = WORDS.but(
    options=(),
    actions=(
        [
            ({"salary": own, "totalIncome": own}, (own - 32000) / 10000)
            for own in (34000, 36000, 38000, 40000)
        ],
        [({"home_rent": 0, "home_own": 1}, 0.85), ({"home_rent": 0, "home_mortgage": 1}, -0.2)],
        [
            ({"debts": own, "debts_last_month": own - 200}, (12299.8 - own) / 5000)
            for own in (11000, 9000, 6500)
        ],
        [({"plan": 1}, 0.3)],
    ),
)
SCORECARD_OF_A_NUMBER = NUMBER.but(
    captions={"rooms": caption("Rooms", change="any")},
    actions=(
        [({"rooms": own}, (own - 4.1) / 12) for own in (4.5, 5, 6, 8, 3.5, 3)],
        [({"garden": own}, own / 2000) for own in (50, 100, 200)],
    ),
    reasons=("rooms",),
)
CASES = {
    "scorecard": SCORECARD,
    "scorecard-of-a-number": SCORECARD_OF_A_NUMBER,
    "scorecard-out-of-reach": SCORECARD.but(present=(0.95, 0.05)),
    "loan": LOAN,
    "approved": APPROVED,
    "out-of-reach": OUT_OF_REACH,
    "number": NUMBER,
    "hostile": HOSTILE,
    "german": GERMAN,
    "nearest": NEAREST,
    "reasons-alone": REASONS_ALONE,
    "other-goal": OTHER_GOAL,
    "knocked-out": KNOCKED_OUT,
    "alone": ALONE,
    "words": WORDS,
}
FAULTS = {
    "zero word": ("zero", 0, 1),
    "met twice": ("is_met", 0, 2),
    "exists twice": ("exists", 0, 2),
    "sure twice": ("is_sure", 0, 2),
    "a loser's value": ("values", (5, 0), 1),
    "no such column": ("reason_columns", 0, 9),
    "no such category": ("values", (0, 3), np.float64(3).view(np.int64)),
    "infinite value": ("values", (0, 4), np.float64(math.inf).view(np.int64)),
    "negative weight": ("present", 0, -1),
}


def faulty_file(fault):
    """Properly sealed, but with one wrong word in the sum."""
    payload, (name, place, word) = LOAN.payload(), FAULTS[fault]
    getattr(payload, name)[place] = word
    hers, his = split(payload)
    return LOAN.assembled(LOAN.sealed(his), hers)
