"""The library as a C programmer gets it: installed, and found through pkg-config."""

import os
import re
import subprocess
from pathlib import Path

import pytest


def output(*command, **options):
    return subprocess.check_output([*map(str, command)], text=True, **options)


@pytest.fixture(scope="module")
def prefix(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    output("cmake", "--install", Path(program).parent.parent, "--prefix", folder)
    return folder


def test_a_program_builds_against_the_installed_library(prefix, root, tmp_path):
    (description,) = prefix.rglob("firstfault.pc")
    env = {**os.environ, "PKG_CONFIG_PATH": description.parent}
    flags = output("pkg-config", "--cflags", "--libs", "firstfault", env=env).split()
    (tmp_path / "job.log").write_text("CUDA error: unspecified launch failure\n")
    output(
        "cc",
        "-std=c11",
        "-pedantic",
        "-Wall",
        "-Werror",
        root / "examples/diagnose.c",
        *flags,
        cwd=tmp_path,
    )
    said = output(
        tmp_path / "a.out", tmp_path / "job.log", env={"LD_LIBRARY_PATH": description.parent.parent}
    )
    assert said == "cuda.launch-failed: run it again\n"


def test_the_library_exports_the_header_and_nothing_else(prefix):
    (library,) = prefix.rglob("libfirstfault.so")
    exported = {
        line.split()[-1] for line in output("nm", "-D", "--defined-only", library).splitlines()
    }
    header = (prefix / "include/firstfault.h").read_text()
    assert exported == set(re.findall(r"FIRSTFAULT_API[^;(#]*\b(firstfault_\w+)\(", header))


def test_the_cli_comes_with_its_manual_and_needs_no_environment(prefix):
    assert output(prefix / "bin/firstfault", "--version", env={}).startswith("firstfault 0.")
    assert (prefix / "share/man/man1/firstfault.1").read_text().startswith(".TH FIRSTFAULT")
    assert "complete" in (prefix / "share/bash-completion/completions/firstfault").read_text()
