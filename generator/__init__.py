"""Load specs, check them, derive what the kernels need, and render templates."""
