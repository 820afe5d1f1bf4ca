"""What the names of a model's inputs and outputs say about its state."""

import re
from functools import cache

STATE_WORDS = {"state", "h", "c", "cache", "memory", "mem", "carry", "buffer", "history", "past"}
# Words that tell a state's next value from the state itself, as in `h_prev` and `next_h`.
TIME_WORDS = {"next", "new", "updated", "final", "prev", "previous", "old", "init", "initial"}
# Words that only say which side of the model a tensor is on, or that an exporter adds.
SIDE_WORDS = {"in", "input", "inputs", "out", "output", "outputs", "n", "t", "serving", "default"}
DATA_WORDS = {"x", "u", "input", "data", "frame", "audio", "features", "signal", "samples"}
RESULT_WORDS = {"y", "out", "output", "result", "logits", "prob", "probs", "prediction", "score"}
SYNONYMS = {"hidden": "h", "states": "state", "caches": "cache"}
# As PyTorch's documentation has them: hx, hn, cx and cn.
SYNONYMS |= {state + suffix: state for state in "hc" for suffix in "xn"}


@cache
def _parts(name: str) -> tuple[str, ...]:
    """Words and numbers: `nextHidden_2` has next, h and 2."""
    name = re.sub(r"^onnx::\w+_", "", name)  # PyTorch names a tensor after whatever reads it
    parts = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_A-Za-z]+", name)
    return tuple(SYNONYMS.get(part.lower(), part.lower()) for part in parts)


def numbers_in(name: str) -> list[int]:
    return [int(part) for part in _parts(name) if part.isdecimal()]


@cache
def _stem(name: str) -> frozenset[str]:
    words = {part for part in _parts(name) if not part.isdecimal()} - TIME_WORDS - SIDE_WORDS
    return frozenset(words - {"state"} or words)


def likeness(state: str, output: str) -> int:
    """2 for `h1_in` and `h1_out`, 1 if only their numbers differ, as for `h0` and `hn`, else 0."""
    if not _stem(state) or _stem(state) != _stem(output):
        return 0
    return 2 if numbers_in(state) == numbers_in(output) else 1


@cache
def pair_score(state: str, output: str) -> int:
    """How well the names go together: from -1 for `h` and `logits`, to 5 for `h` and `next_h`."""
    score = 2 * likeness(state, output)
    if names_state(output):
        return score + 1
    return score - 1 if names_result(output) else score


def names_state(name: str) -> bool:
    return not (STATE_WORDS | TIME_WORDS).isdisjoint(_parts(name))


def names_data(name: str) -> bool:
    """Not `input_2`, which is what an exporter calls any input."""
    return DATA_WORDS.issuperset(_parts(name))


def names_result(name: str) -> bool:
    return RESULT_WORDS.issuperset(_parts(name))


def in_model_order(inputs: list[str], is_shuffled: bool) -> list[str] | None:
    """Where a file has shuffled its inputs, only names that count up still show their order."""
    if not is_shuffled:
        return inputs
    is_numbered = len({re.sub(r"[_\d]", "", name) for name in inputs}) == 1
    return sorted(inputs, key=numbers_in) if is_numbered else None
