"""The command line: ``python -m skboost``."""

import argparse
import json
import shlex
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import skboost
from skboost.backend import (
    Capability,
    TreeMethodError,
    TreeMethodInfo,
    describe_tree_methods,
    load_tree_method,
)
from skboost.parameters.methods import require_available


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    options = _make_parser().parse_args(arguments)
    try:
        return options.run(options)
    except TreeMethodError as error:
        return _fail(error)


def _fail(error: Exception) -> int:
    print(f"error: {error}", file=sys.stderr)
    return 1


def _make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m skboost", description=skboost.__doc__)
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")

    backends = commands.add_parser("backends", help="list the installed tree methods")
    backends.add_argument("--json", action="store_true", help="print JSON, for programs")
    backends.set_defaults(run=_backends)

    check = commands.add_parser("check-backend", help="run the conformance kit on a tree method")
    check.add_argument("name", metavar="NAME", help="an installed tree method")
    check.add_argument("checks", nargs="*", metavar="CHECK", help="default: all")
    check.set_defaults(run=_check_backend)

    new = commands.add_parser("new-plugin", help="write a project with a new tree method")
    new.add_argument("name", metavar="NAME", help="what users will pass as tree_method")
    new.add_argument("--folder", type=Path, help="a folder to create; default: skboost-NAME")
    new.set_defaults(run=_new_plugin)

    warmup = commands.add_parser("warmup", help="compile the kernels now, not in the first fit")
    warmup.add_argument(
        "methods", nargs="*", default=["hist"], metavar="METHOD", help="default: hist"
    )
    warmup.set_defaults(run=_warmup)
    return parser


def _backends(options: argparse.Namespace) -> int:
    methods = describe_tree_methods()
    if options.json:
        print(json.dumps([_as_json(method) for method in methods], indent=2))
        return 0
    print(*_capability_table(methods), sep="\n")
    for method in methods:
        if method.why_unavailable is not None:
            print(f"\n{method.name} ({method.provider}) cannot run. {method.why_unavailable}")
    return 0


def _as_json(method: TreeMethodInfo) -> dict[str, Any]:
    return {
        "name": method.name,
        "provider": method.provider,
        "version": method.version,
        "available": method.why_unavailable is None,
        "why_unavailable": method.why_unavailable,
        "capabilities": sorted(capability.value for capability in method.capabilities),
    }


def _capability_table(methods: list[TreeMethodInfo]) -> Iterator[str]:
    """Give each method a column: there are more capabilities than fit across a terminal."""
    columns = [["", "provider", "version", "available", *(each.value for each in Capability)]]
    for method in methods:
        available = "yes" if method.why_unavailable is None else "no"
        declared = ["yes" if each in method.capabilities else "-" for each in Capability]
        columns.append([method.name, method.provider, method.version, available, *declared])
    widths = [max(map(len, column)) for column in columns]
    for row in zip(*columns, strict=True):
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def _check_backend(options: argparse.Namespace) -> int:
    from skboost.testing.report import report_checks
    from skboost.testing.suite import select_checks

    method = load_tree_method(options.name)
    require_available(method)
    try:
        checks = select_checks(method, options.checks or None)
    except ValueError as error:
        return _fail(error)
    return 0 if report_checks(method, checks) else 1


def _new_plugin(options: argparse.Namespace) -> int:
    from skboost.testing.scaffold import distribution_of, write_plugin

    folder = options.folder or Path(distribution_of(options.name))
    try:
        write_plugin(options.name, folder)
    except (ValueError, OSError) as error:
        return _fail(error)
    # Without a separator in it, pip would take the folder for a name to download.
    path = folder if folder.is_absolute() else f"./{folder}"
    print(f"Wrote {folder}. Next:\n\n  pip install -e {shlex.quote(f'{path}[test]')}")
    print(f"  python -m skboost check-backend {options.name}")
    return 0


def _warmup(options: argparse.Namespace) -> int:
    for name in options.methods:
        start = time.perf_counter()
        _exercise(name)
        print(f"{name}: ready after {time.perf_counter() - start:.1f} s")
    return 0


def _exercise(name: str) -> None:
    """Run the common kinds of fit and prediction, which leaves their kernels in the cache."""
    method = load_tree_method(name)
    table = np.random.default_rng(0).normal(size=(1000, 4))
    target = table.sum(axis=1)
    table[:, 0] = np.round(table[:, 0])
    categorical = [0] if Capability.CATEGORICAL in method.capabilities else None
    tasks = [
        (skboost.SKBoostRegressor, target, None),
        (skboost.SKBoostClassifier, target > 0, categorical),
        (skboost.SKBoostClassifier, np.digitize(target, [-1, 1]), None),
    ]
    for X in (table, table.astype(np.float32)):
        for estimator_class, y, listed in tasks:
            model = estimator_class(
                n_estimators=50,
                subsample=0.9,
                colsample_bytree=0.9,
                categorical_features=listed,
                early_stopping_rounds=50,
                tree_method=method,
                verbosity=0,
            ).fit(X, y)
            # Single rows and large batches take different kernels.
            model.predict(X[:1])
            model.predict(np.tile(X, (50, 1)))
            model.shap_values(X[:1])


if __name__ == "__main__":
    sys.exit(main())
