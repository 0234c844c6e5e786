"""Puts the headers and the library into the wheel. They are built now, unless DEVALLOC_DIST names their folder."""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Native(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        checkout = Path(self.root).parent
        dist = Path(os.environ.get("DEVALLOC_DIST") or build(checkout))
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")
        files = {dist / name: name for name in ["include/devalloc.cuh", "include/devalloc.h", "lib/libdevalloc.so"]}
        files |= {checkout / name: name for name in ["LICENSE-APACHE", "LICENSE-MIT"]}
        build_data["force_include"].update({str(file): f"devalloc/{name}" for file, name in files.items()})


def build(checkout: Path) -> Path:
    if not shutil.which("cargo"):
        raise RuntimeError("building devalloc needs Rust. Install it from https://rustup.rs, or install a wheel")
    dist = checkout / "target" / "wheel"
    subprocess.run(["cargo", "xtask", "dist", "--no-wheel", dist], cwd=checkout, check=True)
    return dist
