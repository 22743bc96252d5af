"""Importing this registers the ops of `torch.ops.cubutterfly`, which exported programs call."""

from cubutterfly._torch.op import transform
from cubutterfly._torch.pipelines import pipeline

__all__ = ["pipeline", "transform"]
