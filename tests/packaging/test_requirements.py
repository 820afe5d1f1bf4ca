"""The Pythons and computers that edgernn installs on, and what it says on others."""

import platform
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

import edgernn
from edgernn import ToolError
from edgernn.tasks import choice

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def python_that_is(version, folder):
    path = folder / "python"
    path.write_text(f"#!/bin/sh\necho {version}\n")
    path.chmod(0o755)
    return path


def is_accepted(python):
    return subprocess.run([ROOT / "scripts" / "check-python", python]).returncode == 0


def test_make_and_pip_accept_the_same_pythons(tmp_path):
    versions = [f"3.{minor}" for minor in range(9, 20)]
    by_make = [version for version in versions if is_accepted(python_that_is(version, tmp_path))]
    assert by_make == list(SpecifierSet(PROJECT["requires-python"]).filter(versions))
    assert is_accepted(sys.executable)


def test_make_names_a_python_that_is_too_new_and_makes_no_environment(tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    for file in ("Makefile", "pyproject.toml"):
        shutil.copy(ROOT / file, tmp_path)
    command = ["make", ".venv/core", f"PYTHON={python_that_is('3.15', tmp_path)}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode and "is 3.15" in done.stderr and "PYTHON=python3.14" in done.stderr
    assert "venv" not in done.stdout


@pytest.mark.parametrize(
    ("system", "machine", "python", "expected"),
    [
        ("linux", "x86_64", "3.14", {"ai-edge-litert", "tensorflow-cpu", "onnxruntime"}),
        ("linux", "aarch64", "3.11", {"ai-edge-litert", "tensorflow", "onnxruntime"}),
        ("darwin", "arm64", "3.14", {"ai-edge-litert", "tensorflow", "onnxruntime"}),
        ("darwin", "x86_64", "3.13", {"onnxruntime"}),
        ("darwin", "x86_64", "3.14", set()),
    ],
)
def test_each_computer_is_asked_only_for_runtimes_that_it_has(system, machine, python, expected):
    extras = PROJECT["optional-dependencies"]
    computer = {"sys_platform": system, "platform_machine": machine, "python_version": python}
    asked = {
        requirement.name
        for requirement in map(
            Requirement, PROJECT["dependencies"] + extras["train"] + extras["onnx"]
        )
        if not requirement.marker or requirement.marker.evaluate(computer)
    }
    assert asked & {"ai-edge-litert", "tensorflow", "tensorflow-cpu", "onnxruntime"} == expected


def test_an_intel_mac_is_not_told_to_install_tensorflow(tmp_path, monkeypatch):
    monkeypatch.setattr(choice, "find_spec", lambda _: None)
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    with pytest.raises(ToolError, match=r"Intel Macs.*Train on Linux"):
        edgernn.train(say="hey lantern", out=tmp_path / "model.keras")
