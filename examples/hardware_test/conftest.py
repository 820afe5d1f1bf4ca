from pathlib import Path

import pytest

import edgernn


@pytest.fixture(scope="session")
def kws(tmp_path_factory):
    """The example model's export. A model always gives the same bytes, so yours can be flashed."""
    folder = tmp_path_factory.mktemp("export") / "kws"
    edgernn.export(Path(__file__).parents[1] / "keywords" / "model.keras", out=folder)
    return folder
