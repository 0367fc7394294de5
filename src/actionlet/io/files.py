"""Utilities that the readers share: file access, text decoding, file hashing and error construction."""

import gzip
import hashlib
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path

from charset_normalizer import from_bytes

from actionlet.core.errors import InputError

# The size limit of a file that is loaded into memory. Parsing a table needs about four times its file size.
MAX_TEXT_BYTES = 2 << 30
# The size of one read from a gzip stream. Each read allocates a buffer of this size in advance, even for a small file.
_GZIP_CHUNK_BYTES = 1 << 24
# The supported text encodings, in order of preference.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]

_allowed_root: ContextVar[Path | None] = ContextVar("allowed_root", default=None)


def get_allowed_root() -> Path | None:
    """Return the directory set by `restrict_to_directory`, or None if file access is unrestricted."""
    return _allowed_root.get()


@contextmanager
def restrict_to_directory(directory: Path) -> Iterator[None]:
    """Make readers reject any path, symbolic link or file reference that resolves outside `directory`.

    Parameters
    ----------
    directory
        The root of the directory tree that readers may access.

    Yields
    ------
    None
        The restriction applies until the `with` block exits.
    """
    token = _allowed_root.set(directory.resolve())
    try:
        yield
    finally:
        _allowed_root.reset(token)


@contextmanager
def wrap_read_errors(path: Path, format_description: str) -> Iterator[None]:
    """Convert any exception raised while reading `path` to an `InputError` that names the file.

    Parameters
    ----------
    path
        The file or directory that the `with` block reads.
    format_description
        The expected format, such as "a C3D file". It follows "cannot be read as" in the message.

    Yields
    ------
    None
        The conversion applies until the `with` block exits.

    Raises
    ------
    InputError
        If the block raises, or if `path` is outside the directory set by `restrict_to_directory`.
    """
    allowed_root = _allowed_root.get()
    if allowed_root and not path.resolve().is_relative_to(allowed_root):
        raise InputError(f"{path.name}: is outside the allowed directory {allowed_root.name}.")
    try:
        yield
    except InputError:
        raise
    except MemoryError:
        raise make_out_of_memory_error(path) from None
    except Exception as error:
        if isinstance(error, KeyError):
            error_reason = f"{error} is missing"
        else:
            error_reason = getattr(error, "strerror", None) or str(error).rstrip(".") or type(error).__name__
        raise InputError(f"{path}: cannot be read as {format_description}: {error_reason}.") from error


def make_out_of_memory_error(path: Path) -> InputError:
    """Create the error for a file that does not fit in memory.

    Parameters
    ----------
    path
        The file whose reader raised `MemoryError`.

    Returns
    -------
    InputError
        The error, for the caller to raise.
    """
    return InputError(
        f"{path}: is too large for the available memory. Split the file, or export fewer columns."
    )


def make_frame_count_error(path: Path, expected_count: int, actual_count: int) -> InputError:
    """Create the error for a file whose frame count differs from the count in its header.

    Parameters
    ----------
    path
        The file.
    expected_count
        The frame count that the header declares.
    actual_count
        The number of frames in the file.

    Returns
    -------
    InputError
        The error, for the caller to raise.
    """
    return InputError(
        f"{path}: the header declares {expected_count} frames, but the file contains {actual_count}. "
        "The file may be truncated."
    )


def is_gzip_file(path: Path) -> bool:
    """Test whether a path has the suffix `.gz`.

    Parameters
    ----------
    path
        The path. The file is not opened.

    Returns
    -------
    bool
        True for `.gz` in any letter case.
    """
    return path.suffix.lower() == ".gz"


def read_bytes(path: Path) -> bytes:
    """Read an entire file, and decompress it if its suffix is `.gz`.

    Parameters
    ----------
    path
        The file, of at most `MAX_TEXT_BYTES` after decompression.

    Returns
    -------
    bytes
        The decompressed content.
    """
    with wrap_read_errors(path, "a file"):
        if is_gzip_file(path):
            # At most `max_chunk_count` chunks are decompressed. That is enough to detect content over `MAX_TEXT_BYTES`,
            # and bounds memory use at any compression ratio.
            max_chunk_count = MAX_TEXT_BYTES // _GZIP_CHUNK_BYTES + 1
            with gzip.open(path) as file:
                byte_chunks = list(islice(iter(partial(file.read, _GZIP_CHUNK_BYTES), b""), max_chunk_count))
            byte_count = sum(map(len, byte_chunks))
        else:
            byte_count = path.stat().st_size
            byte_chunks = [path.read_bytes()] if byte_count <= MAX_TEXT_BYTES else []
    if byte_count > MAX_TEXT_BYTES:
        raise InputError(
            f"{path}: exceeds the limit of {MAX_TEXT_BYTES >> 30} GB for a file that is loaded into memory."
        )
    return b"".join(byte_chunks)


