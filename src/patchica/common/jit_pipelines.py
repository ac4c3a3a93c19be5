"""Two changes to how Numba compiles, which reach past what its manual describes.

tests/test_jit.py fails if either stops working.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, Flags


class _InnerLibrary(JITCodeLibrary):
    """The code of a function that only kernels call, which waits for them as it is.

    Numba would link it, optimise it and make machine code of it, and do all again in each caller.
    """

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.callees: list[Any] = []

    def add_linking_library(self, library: Any) -> None:
        self.callees += [library, *getattr(library, "callees", [])]

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = str(self.codegen.target_data)

    def _optimize_final_module(self) -> None:
        self._for_callers = self._final_module.clone()
        copies = (self._for_callers, "linkonce_odr"), (self._final_module, "available_externally")
        for module, linkage in copies:  # LLVM makes no machine code of the second kind.
            for function in module.functions:
                if not function.is_declaration:
                    function.linkage = linkage

    def _verify_declare_only_symbols(self) -> None:
        """Its callees are still missing."""

    def _get_module_for_linking(self) -> Any:
        self._ensure_finalized()
        return self._for_callers


class _KernelLibrary(JITCodeLibrary):
    def add_linking_library(self, library: Any) -> None:
        for each in (library, *getattr(library, "callees", [])):
            super().add_linking_library(each)


# Should Numba rename a method, its own libraries serve, and compiling only takes longer.
_CAN_REPLACE = all(hasattr(JITCodeLibrary, name) for name in vars(_InnerLibrary))


class InnerCompiler(Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        if _CAN_REPLACE:
            self.state.library = _InnerLibrary(self.state.targetctx.codegen(), "inner")


class KernelCompiler(Compiler):
    """Leaves out Numba's runtime, for a kernel and for all that it calls.

    No kernel allocates, so arrays need no reference counts. These would cost more than the small
    functions that arrays are passed to, and halve the coders' speed.
    """

    def __init__(self, *arguments: Any) -> None:
        (flags,) = (each for each in arguments if isinstance(each, Flags))
        flags.nrt = False
        super().__init__(*arguments)
        if _CAN_REPLACE:
            self.state.library = _KernelLibrary(self.state.targetctx.codegen(), "kernel")
            self.state.library.enable_object_caching()
