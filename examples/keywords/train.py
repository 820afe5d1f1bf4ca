"""The recipe of model.keras: python examples/keywords/train.py SPEECH_COMMANDS ARABIC BACKGROUND

ARABIC is a folder of clips from the Arabic Speech Commands data set. None is a keyword, so they
teach what another language's words sound like. A size and a file name may follow, to make another
size of the model.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import edgernn

KEYWORDS = ["yes", "no", "up", "down", "left", "right", "stop", "go"]
EPOCHS = 50

english, arabic, background, *other = sys.argv[1:]
size, out = other or ("medium", Path(__file__).with_name("model.keras"))
with tempfile.TemporaryDirectory() as clips:
    shutil.copytree(english, clips, dirs_exist_ok=True)
    shutil.copytree(arabic, Path(clips, "arabic"))
    report = edgernn.train(
        clips, keywords=KEYWORDS, background=background, size=size, epochs=EPOCHS, out=out
    )
print(*report.thresholds, sep="\n")
