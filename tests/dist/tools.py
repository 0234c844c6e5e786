"""What `cargo xtask dist` wrote, and the programs that the tests run on it."""

import ctypes
import os
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parent.parent
DIST = Path(os.environ.get("DEVALLOC_DIST", CHECKOUT / "dist")).resolve()
WARNINGS = ["-Werror=all-warnings", "-Xcompiler=-Wall,-Wextra,-Werror"]


def driver() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None


def has_gpu() -> bool:
    found = driver()
    return found is not None and found.cuInit(0) == 0


def wheel() -> Path:
    wheels = list(DIST.glob("devalloc-*.whl"))
    if len(wheels) != 1:
        raise pytest.UsageError(f"{DIST} has {len(wheels)} wheels. Set DEVALLOC_DIST to what `cargo xtask dist` wrote")
    return wheels[0]


def program(name: str) -> str:
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")


def toolkit_file(name: str) -> Path:
    """A file in the folder of libraries that came with nvcc."""
    root = Path(program("nvcc")).resolve().parent.parent
    found = [path for folder in ["lib", "lib64", "lib/x86_64-linux-gnu"] for path in (root / folder).glob(name)]
    return found[0] if found else pytest.skip(f"the CUDA toolkit in {root} has no {name}")


def run(*command: str | Path, status: int = 0, env: dict[str, str] | None = None) -> str:
    """All that a program prints. It must end with `status`."""
    done = subprocess.run(
        command,
        env=os.environ | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def nvcc(*arguments: str | Path, status: int = 0) -> str:
    return run(program("nvcc"), *WARNINGS, f"-I{DIST / 'include'}", *arguments, status=status)


def link(output: Path, *arguments: str | Path) -> str:
    libraries = [f"-L{DIST / 'lib'}", "-ldevalloc", f"-L{toolkit_file('stubs/libcuda.so').parent}", "-lcuda"]
    return nvcc(*arguments, *libraries, f"-Xlinker=-rpath,{DIST / 'lib'}", "-o", output)


def example(folder: Path) -> Path:
    """Builds a copy of the CMake project."""
    source, build = shutil.copytree(CHECKOUT / "examples/cpp", folder / "source"), folder / "out"
    settings = [f"-DCMAKE_PREFIX_PATH={DIST}", f"-DCMAKE_CUDA_FLAGS={' '.join(WARNINGS)}"]
    run(program("cmake"), "-Werror=dev", "-S", source, "-B", build, *settings, env={"CUDACXX": program("nvcc")})
    run(program("cmake"), "--build", build, "--parallel")
    return build / "paths"


def code_in(page: str, language: str) -> list[str]:
    """The blocks of code in that language on a page of the manual."""
    return [rest.split("```")[0] for rest in (CHECKOUT / "docs" / page).read_text().split(f"```{language}\n")[1:]]
