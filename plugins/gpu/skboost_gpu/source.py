"""The CUDA source, and what Python must know of it: constants, structs and signatures.

They are read from the source itself, so the two sides cannot disagree about a layout.
"""

import re
from collections.abc import Iterator
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

# A fused multiply-add rounds once where the CPU rounds twice.
COMPILE_OPTIONS = ("--std=c++17", "--fmad=false")

_FOLDER = resources.files("skboost_gpu") / "kernels"
_INCLUDE = re.compile(r'^#include "(.+)"$', re.MULTILINE)


class Parameter(NamedTuple):
    """A parameter of a kernel or a field of a struct. A pointer's `dtype` is its target's."""

    name: str
    dtype: np.dtype[Any]
    is_pointer: bool


def _join_files() -> str:
    """Put all the files into one, each after those that it includes."""
    texts: dict[str, str] = {}

    def add(name: str) -> None:
        text = (_FOLDER / name).read_text(encoding="utf-8")
        for included in _INCLUDE.findall(text):
            add(included)
        texts.setdefault(name, _INCLUDE.sub("", text).replace("#pragma once", ""))

    for name in sorted(file.name for file in _FOLDER.iterdir() if file.name.endswith(".cu")):
        add(name)
    return "".join(f'#line 1 "{name}"\n{text}' for name, text in texts.items())


def _read_constants(code: str) -> dict[str, int]:
    found = re.findall(r"^constexpr int (\w+) = (-?\d+);", code, re.MULTILINE)
    constants = {name: int(value) for name, value in found}
    for members in re.findall(r"^enum \w+ \{(.*?)\}", code, re.MULTILINE | re.DOTALL):
        constants |= {name: value for value, name in enumerate(re.findall(r"\w+", members))}
    return constants


def _read_declarations(declarations: list[str]) -> Iterator[Parameter]:
    """Read declarations such as ``const i64* rows`` and ``int first, last``."""
    for declaration in declarations:
        if words := [word for word in re.findall(r"\w+", declaration) if word != "const"]:
            kind, *names = words
            yield from (Parameter(name, DTYPES[kind], "*" in declaration) for name in names)


def _read_structs(code: str) -> None:
    pattern = r"^struct (?:__align__\(\d+\) )?(\w+) \{(.*?)\};"
    for name, body in re.findall(pattern, code, re.MULTILINE | re.DOTALL):
        FIELDS[name] = list(_read_declarations(body.split(";")))
        fields = [
            (each.name, np.uint64 if each.is_pointer else each.dtype) for each in FIELDS[name]
        ]
        DTYPES[name] = np.dtype(fields, align=True)


def _read_signatures(code: str) -> dict[str, list[Parameter]]:
    pattern = r"__global__ void\s+(?:__launch_bounds__\(\w+\)\s+)?(\w+)\((.*?)\)"
    found = re.findall(pattern, code, re.DOTALL)
    return {name: list(_read_declarations(parameters.split(","))) for name, parameters in found}


SOURCE = _join_files()
_CODE = re.sub(r"//.*", "", SOURCE)

CONSTANTS = _read_constants(_CODE)
DTYPES: dict[str, np.dtype[Any]] = {
    name: np.dtype(code)
    for name, code in {"u8": "u1", "u32": "u4", "u64": "u8", "int": "i4", "i64": "i8"}.items()
} | {"double": np.dtype("f8")}
FIELDS: dict[str, list[Parameter]] = {}
_read_structs(_CODE)
SIGNATURES = _read_signatures(_CODE)

NONE, WARP = CONSTANTS["NONE"], CONSTANTS["WARP"]
