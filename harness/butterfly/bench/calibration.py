"""A device profile from the benchmark's timings."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from opwright import paths
from opwright.generator import generation
from opwright.generator.butterfly.devices import MOST_WINNER_AXES, GpuProfile, Winner
from opwright.generator.catalog import FORMAT_VERSION, load_catalog, load_files
from opwright.generator.problems import SpecError
from opwright.harness.butterfly.case import Case
from opwright.harness.butterfly.case_text import parse_case
from opwright.harness.butterfly.cuda import find_gpu
from opwright.harness.butterfly.manifest import load_manifest
from opwright.harness.measurements import Measurement
from opwright.harness.results import Outcome
from opwright.harness.simulators import gpu as simulator
from opwright.harness.suites import SelectionError

SIMULATOR_REFUSAL = "a profile holds measured winners, so it cannot come from the simulator"


def present_card() -> GpuProfile:
    """Its resources, with no winners."""
    if not (gpu := find_gpu()) or gpu.simulated:
        raise SelectionError(SIMULATOR_REFUSAL if gpu else "no GPU is present")
    return GpuProfile.model_validate_json(json.dumps(gpu.profile()))


def make_profile(rows: Sequence[Measurement]) -> GpuProfile:
    """Only rows that ran on hardware, and whose every variant gave the right answer, count."""
    if any(row.outcome is Outcome.SIMULATED for row in rows):
        raise SelectionError(SIMULATOR_REFUSAL)
    ran = (row for row in rows if row.outcome is Outcome.EXECUTED and "timings" in row.details)
    timed = [row for row in ran if "passes" in row.figures]
    if not (winners := list(_winners(timed))):
        raise SelectionError(
            f"no variant of a packed transform of up to {MOST_WINNER_AXES} axes was timed on a GPU"
        )
    return GpuProfile.model_validate_json(json.dumps({**device_of(timed), "winners": winners}))


def device_of(rows: Sequence[Measurement]) -> dict[str, Any]:
    """The resources of the one kind of GPU that timed them all."""
    device: dict[str, Any] = rows[0].details["device"]
    if any(row.details["device"] != device for row in rows):
        raise SelectionError("these timings come from more than one kind of GPU")
    return device


def default_name(profile: GpuProfile) -> str:
    """That of the known profile of this card, or else one made from the card's description."""
    for name, known in simulator.profiles().items():
        if _card(known) == _card(profile):
            return name
    return "_".join(re.findall(r"[a-z0-9]+", profile.description.lower()))


def earlier_winners(folder: Path, name: str, card: GpuProfile) -> list[Winner]:
    """Those of the profile that the card's will replace or shadow. Its file may hold no more."""
    files = [path for suffix in (".toml", ".json") if (path := folder / f"{name}{suffix}").exists()]
    catalog, problems = load_files(((path, folder) for path in files), generation.MODELS)
    if problems:
        raise SpecError(problems)
    for spec in catalog.specs:
        if not isinstance(spec, GpuProfile) or spec.name != name:
            raise SelectionError(f"{spec.place}: `{spec.name}` would be lost; give it its own file")
    if not files:
        first, *others = paths.spec_folders(paths.SPECS)
        catalog, _ = load_catalog(first, [GpuProfile], others)
    earlier = [profile for profile in catalog.of(GpuProfile) if profile.name == name]
    for profile in (each for each in earlier if each.winners and _card(each) != _card(card)):
        raise SelectionError(f"{profile.place}: these winners are another card's; give a --name")
    return [winner for profile in earlier for winner in profile.winners]


def add_winners(profile: GpuProfile, earlier: Sequence[Winner]) -> GpuProfile:
    """An earlier winner stays, unless its workload was timed again."""
    by_workload = {
        winner.model_dump_json(exclude={"variant", "milliseconds"}): winner
        for winner in (*earlier, *profile.winners)
    }
    return profile.model_copy(update={"winners": tuple(by_workload.values())})


def spec_text(name: str, profile: GpuProfile) -> str:
    """The JSON spec, with one winner a line."""
    fields = {"family": profile.family, **profile.model_dump(exclude={"winners"})}
    spec = {"version": FORMAT_VERSION, "device": {name: fields | {"winners": "@"}}}
    lines = (json.dumps(winner.model_dump(exclude_defaults=True)) for winner in profile.winners)
    winners = "[\n" + ",\n".join(f"        {line}" for line in lines) + "\n      ]"
    return json.dumps(spec, indent=2).replace('"@"', winners) + "\n"


def _card(profile: GpuProfile) -> tuple[tuple[int, int], int, int]:
    """What tells cards apart. An H200 differs from an H100 only in its L2."""
    return profile.compute_capability, profile.multiprocessors, profile.l2_bytes


def _winners(rows: Sequence[Measurement]) -> Iterator[dict[str, Any]]:
    manifest = load_manifest(paths.GENERATED)
    variants = {variant.name for variant in manifest.variants}
    for row in rows:
        case = parse_case(manifest, manifest.op(row.op), "", row.details["case"])
        times = {n: t["milliseconds"] for n, t in row.details["timings"].items() if n in variants}
        plain = Case(case.op, "", case.type, case.shape, case.batch, moduli=case.moduli[:1])
        is_plain = replace(case, inverse=False, unscaled=False, in_place=False) == plain
        if times and is_plain and len(case.shape) <= MOST_WINNER_AXES:
            fastest = min(times, key=times.__getitem__)
            yield Winner(
                operator=case.op.name,
                storage=case.type.name,
                shape=case.shape,
                batch=case.batch,
                modulus=case.prime(0) or None,
                inverse=case.inverse,
                in_place=case.in_place,
                variant=fastest,
                milliseconds=float(f"{times[fastest]:.4g}"),
            ).model_dump()
