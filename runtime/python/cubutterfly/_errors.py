"""The errors that are no fault of the caller's arguments."""


class Error(RuntimeError):
    """There is no usable GPU or compiler, or a CUDA call failed."""


class NoGpuError(Error):
    """The machine has no GPU, or hides it, so nothing is out of order."""
