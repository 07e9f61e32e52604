"""Make the API reference show what `help` shows.

The estimators' docstrings get their shared sections on import, so the source alone lacks them.
"""

import griffe


class RuntimeDocstrings(griffe.Extension):
    def on_class_instance(self, *, cls, **_):
        if cls.docstring and "{parameters}" in cls.docstring.value:
            cls.docstring.value = griffe.Docstring(griffe.dynamic_import(cls.path).__doc__).value

    def on_alias(self, *, alias, **_):
        # Only `__all__` then makes it public, so `skboost.backend` does not list the toolkit too.
        if alias.wildcard_imported:
            alias.parent.imports[alias.name] = alias.target_path
