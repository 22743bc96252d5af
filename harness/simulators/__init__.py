"""Stand-ins for the accelerators, below each library's driver seam."""
