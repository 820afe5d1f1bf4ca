"""Piper's neural voices, which are the most like people and the slowest."""

# ruff: noqa: RUF001 (the letters that look like others are IPA)

import json
from pathlib import Path

import numpy as np

from edgernn.errors import InputError, ToolError
from edgernn.voices.accents import WITHOUT_R, pick, without_r
from edgernn.voices.phonemes import Word, bare, transcribe, written
from edgernn.voices.piper_graph import LONGEST, NOISE, STRETCH, open_network
from edgernn.voices.voice import Delivery

ENGINE = "piper"
# The rest of a sentence, in IPA, which the network reads but gives no time to.
OPENINGS = ("and ðˈɛn ʃiː sˈɛd, ", "wˈɛn ðeɪ kˈeɪm bˈak, ", "ɪt wɒz lˈeɪt ɪn ðə nˈaɪt. ")
CLOSINGS = ("", " ʃiː sˈɛd tə ðɛm.", " kˈʌm ɪn and sˈɪt dˈaʊn.")
IPA_VOWELS = "aeiouæɐɑɒɔəɚɛɜɪʊʌᵻ"
START, END, GAP = "^", "$", "_"  # a gap follows every symbol
NOISE_SIZE = 1 << 18  # enough for 15 s
MOST_FRAMES = 14.0  # for an id; a frame is about 12 ms
SOUND_NOISES, LENGTH_NOISES = (0.3, 0.8), (0.2, 0.9)
CALLING_STRETCHES = (1.5, 2.5)


class PiperVoice:
    def __init__(self, model: Path, settings: Path) -> None:
        self.name, self.engine = model.stem, ENGINE
        try:
            config = json.loads(settings.read_bytes())
            self._ids = {symbol: list(ids) for symbol, ids in config["phoneme_id_map"].items()}
            self._accent = str(config["espeak"]["voice"])
            self._rate = int(config["audio"]["sample_rate"])
            self._speakers = int(config["num_speakers"])
            is_slow = config["audio"].get("quality") == "high"
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(
                f"{settings} is missing, or is not a Piper voice's settings. Get it from where "
                f"{model.name} came."
            ) from error
        if self._accent.split("-")[0] != "en":
            raise InputError(f"{model} does not speak English. Leave it out of --voices.")
        self.weight = min(self._speakers, 8) * (0.2 if is_slow else 1.0)
        self._network = open_network(model)

    def speak(self, delivery: Delivery, rng: np.random.Generator) -> tuple[np.ndarray, int]:
        opening = START + pick(OPENINGS, rng)
        phrase = self._ipa(delivery)
        symbols = opening + phrase + delivery.ending + pick(CLOSINGS, rng) + END
        stretch = np.zeros(len(symbols), np.float32)
        # The space before the phrase and the mark after it hold its first and last moments.
        stretch[len(opening) - 1 : len(opening) + len(phrase) + 1] = delivery.slowness
        if delivery.is_called:
            last_vowel = len(opening) + max(map(phrase.rfind, IPA_VOWELS))
            stretch[last_vowel] *= rng.uniform(*CALLING_STRETCHES)

        id_lists = [self._ids[own] + self._ids[GAP] if own in self._ids else [] for own in symbols]
        ids = np.array([[own for id_list in id_lists for own in id_list]], np.int64)
        scales = [rng.uniform(*SOUND_NOISES), 1, rng.uniform(*LENGTH_NOISES)]
        inputs = {
            "input": ids,
            "input_lengths": np.array([ids.size], np.int64),
            "scales": np.array(scales, np.float32),
            NOISE: rng.standard_normal(NOISE_SIZE, np.float32),
            STRETCH: np.repeat(stretch, [len(id_list) for id_list in id_lists]),
            LONGEST: np.array([MOST_FRAMES], np.float32),
        }
        if self._speakers > 1:
            inputs["sid"] = rng.integers(self._speakers, size=1)
        try:
            return self._network.run(None, inputs)[0].ravel(), self._rate
        except Exception as error:  # onnxruntime's errors have no other base class
            raise ToolError(f"{self.name} failed: {error}") from error

    def _ipa(self, delivery: Delivery) -> str:
        """In the symbols of the accent that the voice learnt from, since it knows no others."""
        words = delivery.words
        if not delivery.is_american:
            words = tuple(map(without_r, words))
        elif not self._accent.startswith("en-us"):
            words = tuple(map(_with_r_spelt_out, words))
        spoken = transcribe([written(words, "|")], self._accent, "--ipa")[0].replace("r", "ɹ")
        pause = delivery.pauses_after
        return " ".join(
            word + "," if index == pause else word for index, word in enumerate(spoken.split())
        )


def _with_r_spelt_out(word: Word) -> Word:
    """British symbols end "sofa" and "sober" alike, which leaves an American voice to guess."""
    if word[-1] == "@":
        word = (*word[:-1], "a#")
    result: Word = ()
    for own, following in zip(word, [*word[1:], ""], strict=True):
        result += (own, "r") if bare(own) in WITHOUT_R and following != "r" else (own,)
    return result
