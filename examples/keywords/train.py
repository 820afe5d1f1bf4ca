"""The recipe of model.keras: python examples/keywords/train.py SPEECH_COMMANDS BACKGROUND

A size and a file name may follow, to make another size of it.
"""

import sys
from pathlib import Path

import edgernn

KEYWORDS = ["yes", "no", "up", "down", "left", "right", "stop", "go"]

clips, background, *other = sys.argv[1:]
size, out = other or ("medium", Path(__file__).with_name("model.keras"))
report = edgernn.train(clips, keywords=KEYWORDS, background=background, size=size, out=out)
print(*report.thresholds, sep="\n")
