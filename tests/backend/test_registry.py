import json
import sys

import pytest

from skboost import SKBoostRegressor
from skboost.__main__ import main
from skboost.backend import TreeMethodError, available_tree_methods, load_tree_method

WORKING = """
from skboost.backend import Capability, TreeMethod

class Method(TreeMethod):
    contract_version = 1
    capabilities = frozenset({Capability.SPARSE})

    def prepare(self, data, params):
        raise NotImplementedError("reached the plugin")
"""
UNPLUGGED = WORKING + "\n    def why_unavailable(self):\n        return 'Plug it in.'\n"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Install a distribution of one module, which publishes `Method` under a name."""

    def install(distribution, name, source=WORKING):
        (tmp_path / f"{distribution}.py").write_text(source)
        info = tmp_path / f"{distribution}-2.5.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {distribution}\nVersion: 2.5\n")
        points = f"[skboost.tree_methods]\n{name} = {distribution}:Method\n"
        (info / "entry_points.txt").write_text(points)
        monkeypatch.syspath_prepend(tmp_path)

    yield install
    for path in tmp_path.glob("*.py"):
        sys.modules.pop(path.stem, None)


def test_an_installed_plugin_is_found_by_name_and_no_other_is_imported(install):
    install("acme", "fast")
    install("bystander", "slow")
    with pytest.raises(NotImplementedError, match="reached the plugin"):
        SKBoostRegressor(tree_method="fast").fit([[0], [1]], [0, 1])
    assert "bystander" not in sys.modules


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import no_such_driver", "no_such_driver"),
        ("raise SystemExit(1)", "SystemExit"),
        ("Method = 3", "not a subclass"),
        (WORKING.replace("version = 1", "version = 2"), "contract version 2"),
        (WORKING.replace("contract_version = 1", ""), "no contract version"),
        (WORKING.replace("Capability.SPARSE", "'sparse'"), "capabilities"),
        (WORKING.replace("def prepare", "def other"), "abstract"),
    ],
)
def test_a_broken_plugin_hurts_only_those_who_ask_for_it(install, source, cause):
    install("acme", "fast", source)
    with pytest.raises(TreeMethodError, match=f"acme.*{cause}"):
        load_tree_method("fast")
    assert {"hist", "exact", "fast"}.intersection(available_tree_methods()) == {"hist", "exact"}


def test_a_name_that_two_plugins_claim_names_both(install):
    install("acme", "fast")
    install("zenith", "fast")
    with pytest.raises(TreeMethodError, match="acme and zenith"):
        load_tree_method("fast")


def test_a_plugin_cannot_take_a_built_in_name(install, capsys):
    install("acme", "hist")
    assert type(load_tree_method("hist")).__name__ == "Hist"
    main(["backends"])
    assert "hist (acme) cannot run. Never loaded: its name clashes" in capsys.readouterr().out
    assert "acme" not in sys.modules


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(TreeMethodError, match=r"'exact'.*'hist'.*XGBoost's 'approx'"):
        load_tree_method("approx")


def test_backends_tabulates_capabilities_and_explains_what_cannot_run(install, capsys):
    install("acme", "fast", UNPLUGGED)
    assert main(["backends"]) == 0
    table, _, notes = capsys.readouterr().out.partition("\n\n")
    names, *rows = (line.split() for line in table.splitlines())
    column = {label: cells[names.index("fast")] for label, *cells in rows}
    expected = {"provider": "acme", "version": "2.5", "available": "no", "sparse": "yes"}
    assert {label: cell for label, cell in column.items() if cell != "-"} == expected
    assert "fast (acme) cannot run. Plug it in." in notes


def test_backends_prints_json(install, capsys):
    install("acme", "fast", UNPLUGGED)
    main(["backends", "--json"])
    methods = {method["name"]: method for method in json.loads(capsys.readouterr().out)}
    assert methods["hist"]["available"]
    assert methods["fast"] == {
        "name": "fast",
        "provider": "acme",
        "version": "2.5",
        "available": False,
        "why_unavailable": "Plug it in.",
        "capabilities": ["sparse"],
    }


def test_warmup_runs_a_method_or_says_why_not(capsys):
    assert main(["warmup"]) == 0
    assert capsys.readouterr().out.startswith("hist: ready")
    assert main(["warmup", "nonsense"]) == 1
    assert "'nonsense' is not installed" in capsys.readouterr().err
