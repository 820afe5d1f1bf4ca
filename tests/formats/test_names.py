"""What a saved file says does not hang on what the source calls things, or on today's compiler."""

import json
import zipfile
from dataclasses import MISSING, fields
from pathlib import Path

import pytest

import edgernn
from edgernn.formats.graphs import RECORDS

FOLDER = Path(__file__).parent


def test_every_released_record_keeps_its_name_and_its_fields():
    """graph_fields.json has what was released. Add to it, but change nothing that is there."""
    for name, released in json.loads((FOLDER / "graph_fields.json").read_text()).items():
        present = {field.name: field for field in fields(RECORDS[name])}
        assert present.keys() >= set(released.split()), name
        for added in present.keys() - set(released.split()):
            assert (present[added].default, present[added].default_factory) != (MISSING,) * 2, added


def test_an_old_folder_is_measured_and_verified_from_its_own_c(tmp_path, monkeypatch):
    with zipfile.ZipFile(FOLDER / "version_1_pooling.zip") as archive:
        archive.extractall(tmp_path)
    monkeypatch.delattr("firmware_export.lower.lower_step")
    report = edgernn.bench(tmp_path / "export")
    layers = {row["layer"]: row["instructions"] for row in report["layers"]}
    assert list(layers) == ["conv", "pool", "memory", "head", "(other)"]
    assert sum(layers.values()) == pytest.approx(report["instructions_per_step"], rel=0.02)
    assert edgernn.verify(tmp_path / "export")["passed"]
