"""The bands that edgernn's own denoisers hear, and give a gain for.

A model is saved with their name, so any change to these numbers needs a new name.
"""

import numpy as np

from edgernn.graph.spectra import triangles

NAME = "speech-bands-1"
SAMPLE_RATE = 16_000
WINDOW, HOP = 512, 256  # samples, under a square-root Hann window
# The bin at the top of each band. Up to 1 kHz a band is one bin, which shows a voice's harmonics.
CENTRES = np.r_[0:32, 32:64:2, 64:128:4, 128:200:8, 200:257:14]
BANDS = len(CENTRES)
# (bands, bins). Each bin's weights sum to 1, so they also spread the gains over the bins.
MATRIX = triangles(np.r_[-1, CENTRES, WINDOW], np.arange(WINDOW // 2 + 1))
MEANS = MATRIX / MATRIX.sum(axis=1, keepdims=True)
# A feature is log2(1 + mean power / FLOOR), for samples in ±1. So silence gives 0, as a causal
# convolution pads with. The floor is the power of white noise of one sample step.
FLOOR = WINDOW / 2 / 32768**2
# The least and the greatest features. No bin is larger than the window is long.
EXTREMES = np.outer([0, np.log2(WINDOW**2 / FLOOR)], np.ones(BANDS)).astype(np.float32)
