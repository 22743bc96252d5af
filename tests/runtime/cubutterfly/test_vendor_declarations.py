"""Our declarations of NVIDIA's interfaces, against NVIDIA's headers wherever those are found."""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

from opwright import paths
from opwright.harness.simulators import native

CUDA = paths.SOURCE / "runtime" / "cubutterfly" / "cuda"
FOLDERS = [
    Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "include"),
    Path(sysconfig.get_path("platlib"), "nvidia", "cu13", "include"),
]
LAYOUTS = [
    "sizeof(CUlaunchAttribute)",
    "alignof(CUlaunchAttribute)",
    "offsetof(CUlaunchAttribute, value.clusterDim.z)",
    "sizeof(CUlaunchConfig)",
    *(f"offsetof(CUlaunchConfig, {name})" for name in ("blockDimX", "sharedMemBytes", "hStream")),
    *(f"offsetof(CUlaunchConfig, {name})" for name in ("attrs", "numAttrs")),
]


def printed_by(program, folder):
    includes = [f"-I{path}" for path in (*FOLDERS, CUDA.parent)]
    command = [*native.compiler(), "-std=c++20", *includes, "-xc++", "-", "-o", folder / "print"]
    subprocess.run(command, input=program, text=True, check=True)
    return subprocess.check_output([folder / "print"], text=True)


@pytest.mark.parametrize(
    ("header", "family", "prefix"),
    [
        ("cuda.h", "DRIVER", "CU(?:DA)?"),
        ("nvrtc.h", "NVRTC", "NVRTC"),
        ("cufft.h", "CUFFT", "CUFFT"),
    ],
)
def test_signatures_constants_and_layouts(tmp_path, header, family, prefix):
    if not any((folder / header).exists() for folder in FOLDERS):
        pytest.skip(f"{header} is not installed")
    constants = re.findall(rf"\b({prefix}_\w+) =", (CUDA / "vendor_types.h").read_text())
    facts = [*constants, *(LAYOUTS if family == "DRIVER" else ())]
    prints = "".join(f'std::printf("{fact} %ld\\n", long({fact}));\n' for fact in facts)
    main = f"#include <cstddef>\n#include <cstdio>\nint main() {{ {prints} }}\n"

    # Redeclaring a C function with another signature does not compile.
    functions = (CUDA / "vendor_functions.h").read_text()
    lists = functions[functions.index("#define") : functions.index("// clang-format on")]
    redeclared = (
        f'{lists}\n#define F(Result, name, ...) extern "C" Result name(__VA_ARGS__);\n'
        f"CUBUTTERFLY_{family}_FUNCTIONS(F)\n"
    )
    theirs = printed_by(f"#include <{header}>\n{redeclared}{main}", tmp_path)
    assert printed_by(f'#include "cuda/vendor_types.h"\n{main}', tmp_path) == theirs
    assert len(constants) >= 5
