"""Runs one token through llama.cpp, and records what its graph does with positions."""

import collections
import ctypes
import multiprocessing
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import bindings as ggml
import gguf
import numpy as np
from bindings import Tensor, llama

CONTEXT = 512

QUERY_WEIGHTS = re.compile(r"blk\.(\d+)\.(attn_q|attn_qkv|attn_q_b|attn_q_norm|vis_attn_qkv)\.")


@dataclass
class Rope:
    matrices: Any
    """Axis x channel x channel: the operation at position 1 of each axis, on a whole head."""
    factors_name: str
    factor_count: int


@dataclass
class Graph:
    ropes: dict[int, Rope] = field(default_factory=dict)
    query_scales: dict[int, float] = field(default_factory=dict)
    softmax_scales: dict[int, float] = field(default_factory=dict)
    max_alibi_bias: float = 0.0
    tensors_read: set[str] = field(default_factory=set)
    layers: int = 0


def query_layer(node: Tensor) -> int | None:
    """The layer whose queries these are, by the nearest weight that they come from."""
    waiting = collections.deque([node])
    while waiting:
        tensor = waiting.popleft()
        name = tensor.name.decode()
        if found := QUERY_WEIGHTS.match(name):
            return int(found[1])
        if re.match(r"blk\.\d+\.(attn_[kv]|.*indexer|.*compressor)", name):
            return None
        waiting += tensor.sources()[::-1] if tensor.operation() == "MUL" else tensor.sources()[:2]
    return None


def replayed(node: Tensor) -> Any:
    """Runs the node's own parameters on each unit vector."""
    width = node.ne[0]
    context = ggml.new_context(ggml.MemoryParameters(1 << 26, None, False))
    units = ggml.new_tensor(context, ggml.F32, width, width, 3)
    units.contents.values()[:] = np.tile(np.eye(width).ravel(), 3)
    ids = ggml.new_tensor(context, ggml.I32, 3, 1, 1)
    result = ggml.new_rope(context, units, ids, None, width, 0, 0, *[1.0] * 6)
    result.contents.op_params = node.op_params
    result.contents.src[2] = node.src[2]
    # A row for each axis. The fourth is given the time, since posenc turns its pairs by that.
    result.contents.src[1] = ids = ggml.new_tensor(context, ggml.I32, 12, 1, 1)
    ids.contents.values(np.int32)[:] = np.eye(3)[[0, 1, 2, 0]].ravel()
    graph = ggml.new_graph(context)
    ggml.add_to_graph(graph, result)
    ggml.compute(context, graph, 1)
    matrices = result.contents.values().reshape(3, width, width).copy()
    ggml.free_context(context)
    return matrices


def in_whole_head(node: Tensor, matrices: Any) -> Any:
    """Latent attention may rotate a view of the end of each head."""
    source = node.sources()[0]
    head = source.nb[1] // 4
    offset = source.view_offs // 4 if source.operation() == "VIEW" else 0
    if offset == 0 or offset + node.ne[0] != head:
        return matrices
    whole = np.tile(np.eye(head, dtype=np.float32), (3, 1, 1))
    whole[:, offset:, offset:] = matrices
    return whole


def record(graph: Graph, node: Tensor) -> None:
    operation, sources = node.operation(), node.sources()
    names = [source.name.decode() for source in sources]
    graph.tensors_read.update(names)
    numbered = re.fullmatch(r"(.*)-(\d+)", node.name.decode())
    if operation == "ROPE" and (layer := query_layer(sources[0])) is not None:
        factors = (names[2], sources[2].ne[0]) if len(sources) > 2 else ("", 0)
        rope = Rope(in_whole_head(node, replayed(node)), *factors)
        # A model that loops over its weights numbers its nodes by the pass.
        graph.ropes.setdefault(int(numbered[2]) if numbered else layer, rope)
    elif operation == "MUL" and names[1].startswith("inp_attn_scale") and numbered:
        graph.query_scales[int(numbered[2])] = float(sources[1].values()[0])
    elif operation == "SOFT_MAX" and numbered and numbered[1] == "kq_soft_max":
        graph.softmax_scales[int(numbered[2])] = node.real_parameter(0)
        graph.max_alibi_bias = node.real_parameter(1)


def run(path: Path, position: int) -> Graph:
    stored = {tensor.name: tensor.data for tensor in gguf.GGUFReader(path).tensors}
    graph = Graph()

    def fill(address: int, _: Any) -> None:
        """llama.cpp makes every optional tensor too, so factors that the file lacks are ones."""
        tensor = Tensor.from_address(address)
        is_factor = tensor.name.startswith(b"rope_")
        if tensor.type == ggml.F32:
            tensor.values()[:] = stored.get(tensor.name.decode(), 1.0 if is_factor else 0.01)
        else:
            ctypes.memset(tensor.data, 0, ggml.size_in_bytes(tensor))

    def watch(address: int, *_: Any) -> bool:
        record(graph, Tensor.from_address(address))
        return False

    llama.llama_backend_init()
    model = llama.llama_model_init_from_user(
        ggml.read_metadata(bytes(path), ggml.FileParameters(True, None)),
        llama.llama_model_set_tensor_data_t(fill),
        None,
        llama.llama_model_default_params(),
    )
    settings = llama.llama_context_default_params()
    settings.n_ctx, settings.n_ubatch, settings.n_batch, settings.n_threads = CONTEXT, 8, 8, 1
    settings.flash_attn_type = llama.LLAMA_FLASH_ATTN_TYPE_DISABLED
    settings.cb_eval = callback = llama.ggml_backend_sched_eval_callback(watch)
    context = model and llama.llama_init_from_model(model, settings)
    if not context:
        raise RuntimeError("llama.cpp refuses the file")
    batch = llama.llama_batch_init(1, 0, 1)
    batch.n_tokens, batch.token[0], batch.pos[0] = 1, 1, position
    batch.n_seq_id[0], batch.seq_id[0][0], batch.logits[0] = 1, 0, True
    step = llama.llama_encode if llama.llama_model_has_encoder(model) else llama.llama_decode
    if step(context, batch) != 0:
        raise RuntimeError("llama.cpp cannot run the model")
    del callback
    graph.layers = llama.llama_model_n_layer(model)
    return graph


def observe(path: Path, position: int) -> Graph | str:
    """The graph, or the end of llama.cpp's log. It runs apart, since a failed assertion aborts."""
    log = path.with_suffix(".log")
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def child() -> None:
        os.environ["GGML_NO_BACKTRACE"] = "1"
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
        sender.send(run(path, position))

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        lines = log.read_text(errors="replace").splitlines()
        causes = [line for line in lines if re.search("error|fail|ASSERT|Assert", line)]
        return (causes or lines)[0 if causes else -1][-160:]
    finally:
        process.join()
