"""The columns of a column of text or of tags."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from skboost.model.derived.base import Derivation, name_outputs
from skboost.model.derived.terms import (
    LIST_SEPARATOR,
    MOST_CHARACTERS,
    Index,
    cut_cells,
    hash_words,
    tidy,
)
from skboost.runtime.compiling.compile import Array, kernel, read_only

GREATEST_EFFECT = 10_000


@dataclass(frozen=True, kw_only=True, eq=False)
class Length(Derivation):
    """The number of a cell's characters, or of its tags.

    Attributes
    ----------
    separator : str
        What stands between tags. It is empty for text.
    """

    kind = "length"
    reads_text = True

    separator: str

    @property
    def n_columns(self) -> int:
        return 1

    def is_consistent(self) -> bool:
        return len(self.sources) == 1

    def name_columns(self, names: Sequence[str]) -> list[str]:
        return [f"{names[self.sources[0]]}: length"]

    def apply(self, cells: Array) -> Array:
        texts = cells.tolist()
        lengths = {text: self._measure(text) for text in set(texts)}
        return np.array([lengths[text] for text in texts], np.float32)[:, np.newaxis]

    def _measure(self, cell: str | None) -> float:
        if cell is None:
            return math.nan
        if not self.separator:
            return min(len(cell.strip()), MOST_CHARACTERS)
        tags = tidy(cell, self.separator)
        return tags.count(LIST_SEPARATOR) + bool(tags)


@dataclass(frozen=True, kw_only=True, eq=False)
class Words(Derivation):
    """A score for each output, and then a flag for each of some words.

    A score is the sum of the effects of a cell's known terms, over the root of their number. A
    missing cell is read as an empty one.

    Attributes
    ----------
    separator : str
        What stands between tags. It is empty for text.
    with_fragments : bool
        Whether fragments of words are terms.
    words : tuple of str
        The known words, pairs of words or tags, the most telling first.
    keys : ndarray of int64
        The known fragments and whole cells, of which only these hashes are kept.
    effects : ndarray of int32
        For each word and then each key, one for each output. None exceeds `GREATEST_EFFECT`.
    n_flags : int
        How many of the first `words` have a flag.
    first_round : int
        The effects are of what the model's rounds before this one leave to explain.
    """

    kind = "words"
    reads_text = knows_targets = True

    separator: str
    with_fragments: bool
    words: tuple[str, ...]
    keys: Annotated[Array, np.int64]
    effects: Annotated[Array, np.int32]
    n_flags: int
    first_round: int

    @cached_property
    def n_columns(self) -> int:
        return self.effects_by_term.shape[1] + self.n_flags

    @cached_property
    def effects_by_term(self) -> Array:
        """`effects`, with a row for each term."""
        return read_only(self.effects.reshape(len(self.words) + len(self.keys), -1))

    def is_consistent(self) -> bool:
        n_terms = len(self.words) + len(self.keys)
        return (
            len(self.sources) == 1
            and 0 < n_terms <= len(self.effects)
            and len(self.effects) % n_terms == 0
            and 0 <= self.n_flags <= len(self.words)
        )

    def name_columns(self, names: Sequence[str]) -> list[str]:
        scores = name_outputs("tags" if self.separator else "words", self.effects_by_term.shape[1])
        flags = [f'has "{word}"' for word in self.words[: self.n_flags]]
        return [f"{names[self.sources[0]]}: {part}" for part in scores + flags]

    def apply(self, cells: Array) -> Array:
        columns, start = np.zeros((len(cells), self.n_columns), np.float32), 0
        for terms in cut_cells(cells.tolist(), self.separator, self.with_fragments):
            _score(self._index.find(terms), terms.ends, self.effects_by_term, columns[start:])
            start += len(terms.ends)
        return columns

    def list_effects(self, n_words: int | None) -> dict[str, Any]:
        """Return the first words, each with its effect or its effects as shares of the greatest."""
        effects = (self.effects_by_term[: len(self.words[:n_words])] / GREATEST_EFFECT).tolist()
        return {w: e if len(e) > 1 else e[0] for w, e in zip(self.words, effects, strict=False)}

    @cached_property
    def _index(self) -> Index:
        return Index(np.concatenate([hash_words(self.words), self.keys]))


@kernel
def _score(positions: Array, ends: Array, effects: Array, out: Array) -> None:
    n_scores, stop = effects.shape[1], 0
    for row in range(len(ends)):
        start, stop, n_known = stop, ends[row], 0
        for position in positions[start:stop]:
            n_known += position >= 0
            if 0 <= position < out.shape[1] - n_scores:
                out[row, n_scores + position] = 1
        for output in range(n_scores if n_known else 0):
            total = 0
            for position in positions[start:stop]:
                total += effects[position, output] if position >= 0 else 0
            out[row, output] = total / (GREATEST_EFFECT * math.sqrt(n_known))
