import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("ranks", [2, 4])
def test_sharded_transforms_match_the_whole(ranks, tmp_path):
    script = Path(__file__).with_name("ranks.py")
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    command = [sys.executable, script, str(ranks), tmp_path / "store"]
    subprocess.run(command, env=os.environ | loopback, check=True, timeout=600)
