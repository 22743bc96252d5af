"""Operators in terms of simpler ones, where PyTorch's own decomposition is missing or does not suit
the device. Each function takes its operator's arguments, and may give NotImplemented."""

# Importing these fills the tables.
from ane._torch.decompositions import booleans, layers, moves, windows  # noqa: F401
from ane._torch.decompositions.tables import DECOMPOSITIONS, NORMAL_FORMS

__all__ = ["DECOMPOSITIONS", "NORMAL_FORMS"]
