"""Whether a column of strings holds free text or tags, rather than categories."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from skboost.inputs.messages import column_label
from skboost.inputs.names import find_columns
from skboost.model.categories import Category
from skboost.model.derived.terms import LIST_SEPARATOR, MOST_CHARACTERS, tidy

_SEPARATORS = "|;,"
_EXAMINED_CELLS = 1000
_FEWEST_SETS_OF_TAGS, _FEWEST_SENTENCES, _FEWEST_NAMES = 16, 20, 50
# The mean number of words from which cells are sentences, and from which they are names or titles.
_WORDS_IN_SENTENCE, _WORDS_IN_NAME = 6, 1.5
_FEWEST_SHARED_WORDS = 4
# The share of cells that occur once is also the chance that the next row's is new.
_LEAST_SHARE_NEW = 0.1
# Two characters of a script without spaces make about one word.
_WORD = re.compile(r"[\u0e00-\u109f\u1780-\u17ff\u2e80-\ua4cf]{1,2}|[^\s\u2e80-\ua4cf]+")


class TextRequest(NamedTuple):
    """What a fit's parameters say about text.

    Attributes
    ----------
    is_on : bool
        Whether columns are derived. Otherwise no column is text.
    text_features, target_statistics
        As on the estimator.
    """

    is_on: bool = False
    text_features: Any = None
    target_statistics: Any = None

    def resolve(
        self, names: tuple[str, ...] | None, n_features: int, categorical: Collection[int]
    ) -> dict[int, bool]:
        """Return, for each column that a parameter lists, whether it is text."""
        listed = self.target_statistics
        listed = listed if isinstance(listed, Iterable) and not isinstance(listed, str) else ()
        categorical = {*categorical, *find_columns(listed, names, n_features, "target_statistics")}
        forced = () if self.text_features is None else self.text_features
        text = find_columns(forced, names, n_features, "text_features")
        if text and not self.is_on:
            raise ValueError("text_features needs derived columns. Set derived_columns='auto'.")
        if both := categorical.intersection(text):
            raise ValueError(
                f"{column_label(names, min(both))} is listed in text_features, and also as "
                "categorical. Keep one of them."
            )
        return dict.fromkeys(categorical, False) | dict.fromkeys(text, True)


NO_TEXT = TextRequest()


def pick_examples(values: Collection[Category]) -> list[str]:
    """Return some of a column's distinct cells, for the functions below to examine."""
    cells = sorted(map(str, values))
    return [cell[:MOST_CHARACTERS] for cell in cells[:: len(cells) // _EXAMINED_CELLS + 1]]


def find_separator(cells: list[str]) -> str | None:
    """Return the mark that joins tags, if a column's distinct cells are sets of recurring ones."""
    if len(cells) < _FEWEST_SETS_OF_TAGS:
        return None
    return next((mark for mark in _SEPARATORS if _are_tags(cells, mark)), None)


def are_sentences(cells: list[str]) -> bool:
    """Say whether a column's distinct cells are free text."""
    return len(cells) >= _FEWEST_SENTENCES and _count_words(cells) >= _WORDS_IN_SENTENCE


def are_names(cells: list[str], share_new: float) -> bool:
    """Say whether a column's distinct cells are titles or typed names, best known by their words.

    Names that keep coming back, as those of shops or countries do, are better left as categories.
    """
    if len(cells) < _FEWEST_NAMES or share_new < _LEAST_SHARE_NEW:
        return False
    # Identifiers such as "user 1234" have no words in common but their prefix.
    counts = Counter(word for cell in cells for word in set(_WORD.findall(cell.casefold())))
    n_shared = sum(count >= 3 and not word.isdigit() for word, count in counts.items())
    return n_shared >= _FEWEST_SHARED_WORDS and _count_words(cells) >= _WORDS_IN_NAME


def _count_words(cells: list[str]) -> float:
    return sum(len(_WORD.findall(cell)) for cell in cells) / len(cells)


def _are_tags(cells: list[str], mark: str) -> bool:
    """In "Austin, TX" or "Smith, John" one half recurs. Most of a set of tags does."""
    if 3 * sum(mark in cell for cell in cells) < len(cells):
        return False
    sets = {tidy(cell, mark) for cell in cells}
    counts = Counter(tag for tags in sets for tag in tags.split(LIST_SEPARATOR))
    n_recurring = sum(count for count in counts.values() if count >= 3)
    # Commas also stand in sentences and addresses, so they need more proof.
    return n_recurring >= (0.8 if mark == "," else 0.4) * counts.total()
