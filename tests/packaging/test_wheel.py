"""The wheel, installed away from the checkout, beside nothing but what it says that it needs."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from edgernn import __version__
from tests.hardware.models import export_model

ROOT = Path(__file__).parents[2]
PACKAGES = {
    "edgernn": "edgernn",
    "firmware_export": "firmware_export",
    "devices": "edgernn_devices",
}
PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")


def link_requirements(distribution, site):
    """Links what it needs, and so on down, from this environment, which saves any download."""
    for requirement in map(Requirement, distribution.requires or []):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            needed = metadata.distribution(requirement.name)
            names = {file.parts[0] for file in needed.files} - {"..", "__pycache__"}
            if new := [name for name in names if not (site / name).exists()]:
                for name in new:
                    (site / name).symlink_to(needed.locate_file(name))
                link_requirements(needed, site)


def test_the_wheel_exports_and_verifies_without_the_train_extra(tmp_path):
    source, environment = tmp_path / "a checkout", tmp_path / "an environment"
    for folder in PACKAGES:
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, source)
    shipped = {
        f"{package}/{path.relative_to(source / folder).as_posix()}"
        for folder, package in PACKAGES.items()
        for path in (source / folder).rglob("*")
        if path.is_file()
    }
    alone = ("--no-index", "--no-deps", "--no-build-isolation")
    subprocess.run([*PIP, "wheel", *alone, "--wheel-dir", tmp_path, source], check=True)
    shutil.rmtree(source)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == shipped

    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    subprocess.run([*PIP, "--python", environment, "install", *alone, wheel], check=True)
    (site,) = environment.glob("lib/*/site-packages")
    link_requirements(metadata.Distribution.at(*site.glob("edgernn-*.dist-info")), site)

    def edgernn(*arguments):
        command = [environment / "bin" / "edgernn", *arguments]
        variables = os.environ | {"PYTHONPATH": "", "TMPDIR": str(environment)}
        return subprocess.run(
            command, cwd=tmp_path, env=variables, capture_output=True, text=True, check=False
        )

    assert edgernn("--version").stdout == f"edgernn {__version__}\n"
    assert wheel.name.startswith(f"edgernn-{__version__}-")

    export_model(tmp_path / "my model", labels=["yes", "no"])
    exported = edgernn("export", "my model.keras", "--out", "my export")
    assert exported.returncode == 0, exported.stderr
    verified = edgernn("verify", "my export", "--device", "qemu-m4", "--json")
    assert verified.returncode == 0, verified.stderr
    assert json.loads(verified.stdout)["passed"]

    refused = edgernn("train", tmp_path)
    assert refused.returncode == 3, refused.stderr
    (line,) = refused.stderr.splitlines()
    assert "train" in line
