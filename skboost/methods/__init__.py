"""The built-in tree methods. The core finds them through entry points, like any plugin."""

from skboost.methods.exact import Exact
from skboost.methods.hist import Hist

__all__ = ["Exact", "Hist"]
