"""Refits the weights of the GPU planner's static model to the benchmark's timings."""
