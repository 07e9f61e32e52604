"""Remake what the README and the worked examples print and plot: `python docs/remake_examples.py`.

A block of text that follows a block of Python is that block's output.
"""

import contextlib
import io
import re
import shutil
import tempfile
from pathlib import Path

DOCS = Path(__file__).resolve().parent
PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("example-*.md"))]
BLOCK = re.compile(r"```python\n(.*?)```\n(\n```text\n.*?```\n)?", re.DOTALL)


def rewrite(page):
    namespace = {}

    def run(block):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(block[1], namespace)
        output = f"\n```text\n{printed.getvalue()}```\n" if block[2] else ""
        return f"```python\n{block[1]}```\n{output}"

    return BLOCK.sub(run, page)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for path in PAGES:
            path.write_text(rewrite(path.read_text("utf-8")), "utf-8")
        for plot in Path().glob("*.png"):
            shutil.copy(plot, DOCS)
