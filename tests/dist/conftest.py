"""Installs the wheel for the tests, and skips those marked `gpu` where there is none."""

import os
import sys
import tempfile
from pathlib import Path

import pytest
import tools


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "gpu: needs an NVIDIA GPU")
    site = tempfile.TemporaryDirectory()
    config.add_cleanup(site.cleanup)
    tools.run(sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--target", site.name, tools.wheel())
    sys.path.insert(0, site.name)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [site.name, os.environ.get("PYTHONPATH")]))


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("gpu") and not tools.has_gpu():
        pytest.skip("there is no NVIDIA GPU here")


@pytest.fixture
def stub_driver(tmp_path: Path) -> dict[str, str]:
    """The environment in which a program gets the toolkit's stand-in for the driver, which has no GPU."""
    (tmp_path / "libcuda.so.1").symlink_to(tools.toolkit_file("stubs/libcuda.so"))
    return {"LD_LIBRARY_PATH": str(tmp_path)}
