"""The stage that turns the user's rows into those on which trees are grown."""

import hashlib
from collections.abc import Callable, Collection
from dataclasses import dataclass

from skboost.datasets.contract import Dataset
from skboost.datasets.margins import go_on, start_from
from skboost.features.category_sums import sum_categories
from skboost.features.choice import Candidate
from skboost.features.statistics import WideTable, tells_of_the_target
from skboost.features.translation import Translation
from skboost.model.forest import Forest
from skboost.runtime.compiling.compile import Array


@dataclass(frozen=True, kw_only=True, eq=False)
class Features:
    """Training rows with their target statistics and their initial margins.

    Attributes
    ----------
    rows : Dataset
    table : WideTable
        What their columns are.
    encoded_columns : tuple of int
        The columns to split by their statistics, unless a candidate does better.
    noise_columns : tuple of int
        Those of them whose means tell nothing. They have no statistics, so they are left out.
    candidates : list of Candidate
    first_round : int
        The statistics are of what the model's rounds before this one leave to explain.
    sums : dict
        As from `sum_categories`.
    """

    rows: Dataset
    table: WideTable
    encoded_columns: tuple[int, ...]
    noise_columns: tuple[int, ...]
    candidates: list[Candidate]
    first_round: int
    sums: dict[int, Array]

    def translate(self, encoded_columns: Collection[int]) -> Translation | None:
        """Return the way to and from the user's columns, unless they are all that there is."""
        if not self.encoded_columns:
            return None
        return Translation(self.table, encoded_columns)

    def digest(self, encoded_columns: Collection[int]) -> str | None:
        """Return a hash that tells a warm start whether it has the very same statistics."""
        if not encoded_columns:
            return None
        digest = hashlib.sha256(repr(sorted(encoded_columns)).encode())
        for column in sorted(encoded_columns):
            digest.update(self.sums[column].astype("<f8").tobytes())
        return digest.hexdigest()


def encode(
    rows: Dataset,
    forest: Forest,
    wanted: Collection[int],
    *,
    suspects: Collection[int],
    unused: Collection[int],
    find_candidates: Callable[[set[int], set[int]], list[Candidate]],
    first_round: int,
    replays: bool,
    n_threads: int,
) -> Features:
    """Append target statistics to the rows, and start their margins from a model.

    Parameters
    ----------
    rows : Dataset
        With `Part.statistic_folds`, if any column is named.
    forest : Forest
        The model to continue.
    wanted : collection of int
        The columns to encode.
    suspects : collection of int
        Further columns, to leave out if they look like noise.
    unused : collection of int
        Columns that no new tree may test.
    find_candidates : callable
        Takes the encoded columns whose means tell of the target, and the others.
    first_round : int
        The rounds of `forest` from this one on were grown on these very rows and statistics.
    replays : bool
        Whether the margins include those rounds. Each member of a blend replays only its own.
    n_threads : int
    """
    n_categories, tested = forest.schema.n_categories, sorted({*wanted, *suspects})
    is_resumed = (bool(tested) or not replays) and first_round < forest.n_rounds
    rows = rows.derive(start_from, forest[:first_round] if is_resumed else forest, n_threads)
    sums = sum_categories(rows, tested, n_categories) if tested else {}
    noise = {column for column in tested if not tells_of_the_target(sums[column])}
    informative = set(wanted) - noise
    encoded, candidates = informative | noise, find_candidates(informative, noise)
    blank = encoded.difference(*(candidate.columns for candidate in candidates))
    table = WideTable(
        n_categories, {column: sums[column] for column in informative}, blank.union(unused)
    )
    rows = rows.derive(table.widen)
    if is_resumed and replays:
        grown = Translation(table, encoded).replay(forest[first_round:])
        rows = rows.derive(go_on, grown, n_threads)
    return Features(
        rows=rows,
        table=table,
        encoded_columns=tuple(sorted(encoded)),
        noise_columns=tuple(sorted(noise)),
        candidates=candidates,
        first_round=first_round,
        sums=sums,
    )
