"""Put an update's weights to use on a running device, and give the device its own back."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from edgernn.errors import CheckError, InputError, ToolError
from edgernn.formats.export_folder import Update
from edgernn.hardware.link import Command, DeviceRestarted, SerialLink
from edgernn.messages import progress
from firmware_export.blob import Blob
from firmware_export.kernels import KERNELS

PIECE_BYTES = 256
GIVE_BACK = 4  # a flag of USE_WEIGHTS
# What USE_WEIGHTS replies: the loader's status, the id in use, the room, and the kernel's name.
WEIGHTS_REPLY = struct.Struct("<III8s")
# By NAME_weights_status.
FAULTS = ("", "address", "format", "size", "checksum", "shape", "core", "range of numbers")


def use_weights(link: SerialLink, update: Update | None) -> None:
    """With no update, the device takes its built-in weights."""
    _, _, room, name = _use_stored(link, 0)
    if update is None:
        return
    blob, kernel = Blob.from_bytes(update.blob), name.rstrip(b"\0").decode("ascii", "replace")
    if kernel not in blob.sections:
        target = next((each.target for each in KERNELS if each.name == kernel), kernel)
        raise InputError(
            f"{update.path} has no weights for this device's core. Make it again with "
            f"`edgernn update --target {target}`."
        )
    data = blob.only(kernel).to_bytes()
    if len(data) > room:
        raise InputError(
            f"The weights take {len(data):,} bytes, and the firmware's runner has room for "
            f"{room:,}. Use a device with more memory."
        )
    for start in progress(range(0, len(data), PIECE_BYTES), "Sending the weights"):
        piece = data[start : start + PIECE_BYTES]
        link.request(Command.STORE_WEIGHTS, start.to_bytes(4, "little") + piece)
    status, in_use, _, _ = _use_stored(link, len(data))
    if status or in_use != blob.id:
        fault = FAULTS[status] if 0 < status < len(FAULTS) else "id"
        raise CheckError(f"The device refused {update.path}: it found a wrong {fault}.")


@contextmanager
def weights_given_back(link: SerialLink) -> Iterator[None]:
    """After the block, the firmware has the weights that it had before, if it still answers."""
    try:
        yield
    except ToolError:  # the link has failed, or the firmware is another
        raise
    except BaseException:
        with suppress(ToolError):
            link.request(Command.USE_WEIGHTS, bytes(4), GIVE_BACK)
        raise
    with suppress(DeviceRestarted):  # it has then chosen its weights anew
        link.request(Command.USE_WEIGHTS, bytes(4), GIVE_BACK)


def _use_stored(link: SerialLink, size: int) -> tuple[int, int, int, bytes]:
    return WEIGHTS_REPLY.unpack(link.request(Command.USE_WEIGHTS, size.to_bytes(4, "little")))
