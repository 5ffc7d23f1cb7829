"""Normal forms, keys, and the passes between two parties."""

import datetime

import pandas as pd
import pytest

from scfe_core.config.sections.link import LinkSettings
from scfe_core.errors import InputError, RefusalError
from scfe_core.tables.readers.files import frame_grid
from scfe_joint.data.linkage import multi_pass_matching
from scfe_joint.data.linkage.identifiers import FieldQuality, Identifiers
from scfe_joint.data.linkage.multi_pass_matching import link, link_in_the_clear
from scripts.benchmarks.households import ALICES_FIELDS, BOBS_FIELDS, households
from tests.support.links import run_parties

ANN = {"given_name": "Ann", "surname": "de Vries", "birth_date": "1980-04-03", "postcode": "1012 AB"}
ANN |= {"street": "Kerkstraat 12", "email": "ann@example.org", "phone": "+31 6 12345678"}
CHILD = ANN | {"birth_date": f"{datetime.date.today().year - 5}-04-03"}
OWN_CONTACT = {"email": "other@example.org", "phone": "0687654321"}
LANDLINE = {"phone": "020 555 1234"}


def identifiers(rows, fields=None, **settings):
    frame = pd.DataFrame(rows)
    fields = fields or {name: name for name in frame}
    ids = tuple(frame["id"] if "id" in frame else map(str, range(len(frame))))
    return Identifiers.of(frame_grid(frame), ids, LinkSettings(country="NL", fields=fields, **settings))


def pairs(hers, his):
    hers, his = identifiers(hers), identifiers(his)
    return link_in_the_clear(hers, his, hers.ids, his.ids)


def between_parties(hers, his, limits=(1_000, 1_000), withheld=(), observers=None):
    people, ticks = [own for own in his.ids if own not in withheld], []
    links = run_parties(
        {
            "alice": lambda own: link(own.links["bob"], "alice", hers, hers.ids, limits[0], ticks.append),
            "bob": lambda own: link(own.links["alice"], "bob", his, people, limits[1], lambda _: None),
        },
        observers,
    )
    assert ticks == sorted(ticks) and ticks[-1] == 1
    return links["alice"], links["bob"]


@pytest.mark.parametrize(
    ("field", "spellings"),
    [
        ("given_name", ["Zoë", "ZOE", " zoe.", "Ms Zoe"]),
        ("given_name", ["Jean-Pierre", "jean pierre"]),
        ("surname", ["van der Müller", "MUELLER, VAN DER", "Vandermuller"]),
        ("surname", ["O'Brien", "O’BRIEN", "O Brien"]),
        (
            "birth_date",
            ["1980-04-03", "03/04/1980", "4/3/1980", "3 Apr 1980", "19800403", "1980-04-03 00:00"],
        ),
        ("birth_date", ["25/12/1975", "12/25/1975", "December 25, 1975"]),
        ("postcode", ["1012 AB", "1012ab"]),
        ("postcode", ["02134", "2134", "2134.0", "02134-1000"]),
        ("street", ["12 Oak Road", "Oak Rd. 12", "12a, OAK RD"]),
        ("street", ["Kerkstraat 12", "12 Kerkstr."]),
        ("email", ["ann@example.org", "Ann <ANN@Example.org>", "mailto:ann@example.org"]),
        ("phone", ["+31 6 1234 5678", "06-12345678", "0031612345678", "612345678.0", "+31 (0)6 12345678"]),
    ],
)
def test_spellings_of_one_value_have_one_normal_form(field, spellings):
    (value,) = set(identifiers({field: spellings}).values[field])
    assert value


def test_a_full_name_and_a_separate_house_number_read_as_the_fields_do():
    whole = identifiers({"full_name": ["Dr Ann de Vries", "de Vries, Ann"]}).values
    assert whole == identifiers({"given_name": ["Ann"] * 2, "surname": ["De Vries"] * 2}).values
    apart = identifiers({"name": ["Kerkstraat"], "number": [12]}, {"street": ["name", "number"]})
    assert apart.values == identifiers({"street": ["Kerkstraat 12"]}).values


def test_blank_unreadable_and_shared_cells_are_counted():
    dates = ["", "1900-01-01", "31/02/1980", *["1980-01-01"] * 11]
    own = identifiers({"birth_date": dates, "email": ["n/a", "no", "a@b.org", *["none@none.com"] * 11]})
    assert own.quality == {
        "birth_date": FieldQuality(blank=1, unreadable=2, ambiguous=0),
        "email": FieldQuality(blank=1, unreadable=1, ambiguous=11),
    }


