"""The header, the library and the CMake package, without a GPU."""

import ctypes
import re
from pathlib import Path

import pytest
from tools import DIST, HERE, example, link, nvcc, program, run, toolkit_file

WAYS = {
    "whole": ["-arch=sm_75", "-std=c++11", "-Xcompiler=-fno-exceptions"],
    "relocatable": ["-arch=sm_80", "-rdc=true", "-std=c++20"],
    "link-time": ["-arch=sm_90", "-rdc=true", "-dlto"],
    "debug": ["-arch=sm_90", "-G"],
}


@pytest.mark.parametrize("way", WAYS)
def test_several_files_build_without_a_warning(way: str, tmp_path: Path) -> None:
    main = tmp_path / "main.cu"
    main.write_text(f'#include "{HERE}/calls.cuh"\nint main() {{ devalloc::heap heap(1 << 20); }}\n')
    assert link(tmp_path / "main", *WAYS[way], main, HERE / "other.cu") == ""


def test_kernels_take_no_more_registers_than_in_rust(tmp_path: Path) -> None:
    log = nvcc("-arch=sm_90", "-cubin", "--resource-usage", HERE / "w1.cu", "-o", tmp_path / "w1.cubin")
    registers = dict(re.findall(r"entry function '(\w+)'.*?Used (\d+) registers", log, re.DOTALL))
    # A GPU hands them out in eights.
    assert int(registers["alloc_each"]) <= 40
    assert int(registers["free_each"]) <= 32
    assert set(re.findall(r"(\d+) bytes spill", log)) == {"0"}


def test_it_compiles_inside_extern_c_and_keeps_one_warp_barrier(tmp_path: Path) -> None:
    source = tmp_path / "pycuda.cu"
    source.write_text(f'extern "C" {{\n#include "{HERE}/calls.cuh"\n}}\n')
    assert nvcc("-arch=sm_90", "-ptx", source, "-o", tmp_path / "out.ptx") == ""
    assert (tmp_path / "out.ptx").read_text().count("bar.warp.sync") == 1


@pytest.mark.parametrize("options", [["-arch=sm_120", "-std=c++11"], ["-arch=compute_75", "-rdc=true"]], ids=" ".join)
def test_nvrtc_needs_no_other_header(options: list[str]) -> None:
    nvrtc, unit, size = ctypes.CDLL(str(toolkit_file("libnvrtc.so*"))), ctypes.c_void_p(), ctypes.c_size_t()
    source = (HERE / "calls.cuh").read_bytes()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(unit), source, b"calls.cu", 0, None, None) == 0
    arguments = [option.encode() for option in [*options, f"-I{DIST / 'include'}"]]
    status = nvrtc.nvrtcCompileProgram(unit, len(arguments), (ctypes.c_char_p * len(arguments))(*arguments))
    nvrtc.nvrtcGetProgramLogSize(unit, ctypes.byref(size))
    nvrtc.nvrtcGetProgramLog(unit, log := ctypes.create_string_buffer(size.value))
    assert (status, log.value.decode()) == (0, "")


def test_the_cmake_example_builds_and_says_that_there_is_no_gpu(tmp_path: Path, stub_driver: dict[str, str]) -> None:
    assert run(example(tmp_path), status=1, env=stub_driver).startswith("error: no GPU: ")


def test_c_gets_codes_and_messages(tmp_path: Path, stub_driver: dict[str, str]) -> None:
    flags = [
        "-std=c99",
        "-pedantic",
        "-Wall",
        "-Wextra",
        "-Werror",
        f"-I{DIST / 'include'}",
        f"-Wl,-rpath,{DIST / 'lib'}",
    ]
    run(program("cc"), *flags, HERE / "refusals.c", DIST / "lib/libdevalloc.so", "-o", tmp_path / "c", env=stub_driver)
    assert run(tmp_path / "c", env=stub_driver) == ""
