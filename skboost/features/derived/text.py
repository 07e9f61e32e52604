"""Which columns a column of text or tags earns."""

from collections.abc import Sequence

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
    rows: Dataset, targets: Sequence[Residuals], source: int, separator: str, first_round: int
) -> list[Fitted]:
    """Return the words and the length, each if it says more about a target than luck would.

    The words are those that agree best with what they were fitted to.
    """
    cells, length = (
        draw_text(rows, _TESTED_ROWS, source),
        Length(sources=(source,), separator=separator),
    )
    lengths, has_telling_length = length.apply(cells)[:, 0], False
    best, best_score = [], _LEAST_Z_SCORE
    for residuals in targets:
        sample = draw_sample(rows, _TESTED_ROWS, [source], residuals)
        # Ranks, so that a few outliers cannot drown the evidence.
        ranks = stats.rankdata(sample.residuals, axis=0)
        has_telling_length |= measure_bins(lengths, ranks, sample.shares) > _LEAST_Z_SCORE
        for words in fit_words(rows, residuals, source, separator, first_round):
            scores = words.apply(cells, sample.statistic_folds)[:, : ranks.shape[1]]
            score = measure_agreement(stats.rankdata(scores, axis=0), ranks, sample.shares)
            if score > best_score:
                best, best_score = [words], score
    return best + [Fitted(length)] * has_telling_length
