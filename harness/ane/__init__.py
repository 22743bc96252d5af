"""The conformance suite and the benchmark of libane."""
