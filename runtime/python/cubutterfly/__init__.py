"""Butterfly transforms on NVIDIA GPUs."""
