"""edgernn record --port -"""

import io
import itertools
import re
import sys
from pathlib import Path
from typing import cast

import numpy as np
import soundfile

from edgernn.data.audio.arrays import FULL_SCALE
from edgernn.data.audio.files import read_pipe
from edgernn.data.utterances import UtteranceCutter
from edgernn.errors import InputError
from edgernn.formats.files import add_file, check_writable
from edgernn.formats.record import Record
from edgernn.graph.front_ends import SAMPLE_RATE
from edgernn.messages import note, warn

EXAMPLE = "arecord -q -t raw -f S16_LE -r 16000 -c 1 | edgernn record --port - --label NAME"
CLIPPED_LEVEL, MOST_CLIPPED = 32600, 3  # so many samples of a clip may be above that level
LOWEST_PEAK = -30.0  # dB of full scale
LONGEST_PHRASE = 3.0  # seconds


class RecordedClips(Record):
    out: str
    label: str
    speaker: str
    clips: list[str]
    seconds: float  # of audio, with its pauses


def record_audio(folder: Path, speaker: str, seconds: float | None) -> RecordedClips:
    """Save each utterance on standard input as a clip in the folder, whose name is the label."""
    if not re.fullmatch(r"[^\W_]{1,64}", speaker):  # training reads the name up to any other sign
        raise InputError(f"--speaker must be one word of letters and digits, unlike {speaker!r}.")
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError(f"--port - takes audio from a pipe, as in: {EXAMPLE}")
    check_writable(folder / f"{speaker}_1.wav")
    cutter, clips, heard = UtteranceCutter(), [], 0
    try:
        note(f"Say {folder.name!r} again and again, with a second's pause. Ctrl-C ends it.")
        for block in read_pipe(cast(io.BufferedReader, sys.stdin.buffer)):
            wanted = int(min(len(block), (seconds or np.inf) * SAMPLE_RATE - heard))
            heard += wanted
            for utterance in cutter.feed(block[:wanted]):
                clips.append(_save(utterance, folder, speaker))
            if wanted < len(block):
                break
    except KeyboardInterrupt:
        pass
    finally:  # also at SIGTERM
        clips += [_save(utterance, folder, speaker) for utterance in cutter.finish()]
    if not clips:
        raise InputError(
            f"Nothing was said in the {heard / SAMPLE_RATE:.1f} s of audio that came. Check the "
            f"microphone and its level, and pipe it in as in: {EXAMPLE}"
        )
    return RecordedClips(
        out=str(folder),
        label=folder.name,
        speaker=speaker,
        clips=clips,
        seconds=round(heard / SAMPLE_RATE, 3),
    )


def _save(samples: np.ndarray, folder: Path, speaker: str) -> str:
    wav = io.BytesIO()
    soundfile.write(wav, samples, SAMPLE_RATE, format="WAV")
    names = (f"{speaker}_{number}.wav" for number in itertools.count(1))
    path = add_file(folder, names, wav.getvalue())
    seconds = len(samples) / SAMPLE_RATE
    peak = 20 * np.log10(np.abs(samples - samples.mean()).max() / FULL_SCALE)
    note(f"{path.name}: {seconds:.1f} s, with its peak at {peak:.0f} dB")
    if np.sum(np.abs(samples.astype(int)) > CLIPPED_LEVEL) > MOST_CLIPPED:
        warn(f"{path.name} is clipped. Turn the microphone down, or move away from it.")
    if peak < LOWEST_PEAK:
        warn(f"{path.name} is very quiet. Turn the microphone up, or move nearer to it.")
    if seconds > LONGEST_PHRASE:
        warn(
            f"{path.name} is long for one phrase. Pause for longer, and check that raw audio is "
            "16 kHz mono."
        )
    return str(path)
