"""The `link` section of a new config, proposed from the names of the table's columns."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from scfe_core.config.sections.data_and_columns import DataSource
from scfe_core.config.sections.link import LinkSettings
from scfe_core.errors import InputError
from scfe_core.setup.init.config_writer import Commented, example
from scfe_core.tables.readers.file_or_database import read_source
from scfe_core.text_normalisation import words_of

_NAMES = {
    "given_name": r"(given|first|fore|christian|f) ?names?|first|given|voornaam|vorname|prenom|nombre",
    "surname": r"(sur|last|family|l) ?name|last|achternaam|nachname|nom|apellidos?",
    "full_name": r"(full ?)?name",
    "birth_date": r"d ?o ?b|(date of )?birth ?(date|day)?|born|geboortedatum|geburtsdatum|date de naissance",
    "postcode": r"(post(al)?|zip) ?code|zip|plz|code postal",
    "street": r"street( address| name)?|(home )?address( line)?|straat|adres(se)?",
    "email": r"(e ?)?mail( address)?",
    "phone": r"(mobile|cell|(mobile |cell ?|tele)?phone|tel|msisdn)( (no|nr|number))?|telefo+n",
}
_HOUSE_NUMBER = r"(house|street) ?(no|nr|number)|huisnummer|hausnummer"
_NOTE = (
    "Where you share no ID with your partner, these columns find the same people. They never enter the model."
)


def propose_link(source: DataSource, options: Mapping[str, Any]) -> tuple[dict[str, Any], list[str], str]:
    """The section, the columns that it keeps out of the model, and a line for the summary.

    Without `--link` the section is only a comment, since a table with names may well have a shared ID too.
    """
    fields = _proposed_fields([own for own in read_source(source).names if own != source.target])
    country = options.get("country")
    if not options.get("link"):
        if len(fields) < 2:
            return {}, [], ""
        hint = "If you share no ID with your partner, uncomment `link` in the config.\n"
        return {"link": example({"country": country or "NL", "fields": fields}, _NOTE)}, [], hint
    if not fields:
        raise InputError(
            "no column is named like a name, a birth date or a contact detail",
            "leave out --link, and write `link.fields` in the config yourself",
        )
    if source.matched_ids or not re.fullmatch("[A-Za-z]{2}", country or "NL"):
        raise InputError("--link cannot go with --matched-ids, and --country takes two letters, such as NL")
    note, columns = "of telephone numbers without a country code", LinkSettings(fields=fields).columns
    section = {"country": Commented(country or "NL", note, is_example=not country), "fields": fields}
    summary = f"Proposed for `link`: {', '.join(f'`{own}`' for own in columns)}.\n"
    return {"link": Commented(section, above=(_NOTE,))}, columns, summary


def _proposed_fields(columns: Sequence[str]) -> dict[str, Any]:
    """The first column whose name suggests each field."""

    def named(pattern: str) -> list[str]:
        whole = rf"((customer|client|patient|applicant|member|contact) )?({pattern})"
        return [own for own in columns if re.fullmatch(whole, words_of(own))][:1]

    fields: dict[str, Any] = {field: own[0] for field, pattern in _NAMES.items() if (own := named(pattern))}
    if "street" in fields and (number := named(_HOUSE_NUMBER)):
        fields["street"] = [fields["street"], *number]
    if "full_name" in fields and fields.keys() & {"given_name", "surname"}:
        name = fields.pop("full_name")  # beside one of the two, `name` is the other
        fields = {"given_name": name, "surname": name} | fields
    return fields
