"""Look up the keys of JSON objects by a list of synonyms, ignoring case and underscores."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any


def find_value(json_object: Mapping[str, Any], candidate_keys: Sequence[str]) -> Any:
    """Return the value of the first candidate key that `json_object` has.

    Parameters
    ----------
    json_object
        A parsed JSON object.
    candidate_keys
        Keys in order of preference, in lower case and without underscores.

    Returns
    -------
    Any
        The value, or None if no candidate matches.
    """
    key = find_key(tuple(json_object), tuple(candidate_keys))
    return None if key is None else json_object[key]


# `find_key` is cached because the JSON objects of one file repeat the same keys for every frame and joint.
@lru_cache(maxsize=512)
def find_key(object_keys: tuple[str, ...], candidate_keys: tuple[str, ...]) -> str | None:
    """Find the key of a JSON object that matches the earliest candidate.

    Parameters
    ----------
    object_keys
        The object's keys, as spelled in the file.
    candidate_keys
        Keys in order of preference, in lower case and without underscores.

    Returns
    -------
    str or None
        The matching element of `object_keys`, or None if no candidate matches.
    """
    key_by_normalized_key = {key.lower().replace("_", ""): key for key in object_keys}
    for candidate_key in candidate_keys:
        if candidate_key in key_by_normalized_key:
            return key_by_normalized_key[candidate_key]
    return None
