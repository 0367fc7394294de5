"""The convert command."""

from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path

from actionlet.cli.options import DEFAULT_READ_FLAGS, OutputPathOption, ReaderOptionGroup
from actionlet.cli.output import print_diagnostic, print_line
from actionlet.cli.output_paths import is_nonempty_path
from actionlet.core.atomic import write_atomically
from actionlet.core.errors import InputError


def run_convert(
    path: Path, /, output_path: OutputPathOption = None, *, read_flags: ReaderOptionGroup = DEFAULT_READ_FLAGS
) -> None:
    """Convert a recording to a CSV table, in metres with y up, and its depth to an .npz file.

    Parameters
    ----------
    path
        A recording in any supported format.
    output_path
        The new CSV file to write. Depth is written next to it. By default, the table is printed.
    """
    from actionlet.io.arrays.numpy_files import encode_depth_archive
    from actionlet.io.registry import load_clip
    from actionlet.io.tables.clip_table import format_clip_table

    clip = load_clip(path, **asdict(read_flags))
    for note in clip.notes:
        print_diagnostic(note)
    if output_path is None:
        print_line(format_clip_table(clip).removesuffix("\n"))
        return
    if clip.skeleton and output_path.suffix.lower() != ".csv":
        raise InputError(f"{output_path}: the output is CSV, so the file name must end in .csv.")
    depth_path = output_path.with_suffix(".npz")
    if clip.skeleton:
        _check_path_is_unused(output_path)
    # `depth_path` is checked even for a clip without depth, because `load_clip` would load an existing .npz file next
    # to the CSV table as that table's depth video.
    _check_path_is_unused(depth_path)

    content_by_path = {}
    if clip.skeleton:
        content_by_path[output_path] = format_clip_table(clip).encode()
    if clip.depth:
        # Loading the CSV table shifts its first timestamp to 0, so the depth video's start time is shifted equally.
        shifted_depth = replace(clip.depth, start=clip.depth.start - clip.times[0])
        content_by_path[depth_path] = encode_depth_archive(shifted_depth)
    _write_files(content_by_path)
    print_line(f"Wrote {' and '.join(map(str, content_by_path))}.")


def _check_path_is_unused(path: Path) -> None:
    """Raise InputError if `path` exists and is not empty."""
    if is_nonempty_path(path):
        raise InputError(f"{path}: exists, and is not overwritten. Delete it, or choose another path.")


def _write_files(content_by_path: dict[Path, bytes]) -> None:
    """Write every file, and delete those already written if one write fails."""
    with ExitStack() as rollback_stack:
        for path, content in content_by_path.items():
            write_atomically(path, content)
            rollback_stack.callback(path.unlink)
        rollback_stack.pop_all()
