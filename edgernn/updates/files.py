"""Open an export with the weights of an update in place of its own."""

from dataclasses import replace
from pathlib import Path

from edgernn.errors import InputError
from edgernn.formats.export_folder import Export, Update, open_export
from edgernn.formats.files import AnyPath
from firmware_export.blob import BadBlob, Blob, layout_checksums, read_model
from firmware_export.kernels import KERNELS

LARGEST_FILE = 1 << 30  # bytes


def open_updatable(path: AnyPath) -> Export:
    export = open_export(path)
    if not export.model.is_updatable:
        raise InputError(
            f"{export.folder} takes no updates: its weights are fixed in its code. Export with "
            "--updatable, and build the firmware from that."
        )
    stated = export.code.layout_checksums
    if layout_checksums(export.model, [k for k in KERNELS if k.name in stated]) != stated:
        raise InputError(
            f"The firmware from {export.folder} stores its weights in another way than this "
            "edgernn does. Use the version that its edgernn.json names."
        )
    return export


def open_with_weights(path: AnyPath, weights: AnyPath | None) -> Export:
    """Its model is read from the very bytes that a device would get."""
    if weights is None:
        return open_export(path)
    export, file = open_updatable(path), Path(weights)
    try:
        with file.open("rb") as opened:
            blob = Blob.from_bytes(opened.read(LARGEST_FILE))
        if blob.fingerprint != export.manifest.fingerprint:
            raise BadBlob(
                f"has the shape of another export: {blob.fingerprint!r}, where {export.folder} is "
                f"{export.manifest.fingerprint!r}"
            )
        model = read_model(blob, export.model)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    except BadBlob as error:
        raise InputError(f"{file} {error}. Make it again with `edgernn update`.") from error
    # The marks of the export's training data say nothing of an update's.
    manifest = replace(export.manifest, training=replace(export.notes, seen=None))
    return Export(export.folder, manifest, Update(file, blob.to_bytes(), model))
