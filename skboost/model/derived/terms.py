"""Cutting cells of text into terms, each of which is known by a hash: its key.

Text has as terms its words and its pairs of adjacent words. A mark, an emoji or a character of a
script without spaces is a word by itself. Short text also has its fragments of four characters,
which relate other spellings and endings. Tags have only the tags. The whole cell is a term too.
"""

import itertools
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from skboost.runtime.compiling.compile import Array, inline_kernel, kernel, read_only
from skboost.runtime.numerics.random import derive_key

MOST_CHARACTERS = 10_000
"""How much of a cell is read."""

LIST_SEPARATOR = "\x1f"
"""What stands between the items of a cell that was a list."""

# The ranges of code points that are words by themselves. Python's own classes of characters change
# with its version, and they would cut the vowel signs of Indian scripts from their words.
_ALONE = [
    *((0x21, 0x2F), (0x3A, 0x40), (0x5B, 0x60), (0x7B, 0xBF), (0xD7, 0xD7), (0xF7, 0xF7)),  # Marks
    *((0x589, 0x58A), (0x60C, 0x60D), (0x61B, 0x61F), (0x6D4, 0x6D4), (0x964, 0x965)),  # Marks
    (0xE00, 0x109F),  # Thai, Lao, Tibetan, Burmese
    (0x1361, 0x1368),  # Ethiopic marks
    (0x1780, 0x17FF),  # Khmer
    (0x2010, 0x2BFF),  # Marks and symbols
    (0x2E00, 0xA4CF),  # Chinese, Japanese, Yi
    (0xF900, 0xFAFF),  # Chinese
    (0xFE00, 0xFE6F),  # Marks
    (0x1F000, 0x3FFFF),  # Emoji, rare Chinese
]
_IS_ALONE = np.zeros(_ALONE[-1][1] + 2, np.bool_)
for _first, _last in _ALONE:
    _IS_ALONE[_first : _last + 1] = True

_SPACE, _APOSTROPHE, _BETWEEN_TAGS = ord(" "), ord("'"), ord(LIST_SEPARATOR)
_WORD, _FRAGMENT, _CELL = range(3)
_FRAGMENT_LENGTH = 4
# The arrays of a chunk of cells stay small, and Python sees Ctrl-C between two chunks.
_CHUNK_CHARACTERS = 2**18


class Terms(NamedTuple):
    """The distinct terms of each of some cells, end to end.

    Attributes
    ----------
    text : ndarray of uint32
        The code points of the tidied cells.
    keys : ndarray of int64
        From 1 to 2^53.
    spans : ndarray of int32, shape (n_terms, 2)
        Where each starts and stops in `text`. A fragment or a whole cell has an empty span.
    ends : ndarray of int64
        Where each cell's terms stop.
    """

    text: Array
    keys: Array
    spans: Array
    ends: Array

    def copy(self) -> "Terms":
        """Return the terms without the room that was set aside for more."""
        return self._replace(keys=self.keys.copy(), spans=self.spans.copy())


def tidy(cell: str, separator: str) -> str:
    """Drop what typing changes: case, spaces, the form of characters, and the order of tags."""
    text = unicodedata.normalize("NFKC", cell[:MOST_CHARACTERS]).casefold()[:MOST_CHARACTERS]
    if not separator:
        return " ".join(text.replace("\u2019", "'").split())
    tags = text.replace(separator, LIST_SEPARATOR).split(LIST_SEPARATOR)
    return LIST_SEPARATOR.join(sorted({" ".join(tag.split()) for tag in tags} - {""}))


def cut_cells(cells: Iterable[str | None], separator: str, with_fragments: bool) -> Iterator[Terms]:
    """Yield the terms of consecutive cells, some at a time. Without a separator they are text."""
    tidied: dict[str | None, str] = {}
    chunk, n_characters = [], 0
    for cell in cells:
        if cell not in tidied:
            tidied[cell] = tidy(cell or "", separator)
        chunk.append(tidied[cell])
        n_characters += len(chunk[-1]) + 1
        if n_characters >= _CHUNK_CHARACTERS:
            yield _cut_chunk(chunk, bool(separator), with_fragments)
            chunk, tidied, n_characters = [], {}, 0
    if chunk:
        yield _cut_chunk(chunk, bool(separator), with_fragments)


def hash_words(words: Sequence[str]) -> Array:
    """Return the keys that `cut_cells` gives these words, pairs or tags."""
    keys = np.array(list(itertools.accumulate(map(len, words))), np.int64)
    _hash_each(_to_code_points("".join(words)), keys)
    return keys


def spell(text: Array, start: int, stop: int) -> str:
    """Return the term of a span."""
    return text[start:stop].tobytes().decode("utf-32-le")


class Index:
    """Finds terms among some keys.

    Parameters
    ----------
    keys : ndarray of int64
    """

    def __init__(self, keys: Array) -> None:
        self._keys = read_only(keys)
        self._slots = np.full(2 << len(keys).bit_length(), -1, np.int32)
        _fill_slots(self._keys, self._slots)

    def find(self, terms: Terms) -> Array:
        """Return each term's position among the keys, or -1."""
        positions = np.empty(len(terms.keys), np.int32)
        _find_keys(self._keys, self._slots, terms.keys, positions)
        return positions


