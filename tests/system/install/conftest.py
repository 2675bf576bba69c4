"""Fresh installs, outside the checkout. `make test-install` runs these slow tests."""

import os
import sys
from functools import cache

import pytest

from tests.support.debian import call
from tools.version import ROOT


@pytest.fixture(scope="session")
def wheel_for(tmp_path_factory):
    """As `make wheels` builds it, but no process may take more memory than a Pi Zero has."""

    @cache
    def build(machine):
        folder = tmp_path_factory.mktemp(machine)
        hatchling = "prlimit", f"--data={400 * 2**20}", sys.executable, "-m", "hatchling"
        for_machine = os.environ | {"LULLWATCH_MACHINE": machine}
        call(*hatchling, "build", "-t", "wheel", "-d", folder, cwd=ROOT, env=for_machine)
        return next(folder.glob(f"*-cp311-abi3-manylinux_2_*_{machine}.whl"))

    return build
