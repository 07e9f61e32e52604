"""The kit fails each faulty method, and names the fault."""

import pytest

from skboost.testing import ConformanceError, check_tree_method
from tests.testing import wrong_methods as wrong
from tests.testing.wrong_methods import editing, ignoring

# Each fault: the method, the check that must catch it, and what the report must say.
FAULTS = {
    "returns a cycle": (editing(wrong.make_cycle), "valid_trees", "rules out cycles"),
    "applies the learning rate": (editing(wrong.shrink_values), "leaf_values", "Newton step"),
    "halves gains": (editing(wrong.halve_gains), "leaf_values", "A split's gain"),
    "trains missing values the other way": (
        editing(wrong.flip_missing),
        "supports_missing_values",
        r"the leaf that prediction reaches.*Row \d+, \[.*nan",
    ),
    "sends unseen NaN to the lighter child": (
        editing(wrong.flip_missing),
        "valid_trees",
        "NaN must follow the heavier child",
    ),
    "has float32 thresholds": (editing(wrong.round_thresholds), "extreme_values", "20240101"),
    "ignores max_leaves": (ignoring("max_leaves"), "supports_max_leaves", "more than max_leaves"),
    "ignores gamma": (ignoring("gamma"), "gamma", "less than gamma"),
    "ignores min_child_weight": (ignoring("min_child_weight"), "min_child_weight", "below min_ch"),
    "ignores reg_lambda": (ignoring("reg_lambda"), "leaf_values", "Newton step.*reg_lambda=0"),
    "ignores reg_alpha": (ignoring("reg_alpha"), "leaf_values", "Newton step.*reg_alpha=4"),
    "ignores max_delta_step": (ignoring("max_delta_step"), "leaf_values", "exceed max_delta_step"),
    "claims lossguide": (ignoring("grow_policy"), "supports_lossguide", "gains the most"),
    "claims monotone constraints": (
        ignoring("monotone_constraints"),
        "supports_monotone_constraints",
        "must follow monotone_constraints.*As column 1",
    ),
    "claims interaction constraints": (
        ignoring("interaction_constraints"),
        "supports_interaction_constraints",
        "in one group",
    ),
    "claims colsample_bylevel": (
        ignoring("colsample_bylevel"),
        "supports_colsample_bylevel",
        "colsample_bylevel must draw",
    ),
    "claims colsample_bynode": (
        ignoring("colsample_bynode"),
        "supports_colsample_bynode",
        "colsample_bynode must draw",
    ),
    "ignores max_cat_threshold": (
        ignoring("max_cat_threshold"),
        "supports_categorical",
        "the limit is 2",
    ),
    "ignores max_cat_to_onehot": (
        ignoring("max_cat_to_onehot"),
        "supports_categorical",
        "the limit is 1",
    ),
}
for method, check, report in [
    (wrong.StatesNoVersion, "declarations", "states no contract version"),
    (wrong.GrowsOneLevelTooMany, "max_depth", "deeper than max_depth.*depth 2.*max_depth=1"),
    (wrong.CapsUnlimitedDepth, "supports_unlimited_depth", "must mean no limit"),
    (wrong.NeverSplits, "learning", "must learn.*100%"),
    (wrong.BinsWithoutWeights, "sample_weights", "weights must equal repeated rows"),
    (wrong.CountsRowsInsteadOfWeights, "sample_weights", "carry the sample weights"),
    (wrong.IgnoresSampledColumns, "colsample_bytree", "columns in Sample.features"),
    (wrong.ForgetsUnsampledRows, "leaf_map", "The unsampled row"),
    (wrong.SharesOneLeafMap, "leaf_map", "one of three outputs"),
    (wrong.OrdersCategories, "supports_categorical", "codes have no order"),
    (wrong.ReadsAbsentAsMissing, "supports_sparse", "prediction reaches.*sparse"),
    (wrong.WritesToGradients, "unmodified_inputs", "must not write.*read-only"),
    (wrong.WritesToTheTableUnnoticed, "unmodified_inputs", "must not write.*TrainingData.X"),
    (wrong.KeepsItsFit, "unmodified_inputs", "no state of a fit.*relay"),
    (wrong.DrawsFromAStream, "determinism", "from Sample.key"),
    (wrong.CountsItsTrees, "independent_rounds", "grew before"),
    (wrong.DependsOnThreads, "thread_counts", "any n_threads"),
    (wrong.BinsByTheFirstRow, "row_order", "any order of the rows"),
    (wrong.SharesScratchSpace, "concurrent_fits", "Fits that overlap"),
    (wrong.KeepsMarginsAtAnotherRate, "kept_margins", "must equal the host's"),
    (wrong.ConvertsItsOption, "cloning", "must survive clone.*columns"),
    (wrong.HoldsALock, "pickling", "must survive pickle.*lock"),
    (wrong.LeaksMemory, "resources_freed", r"leaves \d+ more bytes"),
    (wrong.LeaksAThread, "resources_freed", "leaves 1 more threads"),
    (wrong.LeaksAFile, "resources_freed", "leaves 1 more open files"),
    (wrong.LeavesItsFileToTheCollector, "resources_freed", "open files outlive close"),
    (wrong.SwallowsErrors, "resources_freed", "let an error pass"),
    (wrong.CacheChangesTrees, "full_histogram_cache", "histogram_cache_bytes=0"),
    (wrong.SizesByDepth, "deep_trees", "must not raise.*max_depth=100"),
    (wrong.Recurses, "deep_trees", "RecursionError.*chain"),
    (wrong.NeedsSeveralRows, "degenerate_tables", "IndexError.*one row"),
    (wrong.NeedsSeveralRows, "sklearn_regressor", "check_fit2d_1sample"),
]:
    FAULTS[f"{method.__name__}-{check}"] = (method(), check, report)