def read_text(path: Path) -> str:
    """Read a text file and detect its encoding.

    Parameters
    ----------
    path
        A file in UTF-8, UTF-16 or Windows-1252, optionally compressed with gzip.

    Returns
    -------
    str
        The decoded content.
    """
    with wrap_read_errors(path, "text"):
        charset_matches = from_bytes(
            read_bytes(path),
            steps=1,
            chunk_size=8,
            threshold=math.inf,
            cp_isolation=_ENCODINGS,
            preemptive_behaviour=False,
        )
    if not charset_matches:
        raise InputError(f"{path}: is not text in UTF-8, UTF-16 or Windows-1252.")
    # If several encodings can decode the file, the first in `_ENCODINGS` is used instead of the best match of
    # `charset_normalizer`, so that UTF-8 is preferred.
    return str(min(charset_matches, key=lambda charset_match: _ENCODINGS.index(charset_match.encoding)))


def read_lines(path: Path) -> list[str]:
    """Read the lines of a text file.

    Parameters
    ----------
    path
        A file that `read_text` can decode.

    Returns
    -------
    list of str
        The lines, without line terminators.
    """
    return read_text(path).splitlines()


def read_nonempty_lines(path: Path) -> tuple[list[str], Sequence[int]]:
    """Read the lines of a text file that are not blank.

    Parameters
    ----------
    path
        A file that `read_text` can decode.

    Returns
    -------
    lines : list of str
        The lines that contain more than whitespace.
    line_numbers : sequence of int
        Their 1-based line numbers in the file.
    """
    lines = read_lines(path)
    if all(map(str.strip, lines)):
        return lines, range(1, len(lines) + 1)
    line_numbers = [line_number for line_number, line in enumerate(lines, 1) if line.strip()]
    return [lines[line_number - 1] for line_number in line_numbers], line_numbers


def is_hidden(name: str) -> bool:
    """Test whether a directory entry is a hidden or system file.

    Parameters
    ----------
    name
        The entry's name, without its directory.

    Returns
    -------
    bool
        True for dot files, Microsoft Office lock files, and Windows and macOS metadata.
    """
    return name.startswith((".", "~$", "__MACOSX")) or name.lower() in ("thumbs.db", "desktop.ini")


def list_visible_files(directory: Path) -> list[Path]:
    """List the entries of a directory for which `is_hidden` is false.

    Parameters
    ----------
    directory
        The directory. It is not searched recursively.

    Returns
    -------
    list of Path
        Its files and subdirectories, in arbitrary order.
    """
    return [path for path in directory.iterdir() if not is_hidden(path.name)]


def make_natural_sort_key(name: object) -> list[tuple[int, str]]:
    """Create a case-insensitive sort key that orders "frame2" before "frame10".

    Parameters
    ----------
    name
        The value to sort by. It is converted with `str`.

    Returns
    -------
    list of tuple
        (value, "") for each run of digits, and (0, text) for the text around those runs.
    """
    # With a capturing group, `re.split` puts the runs of digits at the odd indices.
    tokens = re.split(r"([0-9]+)", str(name).casefold())
    return [(int(token), "") if token_index % 2 else (0, token) for token_index, token in enumerate(tokens)]


def compute_file_digest(path: Path) -> str:
    """Compute the SHA-256 digest of a file's content.

    Parameters
    ----------
    path
        The file. Its digest is cached until its size or timestamps change.

    Returns
    -------
    str
        The hexadecimal digest.
    """
    with wrap_read_errors(path, "a recording"):
        file_status = path.stat()
        return _hash_file(
            path.absolute(), file_status.st_ctime_ns, file_status.st_mtime_ns, file_status.st_size
        )


# Many clips may be cut from the same long recording file, so the digest is cached.
@lru_cache(maxsize=256)
def _hash_file(path: Path, *cache_key: int) -> str:
    """Return the SHA-256 digest of `path`. A change in `cache_key` invalidates the cached result."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
