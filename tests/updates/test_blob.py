"""A blob reads back as the model that it was made from, in every kernel's layout."""

from dataclasses import replace

import numpy as np
import pytest

from firmware_export.blob import BadBlob, Blob, is_packed, read_model
from firmware_export.kernels import KERNELS, PORTABLE
from firmware_export.numbers import numbers_of
from tests.engines.random_models import Builder, expected_steps, hard_rows
from tests.updates import random_updates
from tests.updates.random_updates import blob_of, updatable, with_other_numbers


def in_tiles_and_blocks():
    build = Builder(0, input_size=50)
    build.cell("gru", 35, 21)
    build.depthwise(build.history(4, build.vector(48)), 48)
    return updatable(build.model())


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
@pytest.mark.parametrize("make", [random_updates.network, in_tiles_and_blocks])
def test_it_reads_back_exactly(make, kernel):
    built_in = make()
    new, rows = with_other_numbers(built_in, 0), hard_rows(built_in, 0, steps=12)
    found = read_model(Blob.from_bytes(blob_of(new, kernel).to_bytes()), built_in)
    np.testing.assert_equal(expected_steps(found, rows), expected_steps(new, rows))
    for ours, theirs in zip(numbers_of(found), numbers_of(new), strict=True):
        if is_packed(ours):
            np.testing.assert_equal(ours.value.weights, theirs.value.weights)
            np.testing.assert_equal(ours.value.bias, theirs.value.bias)


def test_every_flipped_bit_and_every_cut_is_refused():
    data = blob_of(updatable(random_updates.alarm()), PORTABLE).to_bytes()
    for place in range(len(data)):
        flipped = data[:place] + bytes([data[place] ^ 1 << place % 8]) + data[place + 1 :]
        for damaged in (flipped, data[:place]):
            with pytest.raises(BadBlob, match=r"damaged|not a file of weights"):
                Blob.from_bytes(damaged)


def test_a_changed_number_under_a_valid_checksum_is_refused_on_the_host():
    model = updatable(random_updates.alarm())
    blob = blob_of(model, PORTABLE)
    section = blob.sections["portable"]
    for place in range(8, len(section), 7):  # beyond the id and the known answer
        forged = section[:place] + bytes([section[place] ^ 0x80]) + section[place + 1 :]
        with pytest.raises(BadBlob), np.errstate(all="ignore"):
            read_model(replace(blob, sections={"portable": forged}), model)
