"""FAISS indexes that read and write torch tensors in place, on the CPU or on a GPU.

`faiss.contrib.torch_utils` would do this too, but it patches every index in the process.
"""

import functools
import importlib
from typing import Any

import torch
from torch import Tensor

from halfway.retrieval.neighbors import Neighbors
from halfway.wordspace.errors import HalfwayError

# Above this k, or this many probes, FAISS on a GPU throws or aborts the process.
GPU_LIMIT = 2048


def load_faiss(device: torch.device) -> Any:
    """The module, if it can search on `device`."""
    wheel = "faiss-gpu" if device.type == "cuda" else "faiss-cpu"
    remedy = (
        f"Run `pip uninstall -y faiss-cpu faiss-gpu && pip install {wheel}` (the two overwrite "
        "each other), or use retrieval=torch."
    )
    try:
        faiss = importlib.import_module("faiss")
        gpus = faiss.get_num_gpus() if device.type == "cuda" else 0
        faiss.IndexFlatIP(1)  # uninstalling one of two wheels leaves an empty package
    except (ImportError, RuntimeError, OSError, AttributeError) as error:
        raise HalfwayError(f"FAISS is missing or broken ({error}). {remedy}") from error
    if device.type == "cuda" and not gpus:
        raise HalfwayError(f"The installed FAISS can't use a GPU. {remedy}")
    return faiss


@functools.cache
def _gpu_resources(faiss: Any, gpu: int) -> Any:
    """Shared, since each takes 1.5 GiB."""
    resources = faiss.StandardGpuResources()
    # This takes the memory now. One that failed to get it is unusable, and must not be cached.
    resources.getDefaultStream(gpu)
    return resources


class Index:
    """Inner-product search over all keys, or with `lists` over the nearest `probes` of them."""

    def __init__(
        self, dimension: int, device: torch.device, lists: int = 0, probes: int = 0
    ) -> None:
        self.faiss = faiss = load_faiss(device)
        self.device = device
        if device.type == "cuda":
            self.index = self._on_gpu(dimension, lists)
        else:
            faiss.omp_set_num_threads(torch.get_num_threads())
            kind = f"IVF{lists},Flat" if lists else "Flat"
            self.index = faiss.index_factory(dimension, kind, faiss.METRIC_INNER_PRODUCT)
        if lists:
            self.index.nprobe = min(probes, lists, GPU_LIMIT)
            self.index.cp.min_points_per_centroid = 1  # or it prints a warning of its own

    def _on_gpu(self, dimension: int, lists: int) -> Any:
        gpu = torch.cuda.current_device() if self.device.index is None else self.device.index
        faiss, resources = self.faiss, _gpu_resources(self.faiss, gpu)
        config = faiss.GpuIndexIVFFlatConfig() if lists else faiss.GpuIndexFlatConfig()
        config.device = gpu
        config.use_cuvs = False
        # On torch's own stream, FAISS's work is ordered with ours and nobody has to wait.
        stream = torch.cuda.current_stream(self.device).cuda_stream
        resources.setDefaultStream(gpu, faiss.cast_integer_to_cudastream_t(stream))
        if lists:
            metric = faiss.METRIC_INNER_PRODUCT
            return faiss.GpuIndexIVFFlat(resources, dimension, lists, metric, config)
        # Not useFloat16: FAISS multiplies halves in cuBLAS's pedantic mode, off the tensor cores.
        return faiss.GpuIndexFlatIP(resources, dimension, config)

    def train(self, vectors: Tensor) -> None:
        self.index.train_c(len(vectors), self._floats(vectors))

    def add(self, vectors: Tensor) -> None:
        self.index.add_c(len(vectors), self._floats(vectors))

    def search(self, queries: Tensor, k: int) -> Neighbors:
        """Where FAISS finds fewer than k keys, the index is -1."""
        scores = queries.new_empty((len(queries), k))
        indices = torch.empty_like(scores, dtype=torch.int64)
        labels = self.faiss.cast_integer_to_idx_t_ptr(indices.data_ptr())
        self.index.search_c(len(queries), self._floats(queries), k, self._floats(scores), labels)
        return Neighbors(scores, indices)

    def _floats(self, values: Tensor) -> Any:
        assert values.dtype == torch.float32 and values.is_contiguous()
        return self.faiss.cast_integer_to_float_ptr(values.data_ptr())


def as_query(queries: Tensor, keys_have_bias: bool) -> Tensor:
    """FAISS knows no bias, so it becomes one more dimension, in which every query is 1."""
    return as_key(queries, queries.new_ones(len(queries)) if keys_have_bias else None)


def as_key(keys: Tensor, bias: Tensor | None) -> Tensor:
    return keys if bias is None else torch.cat([keys, bias[:, None]], 1)
