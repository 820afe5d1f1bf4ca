"""edgernn.json in an export folder. docs/export-folder.md explains each key.

A key with a default is one that some exports of version 1 lack.
"""

from dataclasses import field
from typing import Any

from edgernn.formats.notes import Notes
from edgernn.formats.record import Record, optional

FORMAT_VERSION = 2


class PortEntry(Record):
    name: str
    shape: list[int]
    row_offset: int
    row_size: int
    scale: list[float]
    offset: list[float]
    range: list[int]
    vocabulary: int
    mask_value: float | None
    softmax: bool
    argmax: bool = False


class LengthEntry(Record):
    times: int
    add: int
    divisor: int
    most: int | None = None
    parts: list["LengthEntry"] = field(default_factory=list)


class FeedEntry(Record):
    buffer: str
    width: int
    length: LengthEntry
    frames: int
    first: int
    reverse: bool
    edge: bool


class ResultEntry(Record):
    buffer: str
    width: int
    length: LengthEntry
    skip: int
    last: bool
    reverse: bool
    frames: int


class StateEntry(Record):
    layer: str
    size: int


class StageEntry(Record):
    tflite: str
    arena_bytes: int | None = None
    feeds: list[FeedEntry]
    results: list[ResultEntry]
    states: list[StateEntry]


class AudioEntry(Record):
    sample_rate: int
    window: int
    hop: int
    front_end: str = "log-mel-1"
    hops_per_step: int = 1
    gate: bool = False
    clip_samples: int | None = optional()  # of a model that hears clips
    delay_samples: int | None = optional()  # of one that gives samples


class CodeEntry(Record):
    """What `verify` and `bench` must know of the folder's C, whichever release wrote it."""

    layers: dict[str, str]  # the user's name for the layer that each function computes
    state_offsets: dict[str, int]  # in elements, by the graph's name for the value
    state_size: int
    # The width of a frame of each history that is a ring. The next element names its oldest frame.
    ring_widths: dict[str, int] = field(default_factory=dict)
    # If it is updatable: by kernel, a CRC-32 of the built-in numbers as a blob would hold them.
    layout_checksums: dict[str, int] = field(default_factory=dict)


class OptionsEntry(Record):
    """The options of `export` that no other key states."""

    tolerance: float  # in percent
    feedback: str | None
    set: dict[str, Any]
    state: dict[str, str]
    calibration: bool  # whether it was given any
    updatable: bool = False


class Findings(Record):
    """What export found out about the model's accuracy."""

    checked_against: list[str] = field(default_factory=list)
    distance_from_float: float
    largest_error: float | None = None
    distance_on_stream: float | None = None  # with no reset, for a model that may be run so
    worst_layer: str | None = None  # named only where a distance is large


class Summary(Findings):
    """The part that `export` also reports."""

    name: str
    target: str
    fingerprint: str
    streams: bool
    stateful: bool = False
    window: int | None = None
    flash_bytes: int
    ram_bytes: int
    weights_bytes: int
    state_bytes: int
    stack_bytes: int
    # By target. The first is the network's alone, and the others add any front end and back end.
    estimated_instructions_per_step: dict[str, int] = field(default_factory=dict)
    estimated_total_instructions_per_step: dict[str, int] = field(default_factory=dict)
    estimated_worst_call_instructions: dict[str, int] = field(default_factory=dict)
    edgernn_version: str | None = None
    model_sha256: str | None = None  # of the file; a live Keras model has none


class Manifest(Summary):
    format_version: int
    io: str
    steps: int
    batch_size: int = 1
    carries_state: bool = False  # it is plainly meant never to be reset between calls
    frames_per_step: int
    inputs: list[PortEntry]
    outputs: list[PortEntry]
    stages: list[StageEntry]
    labels: list[str]
    audio: AudioEntry | None
    code_bytes: int
    tflite_micro_arena_bytes: int | None = None
    code: CodeEntry | None = None
    training: Notes
    options: OptionsEntry | None = None
    files: list[str]
