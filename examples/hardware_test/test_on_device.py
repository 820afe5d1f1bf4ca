"""Hardware-in-the-loop tests of the example keyword model. docs/testing.md explains them.

On the emulated Cortex-M4:   pytest examples/hardware_test
On another emulated core:    pytest examples/hardware_test --edgernn-device=qemu-m55
On a board:                  edgernn export examples/keywords/model.keras --out kws
                             edgernn flash kws --device nucleo-f411re
                             pytest examples/hardware_test --edgernn-port=/dev/ttyACM0
"""

import numpy as np
import soundfile


def test_the_device_computes_what_the_laptop_does(edgernn_device, kws):
    edgernn_device.verify(kws)


def test_hiss_is_no_keyword(edgernn_device, kws, tmp_path):
    hiss = np.random.default_rng(0).normal(0, 0.01, 16_000)
    soundfile.write(tmp_path / "hiss.wav", hiss, 16_000)
    assert edgernn_device.spot(kws, tmp_path / "hiss.wav") == []
