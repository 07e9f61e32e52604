"""What the commands that check a plugin print."""

import collections
import time
import traceback
from collections.abc import Callable, Mapping

from skboost.testing.failure import ConformanceError
from skboost.testing.running import CheckResult, run_check

_TRACEBACK_FRAMES = 3


def report_checks(checks: Mapping[str, Callable[[], None]], subject: str) -> bool:
    """Run checks, print a row for each and then the failures, and say whether none failed."""
    results, width = [], max(map(len, checks))
    for name, check in checks.items():
        # The name comes first, so that a crash or a hang shows where it happened.
        print(f"{name:{width}}  ", end="", flush=True)
        start = time.perf_counter()
        results.append(run_check(name, check, subject))
        status = results[-1].status.upper() if results[-1].error else results[-1].status
        print(f"{status:7} {time.perf_counter() - start:6.2f} s", flush=True)
    _print_failures(results)
    counts = collections.Counter(result.status for result in results)
    print(f"\n{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return counts["failed"] == 0


def _print_failures(results: list[CheckResult]) -> None:
    """One fault tends to fail many checks, so show each broken rule once."""
    by_rule: dict[str, tuple[ConformanceError, list[str]]] = {}
    for result in results:
        if result.error is not None:
            by_rule.setdefault(result.error.rule, (result.error, []))[1].append(result.name)
    for error, (first, *others) in by_rule.values():
        print(f"\n{error}\n  Check: {first}" + (f", and {len(others)} more" if others else ""))
        if error.__cause__ is not None:
            frames = traceback.format_tb(error.__cause__.__traceback__, -_TRACEBACK_FRAMES)
            print("".join(frames), end="")
