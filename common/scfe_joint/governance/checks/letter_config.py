"""Checks what a party's config gives a notice's reader: its name and contact, the texts, and `values`."""

from scfe_core.config.node_configs import DataPartyConfig
from scfe_core.config.sections.data_and_columns import rule_for, words_for
from scfe_core.config.sections.decision_and_letter import Letter, built_in_texts
from scfe_core.errors import InputError
from scfe_core.setup.check.findings import Findings
from scfe_core.tables.loading import LoadedTable


def check_letter(findings: Findings, config: DataPartyConfig, loaded: LoadedTable | None) -> None:
    """Each finding is a warning, since a party that writes no notices needs none of this."""
    try:
        config.letter.require_name_and_contact(config.role.title())
    except InputError as error:
        findings.add("warning", "letter", error.message, error.hint)
    if isinstance(config.letter, Letter):
        _check_texts(findings, config.letter)
    for table in filter(None, (loaded.table, loaded.target) if loaded else ()):
        for at, field in enumerate(table.fields):
            values = rule_for(config.columns, field.name).values
            cells = field.labels or set(table.values[:, at].tolist()) if values else ()
            if unused := [key for key in values if not any(words_for({key: "given"}, own) for own in cells)]:
                findings.add(
                    "warning", "letter", f"`{field.name}` has `values` that no row holds: {', '.join(unused)}"
                )


def _check_texts(findings: Findings, letter: Letter) -> None:
    english, given = built_in_texts("en"), letter.wording.model_dump()
    if ignored := [key for key in english["fixed"] if key in given]:
        problem = f"the viewer's form has fixed texts, so these have no effect: {', '.join(ignored)}"
        findings.add("warning", "letter", problem, "delete them from `letter.wording`")
    if not letter.has_built_in_language and (
        missing := [key for key in english["letter"] if key not in given]
    ):
        problem = f"`{letter.language}` is not built in, and `letter.wording` lacks: {', '.join(missing)}"
        findings.add("warning", "letter", problem, "translate them, or the letter will mix languages")
