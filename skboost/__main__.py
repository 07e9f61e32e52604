"""The command line: ``python -m skboost``."""

import argparse
import json
import shlex
import sys
import textwrap
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import skboost
from skboost.backend import (
    Capability,
    TreeMethodError,
    describe_tree_methods,
    load_tree_method,
)
from skboost.losses.objective import OBJECTIVE_REGISTRY
from skboost.metrics.eval_metric import METRIC_REGISTRY
from skboost.parameters.methods import require_available

# Each kind of plugin, and the command that checks one.
_CHECK_COMMANDS = {
    "tree-method": "check-backend",
    "objective": "check-objective",
    "metric": "check-metric",
}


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

    backends = commands.add_parser(
        "backends", help="list the installed tree methods, objectives and metrics"
    )
    backends.add_argument("--kind", choices=_CHECK_COMMANDS, help="default: all")
    backends.add_argument("--json", action="store_true", help="print JSON, for programs")
    backends.set_defaults(run=_backends)

    for kind, command in _CHECK_COMMANDS.items():
        noun = kind.replace("-", " ")
        check = commands.add_parser(command, help=f"run the conformance kit on one {noun}")
        check.add_argument("name", metavar="NAME", help=f"an installed {noun}")
        check.add_argument("checks", nargs="*", metavar="CHECK", help="default: all")
        if kind == "metric":
            check.add_argument("--objective", help="whose predictions it is to score")
        check.set_defaults(run=_check, kind=kind)

    new = commands.add_parser("new-plugin", help="write a project with a new plugin")
    new.add_argument("name", metavar="NAME", help="what users will pass to the estimator")
    new.add_argument(
        "--kind", choices=_CHECK_COMMANDS, default="tree-method", help="default: tree-method"
    )
    new.add_argument("--folder", type=Path, help="a folder to create; default: skboost-NAME")
    new.set_defaults(run=_new_plugin)

    warmup = commands.add_parser("warmup", help="compile the kernels now, not in the first fit")
    warmup.add_argument(
        "methods", nargs="*", default=["hist"], metavar="METHOD", help="default: hist"
    )
    warmup.set_defaults(run=_warmup)
    return parser


def _backends(options: argparse.Namespace) -> int:
    # Programs that read the JSON without --kind take each entry for a tree method.
    default = ["tree-method"] if options.json else _CHECK_COMMANDS
    listings = {
        kind: list(_describe(kind)) for kind in ([options.kind] if options.kind else default)
    }
    plugins = [plugin for listing in listings.values() for plugin in listing]
    if options.json:
        print(json.dumps(plugins, indent=2))
        return 0
    sections = [
        "\n".join(
            _capability_table(listing) if kind == "tree-method" else _list_names(kind, listing)
        )
        for kind, listing in listings.items()
    ]
    sections += [
        "{name} ({provider}) cannot run. {why_unavailable}".format(**plugin)
        for plugin in plugins
        if not plugin["available"]
    ]
    print(*sections, sep="\n\n")
    return 0


def _describe(kind: str) -> Iterator[dict[str, Any]]:
    if kind == "tree-method":
        for method in describe_tree_methods():
            capabilities = sorted(capability.value for capability in method.capabilities)
            yield _identify(method, method.why_unavailable) | {"capabilities": capabilities}
        return
    for entry, plugin in (
        OBJECTIVE_REGISTRY if kind == "objective" else METRIC_REGISTRY
    ).load_all():
        if isinstance(plugin, str):
            yield _identify(entry, plugin)
            continue
        traits = ["task", "link"] if kind == "objective" else ["greater_is_better"]
        stated = {trait: getattr(plugin, trait, None) for trait in traits}
        yield _identify(entry, None) | stated | {"options": list(plugin.get_params(deep=False))}


def _identify(entry: Any, why_unavailable: str | None) -> dict[str, Any]:
    return {
        "name": entry.name,
        "provider": entry.provider,
        "version": entry.version,
        "available": why_unavailable is None,
        "why_unavailable": why_unavailable,
    }


def _capability_table(methods: list[dict[str, Any]]) -> Iterator[str]:
    """Give each method a column: there are more capabilities than fit across a terminal."""
    columns = [["", "provider", "version", "available", *(each.value for each in Capability)]]
    for method in methods:
        available = "yes" if method["available"] else "no"
        declared = ["yes" if each.value in method["capabilities"] else "-" for each in Capability]
        columns.append(
            [method["name"], method["provider"], method["version"], available, *declared]
        )
    widths = [max(map(len, column)) for column in columns]
    for row in zip(*columns, strict=True):
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def _list_names(kind: str, plugins: list[dict[str, Any]]) -> Iterator[str]:
    names: dict[str, list[str]] = {}
    for plugin in plugins:
        if plugin["available"]:
            names.setdefault("{provider} {version}".format(**plugin), []).append(plugin["name"])
    for provider, listed in names.items():
        yield f"{kind.capitalize()}s of {provider}:"
        yield textwrap.indent(textwrap.fill(", ".join(listed), 98, break_on_hyphens=False), "  ")


def _check(options: argparse.Namespace) -> int:
    from skboost.testing.report import report_checks

    try:
        checks, subject = _select_checks(options)
    except ValueError as error:
        return _fail(error)
    return 0 if report_checks(checks, subject) else 1


def _select_checks(options: argparse.Namespace) -> tuple[Mapping[str, Callable[[], None]], str]:
    from skboost.testing.objective_suite import select_metric_checks, select_objective_checks
    from skboost.testing.suite import select_checks

    names = options.checks or None
    if options.kind == "objective":
        return select_objective_checks(options.name, None, names), "An objective"
    if options.kind == "metric":
        return select_metric_checks(options.name, options.objective, None, names), "A metric"
    method = load_tree_method(options.name)
    require_available(method)
    checks = select_checks(method, names)
    return {name: partial(check, method) for name, check in checks.items()}, "A tree method"


def _new_plugin(options: argparse.Namespace) -> int:
    from skboost.testing.scaffold import distribution_of, write_plugin

    folder = options.folder or Path(distribution_of(options.name))
    try:
        write_plugin(options.name, folder, options.kind)
    except (ValueError, OSError) as error:
        return _fail(error)
    # Without a separator in it, pip would take the folder for a name to download.
    path = folder if folder.is_absolute() else f"./{folder}"
    print(f"Wrote {folder}. Next:\n\n  pip install -e {shlex.quote(f'{path}[test]')}")
    print(f"  python -m skboost {_CHECK_COMMANDS[options.kind]} {options.name}")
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
