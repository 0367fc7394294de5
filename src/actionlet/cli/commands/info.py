"""The info command."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from actionlet.cli.options import DEFAULT_READ_FLAGS, JsonOption, ReaderOptionGroup, build_read_options
from actionlet.cli.output import print_json, print_line, print_table
from actionlet.core.arguments import convert_arguments_to_flags
from actionlet.core.errors import format_list

if TYPE_CHECKING:
    from actionlet.core import Clip
    from actionlet.estimator.base import ClipClassifier

# The limit on the items of each list, so that the summary fits on one screen. --json has no limit.
_MAX_LISTED_ITEM_COUNT = 30


def run_info(
    path: Path, /, *, read_flags: ReaderOptionGroup = DEFAULT_READ_FLAGS, as_json: JsonOption = False
) -> None:
    """Summarise a clip, a data set or a model.

    Parameters
    ----------
    path
        A recording, a data set's directory or manifest, or a model file.
    """
    from actionlet.datasets.loading import is_dataset, read_dataset
    from actionlet.datasets.summary import summarize_dataset
    from actionlet.io.registry import load_clip
    from actionlet.serialization.container import is_model_file, load_model

    if is_model_file(path) or path.suffix == ".actionlet":
        summary = _summarize_model(load_model(path))
    elif is_dataset(path):
        summary = summarize_dataset(read_dataset(path, build_read_options(read_flags), skip_bad=True))
    else:
        summary = _summarize_clip(load_clip(path, **asdict(read_flags)))
    if "notes" in summary:
        summary["notes"] = [convert_arguments_to_flags(note) for note in summary["notes"]]
    if as_json:
        print_json(path=str(path), **summary)
    else:
        _print_summary(summary)


def _summarize_clip(clip: Clip) -> dict[str, Any]:
    """Return the properties of `clip`, under their --json keys."""
    summary: dict[str, Any] = {
        "kind": "clip",
        "frames": clip.n_frames,
        "fps": clip.fps,
        "seconds": clip.duration,
        "people": len(clip.people),
        "person": clip.person,
        "joints": len(clip.skeleton or ()),
    }
    if clip.skeleton is not None and clip.positions is not None:
        summary |= {
            "layout": clip.skeleton.name,
            "joint_names": clip.skeleton.joints,
            "dimensions": clip.positions.shape[2],
            "units": clip.units,
            "missing": clip.missing,
        }
    summary["has_depth"] = clip.depth is not None
    if clip.depth is not None:
        _, height, width = clip.depth.source.shape
        summary |= {
            "depth_frames": clip.depth.n_frames,
            "depth_size": (width, height),
            "depth_unit": clip.depth.unit,
            "camera": asdict(clip.depth.lens),
        }
    summary["assumptions"] = [
        {"kind": assumption.kind, "value": assumption.value, "source": assumption.source}
        for assumption in clip.assumptions
    ]
    summary["notes"] = clip.notes
    return summary


def _summarize_model(model: ClipClassifier) -> dict[str, Any]:
    """Return the properties of `model`, under their --json keys."""
    from msgspec import to_builtins

    skeleton = model.inputs_.skeleton
    attribute_table = getattr(model, "table_", None)
    return {
        "kind": "model",
        "method": model.method,
        "sources": model.sources_,
        "classes": model.classes_.tolist(),
        "joint_names": skeleton.joints if skeleton else None,
        "attributes": attribute_table.attributes if attribute_table else None,
        "actionlets": to_builtins(model.actionlets_),
    }


def _print_summary(summary: dict[str, Any]) -> None:
    """Print the non-empty entries of `summary` as a table, followed by its notes and actionlets."""
    table_entries = {
        key: value
        for key, value in summary.items()
        if key not in ("assumptions", "notes", "actionlets") and value not in (None, [], {})
    }
    if "missing" in table_entries:
        table_entries["missing"] = f"{table_entries['missing']:.1%} of the joint positions"
    print_table((key.replace("_", " "), _format_value(value)) for key, value in table_entries.items())
    for note in summary.get("notes", ()):
        print_line(note)
    if summary.get("actionlets"):
        print_line("Actionlets, by weight")
    for actionlet in summary.get("actionlets", ())[:_MAX_LISTED_ITEM_COUNT]:
        print_line(f"  {actionlet['weight']:.1%}  {_format_value(actionlet['joints'])}")


def _format_value(value: Any) -> str:
    """Format one value of a summary as a table cell."""
    match value:
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.4g}"
        case dict():
            item_texts = [f"{key} ({_format_value(item)})" for key, item in value.items()]
            return format_list(item_texts, _MAX_LISTED_ITEM_COUNT)
        case list() | tuple():
            # In a data set's summary, an `item` that is a list names clips that are duplicates of each other, or labels
            # that are similar to each other. Such an `item` is printed as "a = b".
            item_texts = [" = ".join(item) if isinstance(item, list) else str(item) for item in value]
            return format_list(item_texts, _MAX_LISTED_ITEM_COUNT)
    return str(value)
