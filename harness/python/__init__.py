"""Measures the `cubutterfly` package as its users call it."""
