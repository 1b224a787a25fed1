"""llama.cpp and ggml through ctypes: the package's own bindings, and the little that they lack."""

import ctypes
import importlib
import os
import sys
import types
from ctypes import POINTER, c_bool, c_char_p, c_float, c_int, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

PACKAGE = Path(os.environ["POSENC_LLAMA_PACKAGE"])
F32, I32 = 0, 26


def load_llama() -> Any:
    """Leaves out the package's __init__.py, which needs further packages."""
    sys.modules["llama_cpp"] = types.ModuleType("llama_cpp")
    sys.modules["llama_cpp"].__path__ = [str(PACKAGE / "llama_cpp")]
    return importlib.import_module("llama_cpp.llama_cpp")


llama = load_llama()


class Tensor(ctypes.Structure):
    """struct ggml_tensor."""

    def operation(self) -> str:
        return op_name(self.op).decode()

    def sources(self) -> list["Tensor"]:
        return [source.contents for source in self.src if source]

    def real_parameter(self, index: int) -> float:
        return float(np.array(self.op_params, np.int32).view(np.float32)[index])

    def values(self, dtype: Any = np.float32) -> Any:
        """A view of the data, which must be dense."""
        count = int(np.prod(self.ne))
        return np.frombuffer((ctypes.c_char * (4 * count)).from_address(self.data), dtype)


TensorPointer = POINTER(Tensor)
Tensor._fields_ = [
    ("type", c_int),
    ("buffer", c_void_p),
    ("ne", c_int64 * 4),
    ("nb", c_size_t * 4),
    ("op", c_int),
    ("op_params", c_int32 * 16),
    ("flags", c_int32),
    ("src", TensorPointer * 10),
    ("view_src", TensorPointer),
    ("view_offs", c_size_t),
    ("data", c_void_p),
    ("name", ctypes.c_char * 64),
]


class MemoryParameters(ctypes.Structure):
    _fields_ = (("mem_size", c_size_t), ("mem_buffer", c_void_p), ("no_alloc", c_bool))


class FileParameters(ctypes.Structure):
    _fields_ = (("no_alloc", c_bool), ("ctx", c_void_p))


def function(name: str, result: Any, *arguments: Any) -> Any:
    library = ctypes.CDLL(str(PACKAGE / "build/bin/libggml-cpu.so"))
    return ctypes.CFUNCTYPE(result, *arguments)((name, library))


op_name = function("ggml_op_name", c_char_p, c_int)
size_in_bytes = function("ggml_nbytes", c_size_t, TensorPointer)
read_metadata = function("gguf_init_from_file", c_void_p, c_char_p, FileParameters)
new_context = function("ggml_init", c_void_p, MemoryParameters)
free_context = function("ggml_free", None, c_void_p)
new_tensor = function("ggml_new_tensor_3d", TensorPointer, c_void_p, c_int, *[c_int64] * 3)
new_rope = function(
    "ggml_rope_ext", TensorPointer, c_void_p, *[TensorPointer] * 3, *[c_int] * 3, *[c_float] * 6
)
new_graph = function("ggml_new_graph", c_void_p, c_void_p)
add_to_graph = function("ggml_build_forward_expand", None, c_void_p, TensorPointer)
compute = function("ggml_graph_compute_with_ctx", c_int, c_void_p, c_void_p, c_int)