@pytest.fixture(autouse=True)
def _release_what_leaked():
    yield
    wrong.release_hoard()


@pytest.mark.parametrize(("method", "check", "report"), FAULTS.values(), ids=FAULTS)
def test_a_fault_fails_its_check_for_its_reason(method, check, report):
    with pytest.raises(ConformanceError, match=f"(?s){report}") as caught:
        check_tree_method(method, checks=[check])
    assert caught.value.finding in str(caught.value)
    assert caught.value.input in str(caught.value)


def test_the_faulty_methods_have_a_sound_base():
    checks = {check for _, check, _ in FAULTS.values()} - {"sklearn_regressor", "kept_margins"}
    results = check_tree_method(wrong.Faithful(), checks=sorted(checks))
    assert {result.status for result in results} == {"passed"}


def test_a_fault_leaves_unrelated_checks_passing():
    checks = ["valid_trees", "supports_max_leaves", "kept_margins"]
    results = check_tree_method(ignoring("max_leaves"), checks=checks, raise_on_failure=False)
    assert [result.status for result in results] == ["passed", "failed", "skipped"]
    assert [result.name for result in results] == checks


def test_a_capability_that_the_core_fails_to_refuse_is_reported(monkeypatch):
    class Modest(wrong.Faithful):
        capabilities = frozenset()

    check_tree_method(Modest(), checks=["refuses_max_leaves"])
    monkeypatch.setattr("skboost.datasets.host.require_capabilities", lambda *arguments: None)
    with pytest.raises(ConformanceError, match="The fit ran"):
        check_tree_method(Modest(), checks=["refuses_max_leaves"])


def test_mistaken_arguments_are_explained():
    with pytest.raises(TypeError, match="an instance of a TreeMethod"):
        check_tree_method(wrong.Faithful)
    with pytest.raises(ValueError, match=r"no check 'depth'.*max_depth"):
        check_tree_method("hist", checks=["depth"])
