"""The benchmarks of check_on_gpu.sh still run, so that no time on a GPU is lost to finding out."""

import importlib
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("timings", ["--repeats", "1", "--peers", "XGBoost"], "| XGBoost on cpu |"),
        ("profile", [], "| build_histograms_u8 | 6 |"),
        ("scaling", ["--repeats", "1", "--threads", "1", "2"], "\n| 2 | "),
    ],
    ids=["timings", "profile", "scaling"],
)
def test_a_benchmark_runs_on_the_emulator(name, options, expected, emulator, monkeypatch, capsys):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "benchmarks")
    monkeypatch.setattr(sys, "argv", [name, "--rehearse", "--workloads", "million", *options])
    importlib.import_module(f"plugins.gpu.benchmarks.{name}").main()
    assert expected in capsys.readouterr().out
