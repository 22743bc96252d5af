"""Checks and times libcubutterfly through its public C ABI."""
