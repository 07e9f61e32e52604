"""Running checks, on a plugin of any kind."""

import traceback
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, TypeVar
from unittest import SkipTest

from skboost.testing.failure import ConformanceError

Check = TypeVar("Check")


@dataclass(frozen=True)
class CheckResult:
    """The outcome of one check.

    Attributes
    ----------
    name : str
        The check's name, as the argument `checks` takes it.
    status : {"passed", "skipped", "failed"}
        A check is skipped if it is about something optional that the plugin lacks.
    error : ConformanceError or None
        The rule that broke, and on what input.
    """

    name: str
    status: Literal["passed", "skipped", "failed"]
    error: ConformanceError | None = None


def name_checks(checks: Iterable[Callable[..., None]]) -> dict[str, Callable[..., None]]:
    """Key each check by the name that users know it by."""
    return {check.__name__.removeprefix("check_"): check for check in checks}


def pick_checks(checks: dict[str, Check], names: Iterable[str] | None) -> dict[str, Check]:
    """Return the checks that are asked for, or all."""
    if names is None:
        return checks
    names = [names] if isinstance(names, str) else list(names)
    if unknown := [name for name in names if name not in checks]:
        raise ValueError(f"There is no check {unknown[0]!r}. Choose from: {', '.join(checks)}.")
    return {name: checks[name] for name in names}


def run_checks(
    checks: Mapping[str, Callable[[], None]], subject: str, raise_on_failure: bool
) -> list[CheckResult]:
    """Run checks in order, to the first failure or to the end."""
    results = []
    for name, check in checks.items():
        results.append(run_check(name, check, subject))
        if raise_on_failure and (error := results[-1].error):
            error.add_note(f"  Check: {name}")
            raise error
    return results


def run_check(name: str, check: Callable[[], None], subject: str) -> CheckResult:
    """Run one check, and let no failure of it escape. `subject` is, say, "A tree method"."""
    try:
        check()
    except SkipTest:
        return CheckResult(name, "skipped")
    except ConformanceError as error:
        return CheckResult(name, "failed", error)
    except Exception as error:
        finding = traceback.format_exception_only(error)[0].strip()
        failure = ConformanceError(f"{subject} must not raise.", finding, f"the check {name}")
        failure.__cause__ = error
        return CheckResult(name, "failed", failure)
    return CheckResult(name, "passed")
