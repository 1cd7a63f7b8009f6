"""The example program, which is linked with libibwrapper and nothing else of the project."""
import subprocess
from pathlib import Path

import pytest

ECHO = Path(__file__).resolve().parents[2] / "build/examples/ibw_echo"


@pytest.mark.rdma
def test_the_example_echoes():
    with subprocess.Popen([ECHO, "10.77.0.2"], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout.readline() == "listening\n"
            answer = subprocess.check_output([ECHO, "10.77.0.1", "10.77.0.2", "hello"], text=True)
            assert answer == "hello\n"
        finally:
            server.kill()
