"""The recipe of model.keras: python examples/noise_suppression/train.py BACKGROUND

README.md says what BACKGROUND holds. It takes about an hour and a half on one core.
"""

import sys
from pathlib import Path

import edgernn

(background,) = sys.argv[1:]
model = Path(__file__).with_name("model.keras")
edgernn.train(denoise=True, background=background, epochs=80, out=model)
