"""Base classes of the values that a model file stores."""

from msgspec import Struct


class Record(Struct, frozen=True, dict=True):
    """An immutable value whose typed fields are validated when a model file is read.

    A field is stored under its name, unless `msgspec.field(name=...)` gives another key. A subclass that is a member of
    a union type declares a msgspec `tag`, which is stored under the key "type" and tells the decoder which subclass to
    construct.
    """


class StatefulRecord(Struct, dict=True, eq=False):
    """A stored value like `Record` that also has runtime attributes, such as a cache, which are not stored."""
