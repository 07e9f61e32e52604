"""From the `tree_method` and `device` parameters to a tree method that can run."""

import re

from skboost.backend import Capability, TreeMethod, TreeMethodError, load_tree_method
from skboost.backend.registry import check_contract
from skboost.runtime.packages.published import PluginReference

_DEVICE = re.compile(r"cpu|(?!cpu:)([a-z][a-z0-9_]*)(:\d+)?")


def normalize_device(device: object) -> str:
    """Return a kind of device, perhaps with a number. XGBoost's "gpu" is a word for "cuda"."""
    if isinstance(device, str) and (match := _DEVICE.fullmatch(device)):
        return "cuda" + (match[2] or "") if match[1] == "gpu" else device
    raise ValueError(f"device={device!r} is not valid. Set device to 'cpu', 'cuda' or 'cuda:N'.")


def choose_tree_method(tree_method: object, device: object) -> TreeMethod:
    """Turn a name into an instance. On a GPU, "auto" and "hist" mean ``gpu_hist``."""
    if isinstance(tree_method, TreeMethod):
        return tree_method
    if isinstance(tree_method, PluginReference):  # What a loaded model has for an instance.
        return load_tree_method(tree_method.name).set_params(**tree_method.options)
    if not isinstance(tree_method, str):
        raise ValueError(
            f"tree_method={tree_method!r} is not valid. Set tree_method to a name such as 'hist', "
            "or to an instance of a TreeMethod such as Hist()."
        )
    if tree_method in ("auto", "hist"):
        is_cuda = normalize_device(device).partition(":")[0] == "cuda"
        return load_tree_method("gpu_hist" if is_cuda else "hist")
    return load_tree_method(tree_method)


def declared_capabilities(tree_method: object, device: object) -> frozenset[Capability]:
    """Return what a method supports, for the estimator's tags, which must never raise."""
    try:
        return frozenset(choose_tree_method(tree_method, device).capabilities)
    except (ValueError, TypeError):
        # `fit` will report the error. A fitted model can predict any input.
        return frozenset(Capability)


def require_available(method: TreeMethod) -> None:
    """Raise unless a method keeps this contract and can run here."""
    label = f"The tree method {type(method).__name__}"
    check_contract(type(method), label)
    if (reason := method.why_unavailable()) is not None:
        raise TreeMethodError(f"{label} cannot run here. {reason}")
