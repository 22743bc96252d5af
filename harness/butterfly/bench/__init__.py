"""The GPU benchmark: time in passes, beside a copy and cuFFT in the same process."""
