"""The methods that save, load and pickle an estimator."""

import os
from typing import Any, ClassVar, Self

from sklearn.utils.validation import check_is_fitted

from skboost.interop.xgboost.sources import import_model, read_file
from skboost.model.json_file import PathLike
from skboost.parameters.checks import check_parameters
from skboost.parameters.declaration import Parameters
from skboost.storage.model_file import is_model_file, read_model, write_model
from skboost.storage.pickles import pack_attributes, unpack_attributes
from skboost.storage.state import FitState


class PersistenceMixin(Parameters):
    """Saves, loads and pickles an estimator."""

    _kind: ClassVar[str]
    """What a model file calls the built-in class that sets this."""
    _state: FitState

    def save_model(self, path: PathLike) -> None:
        """Write the fitted model to a JSON file, which `skboost.load_model` reads back exactly.

        The file holds no code: of a callable parameter it keeps only the name. If writing fails,
        an earlier file at the same path is left as it was.

        Parameters
        ----------
        path : str or path-like
            The file. If its name ends in ".gz", it is compressed.
        """
        check_is_fitted(self)
        check_parameters(self)
        names = self._built_in_class()().get_params(deep=False)
        write_model(path, self._kind, {name: getattr(self, name) for name in names}, self._state)

    def load_model(self, path: PathLike) -> Self:
        """Take the parameters and the fit of a model file, as XGBoost's method of this name does.

        Parameters
        ----------
        path : str or path-like
            A file that `save_model` wrote for the same kind of estimator.

        Returns
        -------
        self
        """
        loaded, state = read_model(path, {self._kind: self._built_in_class()})
        self.__dict__.update(vars(loaded), _state=state)
        return self

    def _read_earlier(self, source: Any) -> FitState:
        """Return the fit in a file of either library, or in one of XGBoost's objects."""
        if isinstance(source, str | os.PathLike) and is_model_file(read_file(source)):
            return read_model(source, {self._kind: self._built_in_class()})[1]
        return import_model(source, self.missing).state

    @classmethod
    def _built_in_class(cls) -> type[Parameters]:
        return next(base for base in cls.__mro__ if "_kind" in vars(base))

    def __getstate__(self) -> dict[str, Any]:
        return pack_attributes(super().__getstate__())

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        super().__setstate__(unpack_attributes(attributes))

    def __copy__(self) -> Self:
        # The default goes through __getstate__, which would serialise all the trees.
        copy = type(self).__new__(type(self))
        copy.__dict__.update(vars(self))
        return copy
