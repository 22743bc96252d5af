"""Records a CUDA graph under the strictest rules that the process allows."""

import sys


def capture(graph):
    """JAX polls its streams from a thread of its own, which would spoil a global capture."""
    import torch

    mode = "thread_local" if "jax" in sys.modules else "global"
    return torch.cuda.graph(graph, capture_error_mode=mode)
