"""C++ on a GPU."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import pytest
from tools import HERE, code_in, example, link, run

pytestmark = pytest.mark.gpu

WAYS = {"whole": [], "relocatable": ["-rdc=true"], "link-time": ["-rdc=true", "-dlto"], "debug": ["-G"]}
CHECKS = [
    "fill_and_check",
    "divergent_churn",
    "full_heap",
    "double_free",
    "every_call",
    "no_room",
    "binding",
    "resizing",
]
Outputs = dict[str, Future[str]]


@pytest.fixture(scope="module")
def outputs(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Outputs]:
    """What each program prints. They are built and run side by side."""
    folder = tmp_path_factory.mktemp("cpp")
    (folder / "manual.cu").write_text(code_in("cpp.md", "cpp")[0])

    def build_and_run(name: str, *arguments: str | Path) -> str:
        link(folder / name, "-arch=native", *arguments)
        return run(folder / name)

    with ThreadPoolExecutor() as pool:
        found = {
            way: pool.submit(build_and_run, way, *WAYS[way], HERE / "checks.cu", HERE / "other.cu") for way in WAYS
        }
        found["manual"] = pool.submit(build_and_run, "manual", folder / "manual.cu")
        found["example"] = pool.submit(lambda: run(example(folder)))
        yield found


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("way", WAYS)
def test_check(outputs: Outputs, way: str, check: str) -> None:
    assert [line for line in outputs[way].result().splitlines() if line.startswith(check)] == [f"{check} passed"]


def test_the_manuals_program(outputs: Outputs) -> None:
    assert outputs["manual"].result() == "1024 blocks are live\n"


def test_the_cmake_example(outputs: Outputs) -> None:
    assert outputs["example"].result() == "59542 steps\nthe path from 27 has length 275\n0 steps are left\n"
