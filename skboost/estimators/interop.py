"""The methods that hand a fitted estimator to other libraries."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from skboost.estimators.attributes import FittedAttributes
from skboost.interop.shap import to_explanation, to_tree_model
from skboost.interop.xgboost.writing import to_booster
from skboost.runtime.packages.optional import import_optional


class InteropMixin(FittedAttributes):
    """Exports a fitted estimator."""

    _kind: ClassVar[str]
    _encode_rows: Callable[..., tuple[Any, dict[str, Any]]]

    def to_xgboost(self, *, sparse: bool = False, allow_rounding: bool = False) -> Any:
        """Convert the fitted model to an XGBoost Booster, which computes in float32.

        A classifier's Booster predicts the probabilities, or positions, of `classes_`.

        Parameters
        ----------
        sparse : bool, default=False
            Make a Booster for sparse matrices. XGBoost reads an absent entry as missing, so this
            Booster sends missing values, NaN included, where the model sends zeros.
        allow_rounding : bool, default=False
            Export even if float32 merges close values of a column, such as 20240103 and 20240104.

        Returns
        -------
        xgboost.Booster

        Raises
        ------
        ValueError
            It names the column or parameter that XGBoost cannot represent.
        """
        return to_booster(
            self._fitted_state(), vars(self), sparse=sparse, allow_rounding=allow_rounding
        )

    def to_onnx(self, *, dtype: DTypeLike | None = None) -> Any:
        """Convert the fitted model to ONNX.

        The input is one matrix, "X", or a column for each feature if some hold strings. A model
        fitted with a `base_margin` has an input for that too. The outputs are "label" and
        "probabilities" for a classifier, and otherwise "prediction".

        Parameters
        ----------
        dtype : {numpy.float32, numpy.float64}, optional
            The type of the numbers in and out. Only float64 keeps every threshold exactly. By
            default float32, unless that would merge close values of a column, as it does times,
            or the model has derived columns.

        Returns
        -------
        onnx.ModelProto

        Raises
        ------
        ValueError
            It names the column or labels that ONNX cannot represent.
        """
        import_optional("onnx", "to_onnx")
        from skboost.interop.onnx.export import to_model_proto

        dtype = None if dtype is None else np.dtype(dtype)
        return to_model_proto(self._fitted_state(), dtype, self._kind)

    def to_shap(self, *, allow_rounding: bool = False) -> dict[str, Any]:
        """Convert a model of numeric columns to one that `shap.TreeExplainer` accepts.

        Parameters
        ----------
        allow_rounding : bool, default=False
            Export even if float32 merges close values of a column. shap rounds the trees to float32
            only if it is given a background.

        Returns
        -------
        dict
            The trees, in float64. Their margins leave out any `base_margin`.

        Raises
        ------
        ValueError
            It names the column or the kind of leaf that shap's trees cannot represent.
        """
        return to_tree_model(self._fitted_state(), allow_rounding=allow_rounding)

    def shap_explanation(
        self,
        X: Any,
        *,
        base_margin: ArrayLike | None = None,
        iteration_range: tuple[int, int] | None = None,
    ) -> Any:
        """Return `shap_values` in the form that the plots of the shap package take.

        The parameters are those of `predict`.

        Returns
        -------
        shap.Explanation of shape (n_rows, n_features) or (n_rows, n_features, n_outputs)
        """
        state = self._fitted_state()
        X, options = self._encode_rows(state, X, base_margin)
        values = state.forest.shap_values(X, iteration_range=iteration_range, **options)
        return to_explanation(state, X, values)
