"""A person's rights, at either party."""

from collections.abc import Sequence
from pathlib import Path

from scfe_bob.consent.token_store import Consent, issue_consents, withdraw_consents
from scfe_core.config.loading import load_config, read_yaml
from scfe_core.config.node_configs import AliceConfig, BobConfig, DataPartyConfig
from scfe_joint.governance import erasure
from scfe_joint.governance.erasure import Erasure
from scfe_joint.governance.subject_access import Holdings, personal_data_of


def issue_consent(config: str | Path, id: str) -> Consent:
    """A token that buys Alice one answer about this person, and their code. `config` is Bob's.

    Give both to the person. They hand Alice the token, and never the code.
    """
    return issue_consents(load_config(Path(config), BobConfig), [str(id)])[0]


def withdraw_consent(config: str | Path, id: str) -> int:
    """Ends the person's unused tokens, and returns how many there were. `config` is Bob's."""
    return withdraw_consents(load_config(Path(config), BobConfig), [str(id)])


def erase(config: str | Path, ids: str | Sequence[str]) -> Erasure:
    """Removes people from the state that Alice's or Bob's config names, for good."""
    people = [str(person) for person in ([ids] if isinstance(ids, str | int) else ids)]
    return erasure.erase(_either(Path(config)), people)


def access(config: str | Path, id: str) -> Holdings:
    """All that the party holds about one person."""
    return personal_data_of(_either(Path(config)), id)


def _either(config: Path) -> DataPartyConfig:
    return (
        load_config(config, BobConfig) if "listen" in read_yaml(config) else load_config(config, AliceConfig)
    )
