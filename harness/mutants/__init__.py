"""Plants faults in both libraries, to show that the harness catches them."""
