"""What the distributions say about themselves."""

import sysconfig
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.tags import mac_platforms
from packaging.version import Version

import skboost
from build_support.build_backend import _name_platform

ROOT = Path(__file__).parents[1]


def read_project(folder):
    return tomllib.loads((ROOT / folder / "pyproject.toml").read_text("utf-8"))["project"]


@pytest.mark.parametrize(
    "folder", [".", *sorted(ROOT.glob("plugins/*/"))], ids=lambda f: Path(f).name
)
def test_all_distributions_have_one_version(folder):
    assert read_project(folder)["version"] == skboost.__version__


@pytest.mark.parametrize("plugin", ["dask", "gpu", "oblivious"])
def test_plugins_that_use_the_kernel_toolkit_pin_the_minor_version(plugin):
    requirements = map(Requirement, read_project(f"plugins/{plugin}")["dependencies"])
    (allowed,) = [each.specifier for each in requirements if each.name == "scikit-boost"]
    version = Version(skboost.__version__)
    assert version in allowed
    assert f"{version.major}.{version.minor}.99" in allowed
    assert f"{version.major}.{version.minor + 1}.0" not in allowed


@pytest.mark.parametrize(
    ("platform", "levels", "tag"),
    [
        ("macosx-10.13-x86_64", "all", "macosx_10_13_x86_64"),
        ("macosx-11.1-arm64", "own", "macosx_11_0_arm64"),
        ("macosx-14.6.1-x86_64", "all", "macosx_14_0_x86_64"),
        ("macosx-15-arm64", "own", "macosx_15_0_arm64"),
        ("macosx-26.0-universal2", "all", "macosx_26_0_universal2"),
        ("linux-x86_64", "own", "linux_x86_64"),
        ("linux-aarch64", "all", "manylinux_2_17_aarch64"),
        ("win-amd64", "all", "win_amd64"),
    ],
)
def test_wheels_get_a_tag_that_pip_accepts(monkeypatch, platform, levels, tag):
    monkeypatch.setattr(sysconfig, "get_platform", lambda: platform)
    assert _name_platform(levels) == tag
    if tag.startswith("macosx"):
        assert tag in mac_platforms((26, 1), "x86_64" if "x86" in tag else "arm64")
