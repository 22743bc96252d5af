"""References, cases, simulators, benchmarks and reports."""
