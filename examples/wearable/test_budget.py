"""What a release of the wearable must meet. `make test` builds what it needs, and runs it."""

import os
from pathlib import Path

import pytest

if "WEARABLE_BUILD" not in os.environ:
    pytest.skip("run `make test` in examples/wearable", allow_module_level=True)

BUILD = Path(os.environ["WEARABLE_BUILD"])
EXPORT, UPDATE = BUILD / "motion", BUILD / "retrained.weights"


def test_it_fits_and_keeps_up_at_4_mhz(edgernn_device):
    edgernn_device.bench(EXPORT, max_flash=40, max_ram=6, max_instructions=40_000, clock=4)


def test_the_update_is_bit_exact_on_running_firmware(edgernn_device):
    edgernn_device.verify(EXPORT, weights=UPDATE)


def test_the_update_is_accurate_on_new_people(edgernn_device):
    edgernn_device.evaluate(EXPORT, BUILD / "all", weights=UPDATE, min_accuracy=80)
