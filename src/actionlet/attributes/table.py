"""The attribute table: which attributes each class has, and which attributes are related."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from actionlet.core import Array
from actionlet.core.errors import InputError, format_list, format_suggestion
from actionlet.io.tables.sheet import normalize_column_name


def normalize_name(name: object) -> str:
    """Convert a class or attribute name to a key that ignores case and word separators.

    Parameters
    ----------
    name
        The name, which is converted with `str`.

    Returns
    -------
    str
        The key, which is the same for `sitDown`, `Sit down` and `sit-down`.
    """
    return normalize_column_name(str(name)).replace("_", "") or str(name)


def find_name_index(name: object, names: Sequence[str]) -> int | None:
    """Find a name by exact match, or else by a unique match after `normalize_name`.

    Parameters
    ----------
    name
        The name to find, which is converted with `str`.
    names
        The names to search.

    Returns
    -------
    int or None
        Index into `names`, or None if there is no match or the match is ambiguous.
    """
    if str(name) in names:
        return names.index(str(name))
    matching_indices = [
        index for index, candidate in enumerate(names) if normalize_name(candidate) == normalize_name(name)
    ]
    return matching_indices[0] if len(matching_indices) == 1 else None


@dataclass(frozen=True, eq=False)
class AttributeTable:
    """The attributes of each class, and the relations between attributes.

    Attributes
    ----------
    classes
        Name of each class.
    attributes
        Name of each attribute.
    marks
        Boolean matrix that is true where a class has an attribute, shape (n_classes, n_attributes).
    relations
        Each entry lists the indices of attributes that are all related to each other.
    name
        How error messages and warnings refer to the table.

    Examples
    --------
    >>> table = AttributeTable(("wave", "kick"), ("arm", "leg"), np.eye(2, dtype=bool))
    >>> table.for_classes(["kick"]).marks.tolist()
    [[False, True]]
    """

    classes: tuple[str, ...]
    attributes: tuple[str, ...]
    marks: Array
    relations: tuple[tuple[int, ...], ...] = ()
    name: str = "the attribute table"

    def for_classes(self, labels: Iterable[object]) -> AttributeTable:
        """Select the rows of the given classes.

        Parameters
        ----------
        labels
            Class labels, which may repeat. Case and word separators need not match the table.

        Returns
        -------
        AttributeTable
            A table with one row per label, in the order of `labels`.

        Raises
        ------
        InputError
            If a label has no row.
        """
        class_names = [str(label) for label in labels]
        row_indices = [find_name_index(name, self.classes) for name in class_names]
        missing_names = [name for name, index in zip(class_names, row_indices, strict=True) if index is None]
        if missing_names:
            suggestion = format_suggestion(missing_names[0], self.classes)
            raise InputError(f"{self.name}: has no row for {format_list(missing_names)}.{suggestion}")
        return replace(self, classes=tuple(class_names), marks=self.marks[np.array(row_indices, dtype=int)])

    def get_attribute_indices(self, attribute_names: Iterable[str], source_location: str) -> tuple[int, ...]:
        """Look up attributes by name.

        Parameters
        ----------
        attribute_names
            The names. Case and word separators need not match the table.
        source_location
            Where the names come from, such as a file and line, for the error message.

        Returns
        -------
        tuple of int
            Indices into `attributes`.

        Raises
        ------
        InputError
            If a name matches no attribute.
        """
        attribute_indices = []
        for name in attribute_names:
            attribute_index = find_name_index(name, self.attributes)
            if attribute_index is None:
                suggestion = (
                    format_suggestion(name, self.attributes)
                    or f" The attributes are {format_list(self.attributes, 40)}."
                )
                raise InputError(f"{source_location}: unknown attribute {name!r}.{suggestion}")
            attribute_indices.append(attribute_index)
        return tuple(attribute_indices)

    def remarks(self, labels: Iterable[object]) -> list[str]:
        """List the warnings that apply when the given classes are trained with this table.

        Parameters
        ----------
        labels
            The distinct labels of the training classes.

        Returns
        -------
        list of str
            Messages about rows without training clips, attributes that no training class has, and classes with
            identical attributes.
        """
        training_table = self.for_classes(labels)
        training_indices = {find_name_index(name, self.classes) for name in training_table.classes}
        unused_classes = [name for index, name in enumerate(self.classes) if index not in training_indices]
        unused_attributes = np.compress(~training_table.marks.any(axis=0), self.attributes).tolist()
        classes_by_signature: dict[bytes, list[str]] = {}
        for name, signature in zip(training_table.classes, training_table.marks, strict=True):
            classes_by_signature.setdefault(signature.tobytes(), []).append(name)

        warning_messages = []
        if unused_classes:
            warning_messages.append(f"no training clip is labelled {format_list(unused_classes)}")
        if unused_attributes:
            warning_messages.append(f"no training class has the attributes {format_list(unused_attributes)}")
        for class_names in classes_by_signature.values():
            if len(class_names) > 1:
                warning_messages.append(f"the classes {format_list(class_names)} have identical attributes")
        return [f"{self.name}: {message}." for message in warning_messages]

    @property
    def graph(self) -> Array:
        """The adjacency matrix of `relations`, shape (n_attributes, n_attributes), with a zero diagonal."""
        adjacency_matrix = np.zeros((len(self.attributes), len(self.attributes)))
        for relation in self.relations:
            adjacency_matrix[np.ix_(relation, relation)] = 1
        np.fill_diagonal(adjacency_matrix, 0)
        return adjacency_matrix

    @property
    def groups(self) -> Array:
        """The group label of each attribute for group lasso, shape (n_attributes,).

        Each relation becomes a group unless it overlaps an earlier group. Every other attribute is its own group.
        """
        group_labels = np.arange(len(self.attributes))
        grouped_indices = set[int]()
        for relation in self.relations:
            if grouped_indices.isdisjoint(relation):
                group_labels[list(relation)] = relation[0]
                grouped_indices.update(relation)
        return group_labels

    def valid_pairs(self) -> list[tuple[int, int]]:
        """List the pairs of classes that can be held out for zero-shot evaluation.

        Returns
        -------
        list of tuple of int
            Indices of two classes whose rows differ, and whose attributes all occur in the remaining classes.
        """
        attribute_class_counts = self.marks.sum(axis=0)
        is_unused = attribute_class_counts == 0
        index_pairs = []
        for first_index, second_index in combinations(range(len(self.classes)), 2):
            if (self.marks[first_index] == self.marks[second_index]).all():
                continue
            is_in_other_classes = attribute_class_counts > self.marks[[first_index, second_index]].sum(axis=0)
            if (is_unused | is_in_other_classes).all():
                index_pairs.append((first_index, second_index))
        return index_pairs