def _cut_chunk(cells: list[str], are_tags: bool, with_fragments: bool) -> Terms:
    text = _to_code_points("".join(cells))
    ends = np.array(list(itertools.accumulate(map(len, cells))), np.int64)
    # A character starts at most a word, a pair and a fragment.
    most_terms = 3 * len(text) + len(cells)
    keys, spans = np.empty(most_terms, np.int64), np.empty((most_terms, 2), np.int32)
    seen = np.empty(8 * max(map(len, cells)) + 8, np.int64)
    n_terms = _cut(text, ends, are_tags, with_fragments, _IS_ALONE, seen, keys, spans)
    return Terms(text, keys[:n_terms], spans[:n_terms], ends)


def _to_code_points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)


@kernel
def _cut(
    text: Array,
    ends: Array,
    are_tags: bool,
    with_fragments: bool,
    is_alone: Array,
    scratch: Array,
    keys: Array,
    spans: Array,
) -> int:
    """Write each cell's terms, and replace its end in `text` by its end in `keys`."""
    n_terms = stop = 0
    for cell in range(len(ends)):
        first, stop = stop, ends[cell]
        n_slots = 4
        while n_slots < 4 * (stop - first):
            n_slots *= 2
        seen = scratch[:n_slots]
        for slot in range(n_slots):
            seen[slot] = 0

        start, previous = first, -1
        while start < stop:
            if are_tags:
                end = start + 1
                while end < stop and text[end] != _BETWEEN_TAGS:
                    end += 1
            else:
                end = _find_end_of_word(text, start, stop, is_alone)
            n_terms = _add(text, start, end, _WORD, seen, keys, spans, n_terms)
            if previous >= 0 and not are_tags:
                n_terms = _add(text, previous, end, _WORD, seen, keys, spans, n_terms)
            previous, start = start, end + (end < stop and (are_tags or text[end] == _SPACE))
        for start in range(first, stop - _FRAGMENT_LENGTH + 1 if with_fragments else first):
            end = start + _FRAGMENT_LENGTH
            n_terms = _add(text, start, end, _FRAGMENT, seen, keys, spans, n_terms)
        ends[cell] = n_terms = _add(text, first, stop, _CELL, seen, keys, spans, n_terms)
    return n_terms


@inline_kernel
def _find_end_of_word(text: Array, start: int, stop: int, is_alone: Array) -> int:
    end = start + 1
    if _is_letter(text[start], is_alone):
        while end < stop and (
            _is_letter(text[end], is_alone)
            or (text[end] == _APOSTROPHE and end + 1 < stop and _is_letter(text[end + 1], is_alone))
        ):
            end += 1
    return end


@inline_kernel
def _is_letter(character: int, is_alone: Array) -> bool:
    return character != _SPACE and not is_alone[min(int64(character), len(is_alone) - 1)]


@kernel
def _add(
    text: Array, start: int, stop: int, kind: int, seen: Array, keys: Array, spans: Array, n: int
) -> int:
    """Append a term unless its cell has had it, and return how many there are."""
    key, mask = _hash(text, start, stop, kind), len(seen) - 1
    slot = key & mask
    while seen[slot] != 0:
        if seen[slot] == key:
            return n
        slot = (slot + 1) & mask
    seen[slot] = keys[n] = key
    spans[n, 0], spans[n, 1] = start, stop if kind == _WORD else start
    return n + 1


@inline_kernel
def _hash(text: Array, start: int, stop: int, kind: int) -> int:
    """Mix 64-bit FNV-1a, and keep the 53 bits that any reader of JSON holds exactly."""
    bits = uint64(0xCBF29CE484222325)
    for position in range(uint64(start), uint64(stop)):
        bits = (bits ^ uint64(text[position])) * uint64(0x100000001B3)
    return (derive_key(int64(bits), kind) >> 10) + 1


@kernel
def _hash_each(text: Array, ends: Array) -> None:
    stop = 0
    for index in range(len(ends)):
        start, stop = stop, ends[index]
        ends[index] = _hash(text, start, stop, _WORD)


@kernel
def _fill_slots(keys: Array, slots: Array) -> None:
    for position in range(len(keys)):
        slots[_find_slot(keys, slots, keys[position])] = position


@kernel
def _find_keys(keys: Array, slots: Array, wanted: Array, out: Array) -> None:
    for index in range(len(wanted)):
        out[index] = slots[_find_slot(keys, slots, wanted[index])]


@inline_kernel
def _find_slot(keys: Array, slots: Array, key: int) -> int:
    """Return the slot that holds a key's position, or else the empty one that would."""
    mask = len(slots) - 1
    slot = key & mask
    while slots[slot] >= 0 and keys[slots[slot]] != key:
        slot = (slot + 1) & mask
    return slot
