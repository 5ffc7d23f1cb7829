"""The messages and public choices, pinned. A change that fails here needs a new PROTOCOL_VERSION.

`python -m tests.release.test_wire_vectors` pins them anew. Computations on shares are pinned in
`test_share_vectors`; the frame and the greeting, beside the wire's own tests.
"""

import functools
import hashlib
import importlib
import inspect
import json
import re
from pathlib import Path

from scfe_core.wire.frames import Message
from scfe_core.wire.tls import PROTOCOL_VERSION
from scfe_joint.search.shares.candidate_layout import CandidateShape
from scfe_joint.training.train_model_and_generator import split_rows

HERE = Path(__file__).resolve().parent
VECTORS = HERE / f"protocol-{PROTOCOL_VERSION}.json"
SOURCES = [HERE.parents[1] / name for name in ("app", "alice", "bob", "helper", "sites", "common")]


def digest(*parts):
    return hashlib.sha256(b"".join(parts)).hexdigest()[:32]


def field_names(schema, definitions):
    if isinstance(schema, list):
        return [name for item in schema for name in field_names(item, definitions)]
    if not isinstance(schema, dict):
        return []
    if "$ref" in schema:
        return field_names(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "properties" not in schema:
        return field_names(list(schema.values()), definitions)
    inner = {name: field_names(own, definitions) for name, own in schema["properties"].items()}
    return [f"{name}({' '.join(names)})" if names else name for name, names in inner.items()]


def kinds_of(base):
    """The product's subclasses, without those that tests define."""
    found = {kind for child in base.__subclasses__() for kind in kinds_of(child)}
    return found if HERE.parent in Path(inspect.getfile(base)).resolve().parents else found | {base}


@functools.cache
def all_messages():
    """Imports each module that subclasses a message, since a node imports some only when it needs them."""
    bases = {
        ".".join(file.relative_to(root).with_suffix("").parts): set(
            re.findall(r"\w+", " ".join(re.findall(r"^class \w+\((.*)\):", file.read_text("utf-8"), re.M)))
        )
        for root in SOURCES
        for file in root.glob("scfe*/**/*.py")
    }
    known = set()
    while known != (known := kinds_of(Message)):
        for module, names in bases.items():
            if names & {kind.__name__ for kind in known}:
                importlib.import_module(module)
    return known


def messages():
    found = {}
    for kind in all_messages():
        schema = kind.model_json_schema()
        found.setdefault(kind.__name__, []).append(" ".join(field_names(schema, schema.get("$defs"))))
    return {name: " | ".join(sorted(fields)) for name, fields in sorted(found.items())}


def vectors():
    return {
        "messages": messages(),
        "split": digest(*(rows.tobytes() for rows in split_rows(50, 7))),
        "move sets": digest(
            *(
                repr((own.places, own.quotas.tolist())).encode()
                for own in (CandidateShape(columns=12, moves=30, is_guided=g).sets(4) for g in (False, True))
            )
        ),
    }


def test_messages_and_public_choices_are_as_pinned():
    assert vectors() == json.loads(VECTORS.read_text())


if __name__ == "__main__":
    VECTORS.write_text(json.dumps(vectors(), indent=1) + "\n")
