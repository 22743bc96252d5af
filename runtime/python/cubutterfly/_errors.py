class Error(RuntimeError):
    """There is no usable GPU or compiler, or a CUDA call failed."""
