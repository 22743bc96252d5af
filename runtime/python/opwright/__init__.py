"""A spec-driven generator of accelerator libraries, and the harness that checks them."""

from opwright import paths

if paths.HOME:
    if not paths.GENERATED.is_dir():
        raise ImportError(f"OPWRIGHT_HOME is {paths.HOME}, which `opwright build` did not make")
    __path__.insert(0, str(paths.HOME))  # so that `opwright.generated` is the home's
