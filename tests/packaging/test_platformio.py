import os
import subprocess
import sys
import tarfile

from tests.hardware.models import export_model

# To check a licence's name, PlatformIO fetches the SPDX list. This gives it a list instead.
PIO = """
from platformio.__main__ import main
from platformio.package.manifest.schema import ManifestSchema

ManifestSchema.load_spdx_licenses = lambda _: {"licenses": [{"licenseId": "Apache-2.0"}]}
raise SystemExit(main())
"""
OFFLINE = {
    "PLATFORMIO_SETTING_ENABLE_TELEMETRY": "no",
    "PLATFORMIO_DISABLE_UPGRADE_CHECK": "true",
}


def test_pio_validates_and_packs_the_export(tmp_path):
    export, package = (
        export_model(tmp_path / "my library", labels=["a", "b"]),
        tmp_path / "net.tar.gz",
    )
    subprocess.run(
        [sys.executable, "-c", PIO, "pkg", "pack", export, "--output", package],
        env=os.environ | OFFLINE | {"PLATFORMIO_CORE_DIR": str(tmp_path / "core")},
        check=True,
    )
    with tarfile.open(package) as archive:
        packed = set(archive.getnames())
    sources = [*export.glob("src/*"), *export.glob("examples/*/*"), export / "library.json"]
    assert {path.relative_to(export).as_posix() for path in sources} <= packed
