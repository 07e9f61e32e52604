"""The hard inputs of other test modules again, on the tree methods that those leave out."""

# ruff: noqa: F401, F811

import pickle
import sys

import pytest
from numpy.testing import assert_array_equal

from plugins.gpu.tests.conftest import device_type, emulator
from skboost import SKBoostRegressor, load_model
from skboost.backend import Capability, load_tree_method
from skboost.parameters import methods
from tests.estimators.conftest import X, grades, y
from tests.estimators.test_prediction import test_base_margin_needs_a_column_for_each_class
from tests.estimators.test_processes import (
    test_a_fit_calls_for_threads_only_if_it_is_large_and_may_have_them,
    test_an_error_in_a_callback_leaves_the_earlier_model,
    test_eight_threads_fit_predict_and_explain_as_one_does,
)
from tests.estimators.test_stopping import (
    test_a_stopped_model_is_a_fit_of_the_best_rounds,
    test_stopping_with_string_labels_and_a_function_to_maximise,
)
from tests.estimators.test_targets import (
    test_a_faulty_objective_is_reported_with_its_round,
    test_a_fold_that_lacks_a_class_has_no_column_for_it,
    test_a_refit_forgets_classes_and_names,
    test_a_validation_label_must_have_been_seen,
    test_any_labels_give_the_model_of_their_codes,
    test_bad_targets_and_weights_name_the_cause,
    test_rows_of_zero_weight_leave_no_trace,
    test_uniform_weights_of_any_size_change_nothing,
)
from tests.estimators.test_warm_start import test_a_warm_start_continues_from_the_best_round
from tests.inputs.test_estimators import (
    booster,
    plain,
    rng,
    test_a_missing_value_never_seen_in_fit_follows_the_heavier_child,
    test_a_split_on_missingness_sends_every_present_value_one_way,
    test_an_unseen_category_is_missing,
    test_any_column_name_works_in_constraints_files_and_plots,
    test_any_layout_or_dtype_equals_a_clean_copy_and_is_left_alone,
    test_categories_are_matched_by_value_in_prediction_and_validation,
    test_changed_columns_are_named_in_prediction_and_validation,
    test_every_frame_gives_the_model_of_the_plain_one,
    test_every_sparse_form_gives_the_dense_model,
    test_in_fit_any_value_that_is_not_missing_is_a_category,
    test_strings_in_a_numeric_column_of_an_array_are_named,
    test_strings_in_any_script_mixed_with_none_and_nan,
    test_ten_thousand_distinct_strings,
    test_times_are_ordered_as_instants_and_nat_is_missing,
)
from tests.losses.test_fits import (
    make,
    test_a_monotone_constraint_holds_with_each_loss,
    test_a_warm_start_equals_one_fit,
    test_separable_classes_keep_finite_margins_without_regularisation,
    test_several_quantiles_never_cross_although_their_margins_do,
    test_twice_the_exposure_gives_twice_the_count,
    test_weighted_quantile_loss_never_rises_and_reaches_its_level,
)
from tests.methods.test_crashes import test_shap_values_sum_to_the_margin
from tests.methods.test_values import (
    memorise,
    test_a_heavy_value_takes_one_bin,
    test_a_table_without_a_split_gives_the_mean,
    test_distinct_values_are_separated,
    test_one_huge_target_leaves_the_other_rows_fitted,
    test_the_first_and_the_last_value_can_be_split_off,
    test_the_scale_of_a_column_changes_no_partition,
)
from tests.persistence.test_round_trips import (
    path,
    test_without_its_callable_a_model_predicts_but_does_not_refit,
    through_file,
)

NEEDS = {test_every_sparse_form_gives_the_dense_model: Capability.SPARSE}


def pytest_generate_tests(metafunc):
    # A test that takes `tree_method` has already run on `exact` in its own module.
    names = ["oblivious", "gpu_hist"] + ["exact"] * ("tree_method" not in metafunc.fixturenames)
    if need := NEEDS.get(metafunc.function):
        names = [name for name in names if need in load_tree_method(name).capabilities]
    metafunc.parametrize("default_method", names, indirect=True)


@pytest.fixture(autouse=True)
def default_method(request, monkeypatch):
    """Make tree_method="auto" mean the method under test."""
    if request.param == "gpu_hist":
        request.getfixturevalue("device_type")
    monkeypatch.setattr(methods, "load_tree_method", lambda _: load_tree_method(request.param))
    return request.param


@pytest.fixture
def tree_method(default_method):
    return default_method


@pytest.fixture
def memoriser(booster):
    """One tree whose leaves are the means of their rows. Oblivious trees need a limit on depth."""
    return booster(n_estimators=1, learning_rate=1, reg_lambda=0, min_child_weight=0, max_depth=10)


def test_a_pickled_fit_goes_on_as_one_under_row_and_column_sampling(booster, X, y):
    sampling = {"subsample": 0.7, "colsample_bytree": 0.75, "max_depth": 3}
    model = pickle.loads(pickle.dumps(booster(n_estimators=4, **sampling).fit(X, y)))
    booster(**sampling).fit(X[::2], -y[::2])
    model.set_params(n_estimators=8, warm_start=True).fit(X, y)
    assert model.model_ == booster(n_estimators=8, **sampling).fit(X, y).model_


def test_a_model_predicts_the_same_where_its_method_is_absent(
    default_method, X, y, path, monkeypatch
):
    method = load_tree_method(default_method)
    model = SKBoostRegressor(n_estimators=3, tree_method=method).fit(X, y)
    model.save_model(path)
    for module in [*sys.modules]:
        if module.startswith(("skboost_", "skboost.methods")):
            monkeypatch.setitem(sys.modules, module, None)
    loaded = load_model(path)
    assert type(loaded.tree_method) is not type(method)
    assert_array_equal(loaded.predict(X), model.predict(X))
