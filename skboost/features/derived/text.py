"""Which columns a column of text or tags earns."""

from collections.abc import Iterator

from scipy import stats

from skboost.datasets.contract import Dataset
from skboost.features.derived.cross_fitting import Fitted
from skboost.features.derived.evidence import measure_agreement, measure_bins
from skboost.features.derived.sample import draw_sample, draw_text
from skboost.features.derived.words import fit_words
from skboost.features.residuals import Residuals
from skboost.model.derived import Length

_TESTED_ROWS = 2**15
# In standard deviations. Folds vouch for each other, so noise spreads these by more than 1.
_LEAST_Z_SCORE = 3.0


def derive_from_text(
    rows: Dataset, residuals: Residuals, source: int, separator: str, first_round: int
) -> Iterator[Fitted]:
    """Yield the words and the length, each if it says more about the residuals than luck would."""
    sample = draw_sample(rows, _TESTED_ROWS, [source], residuals)
    cells = draw_text(rows, _TESTED_ROWS, source)
    # Ranks, so that a few outliers cannot drown the evidence.
    ranks = stats.rankdata(sample.residuals, axis=0)

    def measure(words: Fitted) -> float:
        scores = words.apply(cells, sample.statistic_folds)[:, : ranks.shape[1]]
        return measure_agreement(stats.rankdata(scores, axis=0), ranks, sample.shares)

    best, best_score = None, _LEAST_Z_SCORE
    for words in fit_words(rows, residuals, source, separator, first_round):
        if (score := measure(words)) > best_score:
            best, best_score = words, score
    if best is not None:
        yield best
    length = Length(sources=(source,), separator=separator)
    if measure_bins(length.apply(cells)[:, 0], ranks, sample.shares) > _LEAST_Z_SCORE:
        yield Fitted(length)