@pytest.mark.parametrize(
    "changes",
    [
        {"given_name": "de Vries", "surname": "Ann"} | OWN_CONTACT,
        {"surname": "Jansen", "postcode": "9999 ZZ", "street": "Dorpsweg 1"},
        {"birth_date": ""},
        {"given_name": "Anne", "surname": "de Vreis"} | OWN_CONTACT,
    ],
)
def test_a_person_is_found_in_spite_of_changes(changes):
    assert pairs([ANN], [ANN | changes]) == [("0", "0")]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (ANN, ANN | {"given_name": "Anton", "birth_date": "1978-09-09"}),
        (ANN | LANDLINE, ANN | OWN_CONTACT | LANDLINE | {"given_name": "Alice"}),
        (ANN | LANDLINE, ANN | OWN_CONTACT | LANDLINE | {"birth_date": "1952-11-20"}),
        (CHILD, CHILD | {"given_name": "Alice"}),
        (CHILD, ANN | {"birth_date": "1990-11-20"}),
    ],
    ids=["couple", "twins", "namesakes", "young twins", "a child with a parent's name and contact details"],
)
def test_relatives_are_not_linked_where_each_party_holds_only_one(one, other):
    assert pairs([one], [other]) == []


def test_an_ambiguous_key_matches_nobody_even_if_the_other_row_is_withheld():
    assert pairs([ANN], [ANN, ANN]) == []
    assert between_parties(identifiers([ANN]), identifiers([ANN, ANN]), withheld=["1"])[0].ids == []


def test_households_are_linked_with_high_precision():
    tables = households(4_000, seed=1)
    hers, his = identifiers(tables.alice, ALICES_FIELDS), identifiers(tables.bob, BOBS_FIELDS)
    found = set(link_in_the_clear(hers, his, hers.ids, his.ids))
    assert len(found & tables.pairs) >= max(0.999 * len(found), 0.97 * len(tables.pairs))


def test_the_parties_find_what_the_clear_twin_does_and_send_no_id_or_gap():
    tables, sizes = households(150, seed=2), []
    hers = identifiers(tables.alice, ALICES_FIELDS)
    for only_bobs_have_gaps in (False, True):
        frames, bob = [], tables.bob.copy()
        if only_bobs_have_gaps:
            bob.loc[~bob["id"].isin([own for _, own in tables.pairs]), list(BOBS_FIELDS.values())] = ""
        his = identifiers(bob, BOBS_FIELDS)
        alice, bob = between_parties(
            hers, his, observers={"alice": lambda _, own, kept=frames: kept.append(own)}
        )
        assert list(zip(alice.ids, bob.ids, strict=True)) == link_in_the_clear(hers, his, hers.ids, his.ids)
        assert alice.by_key == bob.by_key and sum(alice.by_key.values()) == len(alice.ids) > 95
        headers = b"".join(own.header for own in frames)
        assert not any(f'"{person}"'.encode() in headers for person in (*hers.ids, *his.ids))
        sizes.append(sorted(own.size for own in frames if own.body))
    assert sizes[0] == sizes[1]


def test_the_parties_must_agree():
    ann, keys = identifiers([ANN]), [["email"]]
    assert between_parties(*[identifiers([ANN], keys=keys)] * 2)[0].by_key == {"email": 1}
    with pytest.raises(RefusalError, match="differ"):
        between_parties(ann, identifiers([ANN], keys=keys))
    with pytest.raises(RefusalError, match="needs email"):
        between_parties(identifiers([ANN], keys=keys), identifiers({"surname": ["x"]}, keys=keys))
    with pytest.raises(RefusalError, match="no default key is safe"):
        between_parties(
            ann, identifiers([{name: ANN[name] for name in ("surname", "birth_date", "postcode")}])
        )
    offer = multi_pass_matching.LinkOffer.of(ann, ann.ids)
    with pytest.raises(InputError, match="different rules"):
        multi_pass_matching.agreed_keys(offer, offer.model_copy(update={"rules": 0}), InputError)


@pytest.mark.parametrize(("limits", "error"), [((1, 2), InputError), ((2, 1), RefusalError)])
def test_each_party_bounds_the_others_guesses(limits, error):
    with pytest.raises(error, match="max_peer_rows"):
        between_parties(identifiers([ANN] * 2), identifiers([ANN] * 2), limits)
