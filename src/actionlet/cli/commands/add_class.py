"""The add-class command."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from actionlet.cli.options import OutputPathOption, parse_comma_list
from actionlet.cli.output import print_line
from actionlet.cli.output_paths import check_model_output_path
from actionlet.core.errors import InputError


def run_add_class(
    model_path: Annotated[Path, Parameter(name="MODEL")],
    class_name: Annotated[str, Parameter(name="NAME")],
    /,
    *attributes: str,
    output_path: OutputPathOption = None,
) -> None:
    """Add a class to a model from its attributes, without training clips.

    Parameters
    ----------
    model_path
        A model file that was trained with an attribute table.
    class_name
        The label of the new class.
    attributes
        The attributes of the new class. By default, those in its row of the model's attribute table.
    output_path
        The model file to write. By default, MODEL is overwritten.
    """
    from actionlet.estimator.attribute_classifier import DescribedClassifier
    from actionlet.serialization.container import load_model, save_model

    model = load_model(model_path)
    output_path = output_path or model_path
    check_model_output_path(output_path)
    if not isinstance(model, DescribedClassifier) or model.table_ is None:
        raise InputError(
            f"{model_path}: has no attribute table. Train it with --attributes and --method auto or daal."
        )
    attribute_names = []
    for argument in attributes:
        # An attribute's name may contain a comma, so an exact match takes precedence over splitting.
        if argument in model.table_.attributes:
            attribute_names.append(argument)
        else:
            attribute_names.extend(parse_comma_list(argument))
    model.add_class(class_name, attribute_names or None)
    save_model(model, output_path)
    print_line(f"Added {class_name}. Saved {output_path}.")
