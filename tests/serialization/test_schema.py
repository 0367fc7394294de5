"""`docs/model-file.schema.json` must describe the records that are stored."""

import json
import re
from pathlib import Path

import msgspec

from actionlet.serialization.schema import SavedModel

SCHEMA_PATH = Path(__file__).parents[2] / "docs/model-file.schema.json"
# JSON schema keys that the comparison ignores. "description" and "title" are only documentation, and "default" and
# "required" do not affect a written file, because every field is always written.
ANNOTATION_KEYS = ("description", "default", "title", "required")


def normalize_schema(node):
    """Remove `ANNOTATION_KEYS`, and sort unions, whose order differs between msgspec's releases."""
    if isinstance(node, list):
        return [normalize_schema(item) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        key: sorted(normalize_schema(value), key=str) if key == "anyOf" else normalize_schema(value)
        for key, value in node.items()
        if key not in ANNOTATION_KEYS
    }


def generate_schema():
    """Return the normalised JSON schema of `SavedModel`. A NumPy array field is a string: the stored array's name."""
    schema = msgspec.json.schema(SavedModel, schema_hook=lambda _: {"type": "string", "format": "array-name"})
    schema_text = json.dumps(schema)
    for name in schema["$defs"]:
        # msgspec appends a generic record's type arguments to its name.
        schema_text = re.sub(rf'(?<=["/]){re.escape(name)}"', name.partition("_")[0] + '"', schema_text)
    return normalize_schema(json.loads(schema_text))


def test_documented_schema_equals_generated_schema():
    """A failure means that the format changed: increment FORMAT_VERSION and add a migration, or undo the change."""
    assert json.loads(SCHEMA_PATH.read_text()) == generate_schema()
