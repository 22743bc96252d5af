"""A spec-driven generator of accelerator libraries, and the harness that checks them."""
