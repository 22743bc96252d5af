"""Plants faults in kernels and emitters, to show that the harness catches them."""
