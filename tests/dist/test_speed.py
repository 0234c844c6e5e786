"""W1/64 in C++, beside the benchmark's row for Rust. Nothing else may use the GPU meanwhile."""

import csv
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import pytest
from tools import HERE, link, run

pytestmark = pytest.mark.gpu

WAYS = {"whole": [], "link-time": ["-rdc=true", "-dlto"], "relocatable": ["-rdc=true"]}


def time_rust(bench: str, table: Path) -> list[float]:
    run(Path(bench).resolve(), "W1/64", "--no-built-in", "--csv", table)
    rows = {tuple(row[:3]): row[3] for row in csv.reader(table.read_text().splitlines())}
    return [float(rows["W1/64", "devalloc", measure]) for measure in ["alloc_us", "free_us"]]


def test_w1_is_within_a_tenth_of_rust(tmp_path: Path, capsys: pytest.CaptureFixture[str]) -> None:
    bench = os.environ.get("DEVALLOC_BENCH") or pytest.skip("DEVALLOC_BENCH does not name a bundle's bench/workloads")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda way: link(tmp_path / way, "-O2", "-arch=native", *WAYS[way], HERE / "w1.cu"), WAYS))
    runs: dict[str, list[list[float]]] = {name: [] for name in ["rust", *WAYS]}
    for _ in range(7):
        runs["rust"].append(time_rust(bench, tmp_path / "rust.csv"))
        for way in WAYS:
            runs[way].append([float(time) for time in run(tmp_path / way).split()])
    times = {name: [median(measure) for measure in zip(*found, strict=True)] for name, found in runs.items()}
    with capsys.disabled():
        for name, (alloc, free) in times.items():
            print(f"\nW1/64 {name:12} alloc {alloc:5.1f} us, free {free:5.1f} us, of {sorted(runs[name])}", end="")
    assert all(cpp <= 1.1 * rust for cpp, rust in zip(times["whole"], times["rust"], strict=True)), times
