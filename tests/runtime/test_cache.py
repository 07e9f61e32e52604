import os
import subprocess
import sys

import pytest

IMPORTS = """
import collections, enum, numba.extending, numpy as np
from skboost.runtime.compiling.compile import kernel
"""
HELPER = """
@kernel
def factor(): return {}
"""
CALLER = """
from helper import factor
@kernel
def scale(x): return x * factor()
"""
SCRIPT = "from caller import scale; print(scale(10), len(scale.dispatcher.stats.cache_hits))"

# Every way in which a kernel can depend on another file, where {0} is what the edit changes.
MANY_HELPERS = """
NUMBER = lower_case = {0}
TABLE, PAIR = np.array([0] * 2000 + [{0}] + [0] * 2000), (0, {0})
class Size(enum.IntEnum): SOME = {0}
Pair = collections.namedtuple("Pair", "wanted other" if {0} == 2 else "other wanted")
@kernel
def factor(): return {0}
@kernel
def with_default(x={0}): return x
@numba.njit
def jitted(): return {0}
@numba.extending.register_jitable
def jitable(): return factor()
def overloaded(): pass
numba.extending.overload(overloaded)(lambda: lambda: NUMBER)
def enclose(value): return kernel(lambda: value)
enclosed = enclose({0})
exec("@kernel\\ndef without_text(): return {0}")
"""
USES = [
    "helper.factor()",
    "package.helper.factor()",
    "helper.NUMBER",
    "lower_case",
    "TABLE[2000]",
    "PAIR[1]",
    "helper.Size.SOME.value",
    "pair.wanted",
    "helper.with_default()",
    "helper.jitted()",
    "helper.jitable()",
    "helper.overloaded()",
    "helper.enclosed()",
    "helper.without_text()",
]
MANY_CALLERS = """
import helper, types
from helper import PAIR, TABLE, lower_case
package = types.ModuleType("package")
package.helper = helper
kernels = []
""" + "".join(f"@kernels.append\n@kernel\ndef use(pair): return {use}\n" for use in USES)


@pytest.fixture
def run(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def run(factor, first="pass", *, helper=HELPER, caller=CALLER, script=SCRIPT, **variables):
        (tmp_path / "caller.py").write_text(IMPORTS + caller)
        (tmp_path / "helper.py").write_text(IMPORTS + helper.format(factor))
        command = [sys.executable, "-B", "-c", f"{first}; {script}"]
        options = {"cwd": tmp_path, "env": environment | variables, "text": True}
        return subprocess.check_output(command, **options).split()

    return run


def test_a_kernel_is_cached_until_a_helper_in_another_file_changes(run):
    assert [run(2), run(2), run(3)] == [["20", "0"], ["20", "1"], ["30", "0"]]


def test_an_edit_takes_effect_however_a_kernel_reaches_it(run):
    script = """from caller import *
for each in kernels:
    print(each(helper.Pair(2, 3)), len(each.dispatcher.stats.cache_hits), sep=",")"""
    for factor, expected in [(2, "2,0"), (2, "2,1"), (3, "3,0")]:
        results = run(factor, helper=MANY_HELPERS, caller=MANY_CALLERS, script=script)
        assert dict(zip(USES, results, strict=True)) == dict.fromkeys(USES, expected)


def test_an_edit_that_no_kernel_reaches_compiles_nothing(run):
    assert [run(2), run(2, helper=f"def other(): pass\n{HELPER}")] == [["20", "0"], ["20", "1"]]


@pytest.mark.parametrize("helper", [HELPER, HELPER.replace("@kernel", "@numba.njit")])
def test_code_that_was_imported_before_an_upgrade_is_not_cached_as_the_new(run, helper):
    text = IMPORTS + helper.format(33)
    upgrade = f"import caller, pathlib; pathlib.Path('helper.py').write_text({text!r})"
    assert [run(2, upgrade, helper=helper), run(33, helper=helper)] == [["20", "0"], ["330", "0"]]


def test_a_constant_that_changes_after_a_helper_is_compiled_spoils_no_later_run(run):
    helper = "NUMBER = {}\n@kernel\ndef factor(): return NUMBER"
    change = "import caller, helper; caller.scale(1.0); helper.NUMBER = 3"
    assert [run(2, change, helper=helper), run(3, helper=helper)] == [["20", "0"], ["30", "0"]]


@pytest.mark.parametrize("damage", [lambda data: data[:40], lambda data: data[:40] + data[41:]])
def test_damaged_files_are_replaced(run, tmp_path, damage):
    run(2)
    (path,) = tmp_path.glob("cache/*/*")
    path.write_bytes(damage(path.read_bytes()))
    assert [run(2), run(2)] == [["20", "0"], ["20", "1"]]


def test_cached_code_can_raise_print_and_return_objects(run):
    caller = """
Point = collections.namedtuple("Point", "x y")
@kernel
def describe(n):
    print(len(range(0, 6, n)))
    return Point(n, n / 1)
@kernel
def first(records): return records[0]
"""
    script = """from caller import *
print(describe(3).y, first(np.ones(1, [("x", "i8")]))["x"])
try: describe(0)
except ValueError as error:
    print('zero' in str(error), len(describe.dispatcher.stats.cache_hits))"""
    for n_hits in "01":
        assert run(0, caller=caller, script=script) == ["2", "3.0", "1", "True", n_hits]


def test_kernels_compile_where_standard_error_is_not_a_file(run):
    log = "type('Log', (), {'write': len, 'flush': print})"
    assert run(2, f"import sys; sys.stderr = {log}") == ["20", "0"]


def test_other_compile_flags_get_other_code(run):
    other = (
        "from skboost.runtime.compiling import compile; compile._OPTIONS['error_model'] = 'python'"
    )
    assert [run(2), run(2, other), run(2, NUMBA_OPT="1")] == [["20", "0"]] * 3


def test_kernels_compile_although_numba_is_switched_off(run):
    helper = "@kernel\ndef factor(): return min(int(np.float64({}).view(np.int64) > 0), 5)"
    assert run(2, helper=helper, NUMBA_DISABLE_JIT="1") == ["10", "0"]
