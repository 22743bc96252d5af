"""A device profile from the benchmark's timings."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from opwright import paths
from opwright.generator.butterfly.devices import GpuProfile, Winner
from opwright.generator.catalog import FORMAT_VERSION
from opwright.harness.butterfly.case import Case, parse_case
from opwright.harness.butterfly.manifest import load_manifest
from opwright.harness.measurements import Measurement
from opwright.harness.results import Outcome
from opwright.harness.simulators import gpu as simulator
from opwright.harness.suites import SelectionError

SIMULATOR_REFUSAL = "a profile holds measured winners, so it cannot come from the simulator"


def make_profile(rows: Sequence[Measurement]) -> GpuProfile:
    """Only rows that ran on hardware, and whose every variant gave the right answer, count."""
    if any(row.outcome is Outcome.SIMULATED for row in rows):
        raise SelectionError(SIMULATOR_REFUSAL)
    timed = [row for row in rows if row.outcome is Outcome.EXECUTED and "passes" in row.figures]
    if not (winners := list(_winners(timed))):
        raise SelectionError("no variant was timed on a GPU, forward and out of place")
    device = timed[0].details["device"]
    if any(row.details["device"] != device for row in timed):
        raise SelectionError("these timings come from more than one kind of GPU")
    return GpuProfile.model_validate_json(json.dumps({**device, "winners": winners}))


def default_name(profile: GpuProfile) -> str:
    """That of the profile which the library would match to this card, or else the card's own."""
    for name, known in simulator.profiles().items():
        keys = ((card.compute_capability, card.multiprocessors) for card in (known, profile))
        if len(set(keys)) == 1:
            return name
    return "_".join(re.findall(r"[a-z0-9]+", profile.description.lower()))


def spec_text(name: str, profile: GpuProfile) -> str:
    """The JSON spec, with one winner a line."""
    fields = {"family": profile.family, **profile.model_dump(exclude={"winners"})}
    spec = {"version": FORMAT_VERSION, "device": {name: fields | {"winners": "@"}}}
    lines = (json.dumps(winner.model_dump(exclude_none=True)) for winner in profile.winners)
    winners = "[\n" + ",\n".join(f"        {line}" for line in lines) + "\n      ]"
    return json.dumps(spec, indent=2).replace('"@"', winners) + "\n"


def _winners(rows: Sequence[Measurement]) -> Iterator[dict[str, Any]]:
    manifest = load_manifest(paths.GENERATED)
    variants = {variant.name for variant in manifest.variants}
    for row in rows:
        case = parse_case(manifest, manifest.op(row.op), "", row.details["case"])
        times = {n: t["milliseconds"] for n, t in row.details["timings"].items() if n in variants}
        plain = Case(case.op, "", case.type, case.shape, case.batch, moduli=case.moduli[:1])
        if times and case == plain:
            fastest = min(times, key=times.__getitem__)
            yield Winner(
                operator=case.op.name,
                storage=case.type.name,
                shape=case.shape,
                batch=case.batch,
                modulus=case.prime(0) or None,
                variant=fastest,
                milliseconds=float(f"{times[fastest]:.4g}"),
            ).model_dump()
