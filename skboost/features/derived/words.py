"""What the terms of a column of text say about the target.

The effects are those of a ridge regression of the residuals on the terms. A few steps of conjugate
gradients find them, for all rows and without each fold at once. A step needs only an exact sum for
each term, so the rows may be in any number of parts.
"""

import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numba import uint64

from skboost.datasets.contract import Dataset
from skboost.datasets.part import Part
from skboost.features.derived.cross_fitting import Fitted
from skboost.features.derived.vocabulary import Vocabulary, find_vocabulary
from skboost.features.residuals import N_FOLDS, Residuals, compute_shares, count_means
from skboost.model.derived import Words
from skboost.model.derived.terms import Index, cut_cells
from skboost.model.derived.words import GREATEST_EFFECT
from skboost.runtime.compiling.compile import Array, kernel, read_only
from skboost.runtime.numerics.grid import choose_grid

# With many outputs, the vocabulary shrinks to keep the number of effects down.
_MOST_TERMS, _FEWEST_TERMS, _MOST_EFFECTS = 2**16, 2**12, 2**19
_MOST_FLAGS = 50
_N_STEPS, _PENALTY_WITHOUT_EVIDENCE = 5, 16
# The terms that one call of the kernel visits, times the outputs. Python then sees Ctrl-C.
_WORK_OF_A_CALL = 2**24


class _Documents(NamedTuple):
    """A part's rows, as positions in the vocabulary: row r has those from `starts[r]` on."""

    part: Part
    pairs: Array  # For each row, what `Residuals` yields.
    starts: Array
    terms: Array


