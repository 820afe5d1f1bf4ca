"""Take the user's data out of what older exports left in a folder, since users ship the folder."""

import re
from pathlib import Path

from edgernn.exporter.transaction import remove_empty_folders, rewrite
from edgernn.formats.export_folder import MANIFEST, SAMPLES

# Real validation values. An edited manifest need not be JSON any more, so it is taken as text.
SERIES = re.compile(rb'("(?:true|predicted)"\s*:\s*)\[[^\[\]]*\]')


def clear_replaced_files(folder: Path) -> None:
    """In extras/replaced_N, deletes any real samples and empties each manifest's series."""
    for replaced in folder.glob("extras/replaced_*"):
        samples, manifest = replaced / SAMPLES, replaced / MANIFEST
        if manifest.is_file():
            text = manifest.read_bytes()
            cleared = SERIES.sub(rb"\1[]", text)
            if cleared != text:
                rewrite(folder, manifest, cleared)
        if samples.is_file():
            samples.unlink()
        # That may leave an empty folder, and so may a kill just before a file was moved aside.
        remove_empty_folders(folder, [replaced, *replaced.rglob("*")])
