"""Find the voices that --voices names, or all that can be had."""

import re
from pathlib import Path

from edgernn.errors import EdgernnError, InputError, ToolError
from edgernn.messages import listed, note, warn
from edgernn.voices import espeak, flite, piper
from edgernn.voices.voice import Voice

HUB_REPOSITORY = "rhasspy/piper-voices"
HUB_VOICES = ("en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high")
HUB_NAME = re.compile(r"(en_[A-Z]{2})-(\w+)-(x_low|low|medium|high)")
PROGRAMS = {espeak.ENGINE: espeak.espeak_voices, flite.ENGINE: flite.flite_voices}


def find_voices(choice: str | None = None) -> list[Voice]:
    """`choice` lists engines, voices and folders, with commas. Each of them must be found."""
    voices = espeak.espeak_voices()  # every engine gets its phonemes from espeak-ng
    if choice is None:
        missing: dict[str, list[str]] = {}  # the names for each reason
        for name in (flite.ENGINE, *HUB_VOICES):
            try:
                voices += _named(name)
            except EdgernnError as error:
                missing.setdefault(str(error), []).append(name)
        for reason, lacking in missing.items():
            warn(f"Without {listed(lacking)}, real speakers will be missed more often. {reason}")
        return voices
    names = dict.fromkeys(name.strip() for name in choice.split(","))
    return list({voice.name: voice for name in names for voice in _named(name)}.values())


def _named(name: str) -> list[Voice]:
    engine = name.partition("/")[0]
    if engine in PROGRAMS:
        offered = PROGRAMS[engine]()
        if voices := [voice for voice in offered if name in (engine, voice.name)]:
            return voices
        raise InputError(f"There is no {name}. Choose from {', '.join(v.name for v in offered)}.")
    if name == piper.ENGINE:
        return [_from_hub(own) for own in HUB_VOICES]
    if HUB_NAME.fullmatch(name):
        return [_from_hub(name)]
    path = Path(name).expanduser()
    models = sorted(path.rglob("*.onnx")) if name and path.is_dir() else [path]
    if not models or not all(model.suffix == ".onnx" and model.is_file() for model in models):
        raise InputError(
            f"--voices takes espeak-ng, flite, piper, a Piper voice such as {HUB_VOICES[0]}, or a "
            f"folder with Piper's .onnx and .onnx.json files. {name!r} is none of those."
        )
    return [piper.PiperVoice(model, model.with_suffix(".onnx.json")) for model in models]


def _from_hub(name: str) -> Voice:
    settings = _hub_file(name, ".onnx.json")
    return piper.PiperVoice(_hub_file(name, ".onnx"), settings)


def _hub_file(name: str, suffix: str) -> Path:
    """The hub is asked only for what is not in its cache, so nothing waits when offline."""
    try:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
    except ImportError as error:
        raise ToolError(
            'Piper needs huggingface_hub. In edgernn\'s folder: pip install ".[voices]"'
        ) from error
    path = f"en/{name.replace('-', '/')}/{name}{suffix}"
    if isinstance(cached := try_to_load_from_cache(HUB_REPOSITORY, path), str):
        return Path(cached)
    note(f"Downloading {name}{suffix} from {HUB_REPOSITORY}.")
    try:
        return Path(hf_hub_download(HUB_REPOSITORY, path))
    except Exception as error:  # its errors differ with its version and its HTTP library
        raise ToolError(
            f"Cannot download {name} ({type(error).__name__}). Try again when online, or get its "
            f".onnx and .onnx.json from https://huggingface.co/{HUB_REPOSITORY} and give their "
            "folder in --voices."
        ) from error
