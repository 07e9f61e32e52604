"""Where a fit starts: from an intercept, or from an earlier fit."""

from dataclasses import dataclass

from skboost.datasets.contract import Dataset, FitData
from skboost.datasets.hashing import digest_rows
from skboost.datasets.part import Part
from skboost.fitting.class_weights import weigh_classes
from skboost.fitting.intercept import can_add_intercept, fit_intercept, measure_targets
from skboost.fitting.setup import Task
from skboost.model.forest import Forest
from skboost.parameters.declaration import Parameters
from skboost.runtime.compiling.compile import Array
from skboost.storage.state import FitState


@dataclass(frozen=True, kw_only=True, eq=False)
class Start:
    """A model to continue, and the rows as it sees them.

    Attributes
    ----------
    forest : Forest
        For a fresh fit, an intercept and no trees.
    earlier : FitState or None
        The fit that a warm start continues.
    rows : Dataset
        The training rows, with their class weights.
    validation : list of Dataset
        The training rows among them are the very object `rows`.
    class_weights : ndarray or None
    adds_intercept, rows_digest
        As on `FitState`. Offsets that take the intercept now include it.
    cross_fitted_rows : Dataset or None
        If columns are derived, `rows` with the values of them on which trees are grown.
    stale_columns : tuple of int
        The derived columns that only earlier trees may test.
    """

    forest: Forest
    earlier: FitState | None
    rows: Dataset
    validation: list[Dataset]
    class_weights: Array | None
    adds_intercept: bool
    rows_digest: str
    cross_fitted_rows: Dataset | None = None
    stale_columns: tuple[int, ...] = ()


def make_start(estimator: Parameters, task: Task, data: FitData, earlier: FitState | None) -> Start:
    """Weigh the classes, and find the model that the first new round adds to."""
    loss, schema = data.loss, data.schema
    class_weights = weigh_classes(
        task.class_weight, estimator.scale_pos_weight, data.classes, loss, data.training
    )
    rows = measure_targets(data.training.derive(_weigh, class_weights))
    if earlier is not None:
        forest, adds_intercept = earlier.forest, earlier.adds_intercept
        if schema is not forest.schema.inputs:
            forest = forest.with_schema(schema.with_derived(forest.schema.derived))
        if earlier.unmatched_intercept is not None:
            forest = forest.replace(intercept=earlier.unmatched_intercept)
    elif estimator.base_score is not None:
        forest, adds_intercept = Forest([], loss.margin_of(estimator.base_score), schema), False
    else:
        forest = Forest([], fit_intercept(rows), schema)
        adds_intercept = rows.has_base_margin and can_add_intercept(loss)

    def shift(each: Dataset) -> Dataset:
        return each.derive(_add_to_offsets, forest.intercept) if adds_intercept else each

    rows = shift(rows)
    return Start(
        forest=forest,
        earlier=earlier,
        rows=rows,
        validation=[rows if each is data.training else shift(each) for each in data.validation],
        class_weights=class_weights,
        adds_intercept=adds_intercept,
        rows_digest=digest_rows(rows, schema.n_features),
    )


def _weigh(part: Part, class_weights: Array | None) -> Part:
    return part.replace(class_weights=class_weights)


def _add_to_offsets(part: Part, intercept: Array) -> Part:
    assert part.base_margin is not None
    return part.replace(base_margin=part.base_margin + intercept)
