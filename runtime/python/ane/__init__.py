"""fp16 ops and fused graphs on the Apple Neural Engine, with a CPU fallback."""
