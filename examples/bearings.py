"""Hear a damaged bearing under a sound one: python examples/bearings.py FOLDER

The folder holds normal.wav, and a WAV of each damaged bearing at the same rate. The first half of
normal.wav is learnt. Each damaged bearing is then added to the second half, 10 and 20 dB under it.
The export stays in build/bearings/export.
"""

import sys
from pathlib import Path

import numpy as np
import soundfile

import edgernn

folder, work = Path(sys.argv[1]), Path("build/bearings")
work.mkdir(parents=True, exist_ok=True)
sound, rate = soundfile.read(folder / "normal.wav")
learnt, later = np.array_split(sound, 2)
soundfile.write(work / "normal.wav", learnt, rate)
edgernn.train(work / "normal.wav", anomaly=True, out=work / "model.keras")
edgernn.export(work / "model.keras", out=work / "export")


def share_in_alarm(samples: np.ndarray) -> float:
    soundfile.write(work / "later.wav", samples, rate)
    events = edgernn.spot(work / "export", work / "later.wav").detections
    return sum(event.end_row - event.row for event in events) / len(samples)


print(f"The sound bearing: {share_in_alarm(later):.1%} false alarms")
for path in sorted(set(folder.glob("*.wav")) - {folder / "normal.wav"}):
    damaged = soundfile.read(path)[0][: len(later)]
    for decibels in (10, 20):
        gain = later.std() / damaged.std() * 10 ** (-decibels / 20)
        share = share_in_alarm(later[: len(damaged)] + gain * damaged)
        print(f"{path.stem}, {decibels} dB under: {share:.1%} in alarm")
