"""Atomic file writes."""

import os
import secrets
from pathlib import Path

from actionlet.core.errors import InputError


def write_atomically(path: str | Path, content: bytes) -> None:
    """Write a file so that a crash leaves either its old or its new content.

    Parameters
    ----------
    path
        The file to write. Missing parent directories are created, and an existing file keeps its permissions.
    content
        The new content.

    Raises
    ------
    InputError
        If the file cannot be written.
    """
    target_path = Path(path).resolve()
    temporary_path = target_path.with_name(f".{target_path.name}.{secrets.token_hex(4)}.partial")
    try:
        target_path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary_path.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if target_path.exists():
                temporary_path.chmod(target_path.stat().st_mode)
            temporary_path.replace(target_path)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}.") from error
