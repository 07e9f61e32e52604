"""Running pip and Python on folders of their own, so that the environment stays as it is."""

import os
import subprocess
import sys


def run_python(*arguments, site=None, cwd=None):
    """Run Python with one more folder of installed packages, and return what it printed."""
    paths = [str(path) for path in (site, os.environ.get("PYTHONPATH")) if path]
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
        cwd=cwd,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(projects, site):
    """Build each project's wheel and install it into `site`, without the network."""
    options = ["--no-deps", "--no-build-isolation", "--no-index", "--no-compile"]
    run_python("-m", "pip", "install", "--quiet", *options, "--target", site, *projects)
    return site
