"""The terms of a column of text that enough rows hold."""

from typing import NamedTuple

import numpy as np

from skboost.datasets.contract import Dataset
from skboost.features.derived.sample import draw_text
from skboost.model.derived.terms import MOST_CHARACTERS, Index, cut_cells, spell
from skboost.runtime.compiling.compile import Array

FEWEST_ROWS = 5
"""A rarer term tells little, and it might identify someone."""

# Terms are counted in a sample of at most this size, which bounds the memory that they take.
_COUNTED_ROWS, _COUNTED_CHARACTERS = 2**17, 2**24
_ROWS_TO_MEASURE = 4096
# Longer text has words enough, and its fragments would only blur them.
_LONGEST_FOR_FRAGMENTS = 50


class Vocabulary(NamedTuple):
    """How cells are cut, and the terms to look for.

    Attributes
    ----------
    separator, with_fragments
        As on `Words`.
    keys : ndarray of int64
    words : list of str
        The term of each key. It is empty for a fragment or a whole cell.
    """

    separator: str
    with_fragments: bool
    keys: Array
    words: list[str]


def find_vocabulary(rows: Dataset, source: int, separator: str, most_terms: int) -> Vocabulary:
    """Return the commonest terms."""
    cells = draw_text(rows, _ROWS_TO_MEASURE, source)
    n_characters = sum(min(len(cell), MOST_CHARACTERS) for cell in cells if cell)
    with_fragments = not separator and n_characters <= _LONGEST_FOR_FRAGMENTS * sum(
        map(bool, cells)
    )
    most_rows = min(_COUNTED_ROWS, _COUNTED_CHARACTERS * len(cells) // (n_characters + 1))
    cells = draw_text(rows, most_rows, source)

    chunks = [terms.copy() for terms in cut_cells(cells, separator, with_fragments)]
    keys, counts = np.unique(np.concatenate([terms.keys for terms in chunks]), return_counts=True)
    keys, counts = keys[counts >= FEWEST_ROWS], counts[counts >= FEWEST_ROWS]
    keys = keys[np.argsort(-counts, kind="stable")[:most_terms]]

    index, words = Index(keys), [""] * len(keys)
    # The last entry is for position -1.
    is_unspelled = np.arange(len(keys) + 1) < len(keys)
    for terms in chunks:
        positions = index.find(terms)
        wanted = np.flatnonzero(is_unspelled[positions])
        found, first = np.unique(positions[wanted], return_index=True)
        for position, span in zip(found.tolist(), terms.spans[wanted[first]].tolist(), strict=True):
            words[position] = spell(terms.text, *span)
        is_unspelled[found] = False
    return Vocabulary(separator, with_fragments, keys, words)
