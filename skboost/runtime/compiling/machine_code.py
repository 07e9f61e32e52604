"""A compiled kernel as an object file, which loads without starting Numba's compiler.

The code calls only Python's stable API, the C library and a few helpers of Numba's, all by name. So
it serves other versions of Python and Numba than those that made it.
"""

import ctypes
import dataclasses
import json
import zlib
from collections.abc import Callable
from typing import Any, Self

import llvmlite.binding as llvm
from numba import _dynfunc
from numba.core.environment import lookup_environment

# Numba's code finds the Python objects that it needs through globals with this prefix.
_ENVIRONMENT_PREFIX = "_ZN08NumbaEnv"


@dataclasses.dataclass(frozen=True)
class MachineCode:
    """One kernel for one signature and one kind of CPU."""

    object_file: bytes
    entry: str
    """The symbol of the function that Python calls."""
    imports: list[str]
    """The symbols that the process must supply."""
    environments: list[str]
    """The globals that must point to an environment."""
    compiled: Any = None
    """Numba's own result, if the code holds addresses or objects of this process."""

    @classmethod
    def extract(cls, compiled: Any) -> Self:
        """Take the code out of Numba's `CompileResult`."""
        library = compiled.library
        symbols = [*library._final_module.functions, *library._final_module.global_variables]
        imports = [each.name for each in symbols if each.is_declaration]
        environments = [each.name for each in symbols if each.name.startswith(_ENVIRONMENT_PREFIX)]
        holds_objects = any(getattr(lookup_environment(name), "consts", 0) for name in environments)
        return cls(
            library._get_compiled_object(),
            compiled.fndesc.llvm_cpython_wrapper_name,
            [name for name in imports if not name.startswith("llvm.")],
            environments,
            compiled if holds_objects or library.has_dynamic_globals else None,
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Read what `to_bytes` wrote. Any damage fails zlib's checksum."""
        header, _, object_file = zlib.decompress(data).partition(b"\n")
        return cls(object_file, *json.loads(header))

    def to_bytes(self) -> bytes:
        """Return a line of JSON and the object file, compressed."""
        header = json.dumps([self.entry, self.imports, self.environments])
        return zlib.compress(header.encode() + b"\n" + self.object_file)

    def can_link(self) -> bool:
        """Say whether the process has every import. LLVM would abort on one that it lacks."""
        return all(map(llvm.address_of_symbol, self.imports))

    def load(self, function: Callable[..., Any]) -> tuple[Callable[..., Any], int]:
        """Return the code as a built-in function, and its address for other kernels.

        Neither checks the types of its arguments.
        """
        # The entry unpacks Python objects, and calls a function of the same name but for this part.
        native = self.entry.replace("7cpython", "", 1)
        if self.compiled is not None:
            return self.compiled.entry_point, self.compiled.library.get_pointer_to_function(native)
        # An engine each, since files from different processes may use one symbol for two things.
        machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine()
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        engine.add_object_file(llvm.ObjectFileRef.from_data(self.object_file))
        engine.finalize_object()
        environment = _dynfunc.Environment({})
        for name in self.environments:
            address = engine.get_global_value_address(name)
            ctypes.c_void_p.from_address(address).value = id(environment)
        address = engine.get_function_address(self.entry)
        name = function.__name__
        entry = _dynfunc.make_function(_dynfunc, name, "", address, environment, engine)
        return entry, engine.get_function_address(native)
