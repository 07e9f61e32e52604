"""Setuptools' build backend, with precompiled kernels added to each wheel.

The setting ``levels`` says for which CPUs: ``own`` (the default), ``all`` or ``none``.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from setuptools import build_meta
from setuptools.build_meta import *  # noqa: F403

Settings = dict[str, Any] | None


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    """Ask for skboost's own dependencies, since the build runs it."""
    if _choose_levels(config_settings) == "none":
        return []
    return tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]["dependencies"]


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    """Build a wheel of the source alone, and let that very source compile its kernels."""
    levels = _choose_levels(config_settings)
    if levels == "none":
        return build_meta.build_wheel(wheel_directory, config_settings, metadata_directory)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        wheel = work / build_meta.build_wheel(name, config_settings, metadata_directory)
        _run_wheel_tool("unpack", wheel, "--dest", work / "unpacked")
        (contents,) = (work / "unpacked").iterdir()
        _precompile(contents, levels)
        _run_wheel_tool("pack", contents, "--dest-dir", work)
        tagged = _run_wheel_tool("tags", wheel, "--platform-tag", _name_platform(levels))
        shutil.move(work / tagged, Path(wheel_directory, tagged))
    return tagged


def _choose_levels(config_settings: Settings) -> str:
    levels = (config_settings or {}).get("levels", "own")
    if levels not in ("own", "all", "none"):
        raise ValueError(f"The setting levels must be own, all or none; got {levels!r}.")
    return levels


def _precompile(contents: Path, levels: str) -> None:
    # In front of an installed skboost, and of the path by which pip supplies the dependencies.
    path = os.pathsep.join(filter(None, [str(contents), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-m", "skboost.precompile", levels]
    environment = os.environ | {"PYTHONPATH": path}
    # A release must be whole. An install is of use without kernels, which then compile on use.
    if subprocess.run(command, cwd=contents, env=environment, check=levels == "all").returncode:
        print("warning: some kernels were not precompiled, and compile on use.", file=sys.stderr)
    for folder in list(contents.rglob("__pycache__")):
        shutil.rmtree(folder)


def _name_platform(levels: str) -> str:
    platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
    # From macOS 11 on, pip accepts only tags whose minor version is 0.
    platform = re.sub(r"^macosx_(?!10_)(\d+)(_\d+)*_", r"macosx_\1_0_", platform)
    # Package indexes take only this form for Linux. The kernels need no particular C library.
    return platform.replace("linux_", "manylinux_2_17_") if levels == "all" else platform


def _run_wheel_tool(*arguments: str | Path) -> str:
    return subprocess.check_output([sys.executable, "-m", "wheel", *arguments], text=True).strip()