def fit_words(
    rows: Dataset, residuals: Residuals, source: int, separator: str, first_round: int
) -> Iterator[Fitted]:
    """Yield a column's scores and flags: as if many terms matter, and as if few do.

    The rows need their `Part.statistic_folds`. A column without common terms yields nothing.
    """
    n_outputs = count_means(rows.loss)
    most_terms = min(max(_MOST_EFFECTS // n_outputs, _FEWEST_TERMS), _MOST_TERMS)
    vocabulary = find_vocabulary(rows, source, separator, most_terms)
    if not vocabulary.words:
        return
    documents = rows.parts.derive(_find_terms, residuals, source, vocabulary._replace(words=[]))

    def add_up(of_hessians: bool, direction: Array) -> Array:
        arguments = of_hessians, len(vocabulary.keys), direction
        return documents.reduce(operator.add, _sum_part, *arguments)

    # Arrays have the axes (term, fold to leave out or none, output).
    no_direction = np.empty((0, N_FOLDS + 1, n_outputs))
    gradients, hessians = add_up(False, no_direction), add_up(True, no_direction)
    variance, hessian = np.reshape(rows.means(_list_moments, residuals), (-1, 2)).T
    hessian = np.maximum(hessian, np.finfo(np.float32).tiny)
    # The squared z-score of each term by itself.
    evidence = _divide(np.square(gradients), hessians / hessian * variance)

    # A penalty of 1 holds a term back as one more row would, if that had no other term.
    for penalties in (1, _PENALTY_WITHOUT_EVIDENCE / (1 + evidence)):
        effects = _solve(partial(add_up, True), gradients, hessians, penalties * hessian)
        merits = _divide(np.square(effects[:, -1]) * hessians[:, -1] * hessian, variance)
        order, n_flags = _rank_terms(vocabulary, merits.max(axis=1), evidence[:, -1])
        words = tuple(filter(None, map(vocabulary.words.__getitem__, order.tolist())))
        shares = _divide(effects[order], np.abs(effects).max(axis=(0, 1))).swapaxes(0, 1)
        *without_folds, overall = (
            Words(
                sources=(source,),
                separator=separator,
                with_fragments=vocabulary.with_fragments,
                words=words,
                keys=read_only(vocabulary.keys[order[len(words) :]]),
                effects=read_only(np.rint(GREATEST_EFFECT * each).astype(np.int32).ravel()),
                n_flags=n_flags,
                first_round=first_round,
            )
            for each in shares
        )
        yield Fitted(overall, without_folds)


def _solve(
    multiply: Callable[[Array], Array], gradients: Array, diagonal: Array, penalties: Array
) -> Array:
    """Take the first steps of conjugate gradients, for the matrix that `multiply` applies."""
    effects, remaining = np.zeros_like(gradients), gradients.copy()
    direction = remaining / (diagonal + penalties)
    size = _dot(remaining, direction)
    for _ in range(_N_STEPS):
        change = multiply(direction) + penalties * direction
        step = _divide(size, _dot(direction, change))
        effects += step * direction
        remaining -= step * change
        scaled = remaining / (diagonal + penalties)
        last_size, size = size, _dot(remaining, scaled)
        direction = scaled + _divide(size, last_size) * direction
    return effects


def _rank_terms(vocabulary: Vocabulary, merits: Array, evidence: Array) -> tuple[Array, int]:
    """Order the terms: the words that luck cannot explain, the other words, and the rest."""
    is_word = np.array(list(map(bool, vocabulary.words)))
    # The best of n words of noise has a squared z-score of about 2 ln(n).
    by_luck = 1.4 * (int(is_word.sum()) * evidence.shape[1]).bit_length()
    is_telling = is_word & (evidence.max(axis=1) > by_luck)
    return np.lexsort([-merits, ~is_telling, ~is_word]), min(int(is_telling.sum()), _MOST_FLAGS)


def _dot(first: Array, second: Array) -> Array:
    """NumPy adds along the first axis one entry after another, on any CPU."""
    return (first * second).sum(axis=0)


def _divide(top: Array, bottom: Array) -> Array:
    return top / np.where(bottom > 0, bottom, np.inf)


def _list_moments(part: Part, residuals: Residuals) -> Iterator[Array]:
    return (term if index % 2 else term * term for index, term in enumerate(residuals(part)))


def _find_terms(
    part: Part, residuals: Residuals, source: int, vocabulary: Vocabulary
) -> _Documents:
    index, found, counts = Index(vocabulary.keys), [], [np.zeros(1, np.int64)]
    cells = part.table.read_text(source)
    for terms in cut_cells(cells, vocabulary.separator, vocabulary.with_fragments):
        positions = index.find(terms)
        found.append(positions[positions >= 0].astype(np.uint16))
        counts.append(np.add.reduceat(positions >= 0, np.r_[0, terms.ends[:-1]], dtype=np.int64))
    pairs, starts = np.column_stack(list(residuals(part))), np.concatenate(counts).cumsum()
    arrays = pairs, starts, np.concatenate(found)
    return _Documents(part, *(read_only(part.table.keep(each)) for each in arrays))


def _sum_part(documents: _Documents, of_hessians: bool, n_terms: int, direction: Array) -> Array:
    """Sum over each term's rows their residuals, or their hessians.

    With a direction, each hessian is multiplied by the row's score under those effects.
    """
    part, pairs, starts, terms = documents
    assert part.weighting is not None
    assert part.statistic_folds is not None
    # A row's terms each count for one over the root of their number.
    counts = np.maximum(np.diff(starts), 1)
    scales = compute_shares(part) / (counts if of_hessians else np.sqrt(counts))
    values = np.multiply(pairs[:, of_hessians::2], scales[:, np.newaxis], order="C")
    largest = np.abs(direction).max(axis=0, initial=float(not len(direction))).ravel()
    grids = np.array([choose_grid(each, part.weighting.n_rows) for each in largest])
    sums, scratch = np.zeros((n_terms, len(grids))), np.empty(len(grids))
    direction, folds = read_only(direction.reshape(-1, len(grids))), read_only(part.statistic_folds)
    step = max(_WORK_OF_A_CALL * part.n_rows // (len(terms) * values.shape[1] + 1), 1)
    for first in range(0, part.n_rows, step):
        rows = slice(first, first + step)
        _add_rows(starts[first:], terms, folds[rows], values[rows], direction, grids, scratch, sums)
    return sums.reshape(n_terms, N_FOLDS + 1, -1)


@kernel
def _add_rows(
    starts: Array,
    all_terms: Array,
    folds: Array,
    values: Array,
    direction: Array,
    grids: Array,
    added: Array,
    sums: Array,
) -> None:
    n_outputs = values.shape[1]
    for row in range(len(folds)):
        terms = all_terms[starts[row] : starts[row + 1]]
        for column in range(len(added)):
            added[column] = len(direction) == 0
        for term in terms if len(direction) else terms[:0]:
            for column in range(len(added)):
                added[column] += direction[uint64(term), column]
        for fold in range(N_FOLDS + 1):
            for output in range(n_outputs):
                column = fold * n_outputs + output
                value = added[column] * values[row, output] * (fold != folds[row])
                added[column] = np.rint(value / grids[column]) * grids[column]
        for term in terms:
            for column in range(len(added)):
                sums[uint64(term), column] += added[column]
