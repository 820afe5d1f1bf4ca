"""The table behind TFLite's int16 LOGISTIC, laid out for a signed index."""

import numpy as np

SEGMENT_BITS = 6  # an argument of 1536 is 1.0, and the table has an entry every 1/24
HALF_LENGTH = 256

# TFLite's entries are the rounded sigmoid, except that these are one higher.
_ONE_HIGHER = np.r_[
    4, 8, 12, 14:18, 19:23, 25, 27:32, 33:36, 37, 39:42, 43:47, 49, 50, 54, 62:65, 66, 82, 86, 93,
    100, 103, 112, 116, 135,
]  # fmt: skip


def _signed_table() -> np.ndarray:
    upper = np.rint(65536 / (1 + np.exp(-np.arange(HALF_LENGTH + 1) / 24))).astype(np.int32)
    upper[_ONE_HIGHER] += 1
    upper = np.minimum(upper, 65534) - 32768  # where TFLite saturates
    return np.concatenate([-upper[:0:-1], upper]) + 1


# Entry HALF_LENGTH + i is sigmoid(i / 24) - 1/2 in Q16, plus 1 so that dropping a bit rounds.
SIGMOID_TABLE = _signed_table()
