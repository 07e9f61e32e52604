"""The categories that predictions depend on. A stored or exported model keeps only those."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from skboost.model.categories import Category, Lookup, find_sort, spelled_number
from skboost.model.schema import Schema
from skboost.model.tree import Tree
from skboost.model.tree_edits import mark_left_categories
from skboost.runtime.compiling.compile import Array


def trim_schema(schema: Schema, trees: Iterable[Tree]) -> Schema:
    """Drop the categories that every split sends where it sends unseen ones."""
    kept = {
        column: _add_similar_spellings(schema.lookups[column].values, is_needed)
        for column, is_needed in _mark_needed(schema, trees).items()
        if not is_needed.all()
    }
    return keep_categories(schema, kept)


def empty_unsplit_columns(schema: Schema, trees: Sequence[Tree]) -> Schema:
    """Trim only the columns that no tree splits, so that every code keeps its meaning."""
    split = {column for tree in trees for column in tree.nodes["feature"].tolist()}
    needed = _mark_needed(schema, trees) if schema.lookups.keys() - split else {}
    unused = (column for column in needed.keys() - split if not needed[column].any())
    return keep_categories(schema, dict.fromkeys(unused, ()))


def keep_categories(schema: Schema, kept: dict[int, tuple[Category, ...]]) -> Schema:
    """Leave these columns only some of their categories, and record the sorts of the others."""
    dropped = {}
    for column, values in kept.items():
        lookup = schema.lookups[column]
        sorts = map(find_sort, lookup.codes.keys() - values)
        dropped[column] = tuple(sorted({*lookup.dropped, *sorts}))
    kinds = {column: schema.kinds[column] for column in kept}
    return schema.with_columns(kinds, kept, dropped) if kept else schema


def _mark_needed(schema: Schema, trees: Iterable[Tree]) -> dict[int, Array]:
    needed = {
        column: np.zeros(len(lookup.values), np.bool_)
        for column, lookup in schema.lookups.items()
        if schema.kinds[column] != "code"
    }
    undecided = set(needed)
    for tree in trees:
        if not undecided:
            break
        for node, column in enumerate(tree.nodes["feature"].tolist()):
            if column not in undecided:
                continue
            if column in schema.levels:
                needed[column][:] = True  # Each level counts towards the ranks of those above it.
            else:
                goes_left = mark_left_categories(tree, node, len(needed[column]))
                needed[column] |= goes_left[:-1] != goes_left[-1]
            if needed[column].all():
                undecided.remove(column)
        if tree.terms is not None:
            for column in undecided.intersection(tree.terms["feature"].tolist()):
                needed[column][:] = True
    return needed


def _add_similar_spellings(values: tuple[Category, ...], is_needed: Array) -> tuple[Category, ...]:
    """Keep "oslo" beside a needed "Oslo". Without it, such a cell would be read as "Oslo"."""
    needed = Lookup(tuple(itertools.compress(values, is_needed)), is_literal=False)
    return tuple(
        value
        for value in (values if needed.values else ())
        if needed.find(value) or (isinstance(value, str) and needed.find(spelled_number(value)))
    )
