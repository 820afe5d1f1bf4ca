"""Lay layers out in stages: one for as long as the model can stream, and more where it cannot."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from edgernn.errors import InputError
from edgernn.graph.floating import Feedback
from edgernn.graph.model import FloatGraph, FloatNode
from edgernn.graph.structure import (
    Feed,
    Length,
    Port,
    Result,
    Stage,
    Vector,
    join,
    part,
    size_of,
    split,
    whole,
)
from edgernn.importers.lowering.simplify import simplify
from edgernn.importers.lowering.stateful import in_calls

LONGEST_SEQUENCE = 1_000_000
LARGEST_GROUP = 128  # frames in a step; strides that multiply to more start a new stage
# What code raises when it meets a model that its author did not foresee.
MISTAKES = (LookupError, ValueError, TypeError, AttributeError, ArithmeticError, RuntimeError)


class Unsupported(Exception):
    """The layer being lowered cannot be. The text says why, to follow the layer's name."""


@dataclass(eq=False)
class OpenStage:
    key: str
    reason: str  # why it cannot be part of a stream, if so
    group: int  # frames that each feed brings in a step
    recurrent: bool = False
    sources: list[OpenStage] = field(default_factory=list)  # the stages whose results it reads
    feeds: list[Feed] = field(default_factory=list)
    nodes: list[FloatNode] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)

    def lineage(self, found: list[OpenStage] | None = None) -> list[OpenStage]:
        """This stage and all that it waits for, in an order that they can run in."""
        found = [] if found is None else found
        if self not in found:
            for source in self.sources:
                source.lineage(found)
            found.append(self)
        return found


@dataclass(frozen=True)
class Tensor:
    """A sequence, as the frames of it that each step of a stage computes."""

    stage: OpenStage
    vector: Vector
    width: int
    length: Length
    skip: int = 0  # frames of warm-up before the first real one
    last: bool = False  # no time axis: the tensor is just the final frame
    mask: Vector = ()  # an element for each frame
    softmax: bool = False  # still to be applied
    buffer: str = ""  # a buffer that already holds exactly this

    @property
    def frames(self) -> list[Vector]:
        return split(self.vector, self.width)

    def holding(self, vector: Vector) -> Tensor:
        """A tensor with the same timing and other contents."""
        return replace(self, vector=vector, width=size_of(vector) // len(self.frames), buffer="")

    def unmasked(self) -> Tensor:
        return replace(self, mask=())

    def final(self) -> Tensor:
        end = self.length.then(self.skip)
        return replace(self, length=end, skip=0, last=True, mask=(), buffer="")


class _Regroup(Exception):
    """A stride needs a stage to take more frames in a step, so lowering starts again."""


class GraphBuilder:
    def __init__(self, groups: dict[str, int], stateful: bool = False) -> None:
        self.stateful = stateful  # the model carries some state from call to call
        self.carried: set[str] = set()  # the values that are that state
        self.clips_cells = False  # follow the clip of an LSTM, which costs instructions
        self.is_partial = False  # only part of the model is wanted, so inputs may go unused
        self.layer = "input"  # the name of the layer being lowered
        self.length = 1  # of the input that sets the number of steps
        self.length_is_declared = False
        self.fixed_length = False
        self._groups = groups
        self._stages: list[OpenStage] = []
        self.paddings: dict[Tensor, tuple[Tensor, int, int]] = {}  # what each is a padding of
        self._input_stages: dict[int | None, OpenStage] = {}
        self._ports: dict[str, Port] = {}
        self._declared: dict[str, bool] = {}
        self._writers: dict[str, OpenStage] = {}  # by buffer
        self._count = 0

    @property
    def nodes(self) -> list[FloatNode]:
        return [node for stage in self._stages for node in stage.nodes]

    @property
    def stage_count(self) -> int:
        return len(self._stages)

    def unique(self, kind: str) -> str:
        """A name for a value or buffer. No user's text is in it, so it is safe anywhere."""
        self._count += 1
        name = f"{kind}{self._count}"
        return self.unique(kind) if name in self._ports else name

    def node(
        self,
        stage: OpenStage,
        kind: type[FloatNode],
        size: int,
        inputs: Sequence[Vector],
        *fields: Any,
    ) -> Vector:
        name = self.unique(kind.saved_as.partition(".")[2].lower())
        stage.nodes.append(kind(name, self.layer, size, tuple(inputs), *fields))
        return whole(name, size)

    def input(self, name: str, shape: tuple[int, ...], declared: bool) -> Tensor:
        self._declared[name] = declared
        return self._open_port(Port(name, shape[-1], None), shape[0] if len(shape) == 2 else None)

    def feedback_input(self, name: str, steps: int, width: int) -> Tensor:
        """A decoder's input: zeros, and from then on whatever `feed_back` is given."""
        self.layer = name
        stage = self.new_stage("is fed with the model's own output")
        stage.recurrent = True
        return Tensor(stage, whole(self.unique("feedback"), width), width, Length.fixed(steps))

    def feed_back(self, output: Tensor, into: Tensor) -> None:
        if output.softmax:
            raise Unsupported("ends in a softmax, but only plain numbers can be fed back")
        if replace(output, vector=into.vector, mask=(), buffer="") != into:
            raise Unsupported(
                f"must make each of {into.length.add} frames of {into.width} from the frames "
                "before it alone, if its output is to be fed back"
            )
        delay = Feedback(into.vector[0].value, self.layer, into.width, (output.vector,))
        into.stage.nodes.insert(0, delay)

    def token_input(self, tensor: Tensor, vocabulary: int) -> Tensor:
        """Read an input without a time axis as a sequence of token ids."""
        port = self._ports.get(tensor.buffer)
        if port is None or not tensor.last:
            raise Unsupported("must read an input of token ids, of shape (sequences, steps)")
        vocabulary = min(vocabulary, port.vocabulary or vocabulary)
        return self._open_port(Port(port.name, 1, None, vocabulary), tensor.width)

    def masked_input(self, tensor: Tensor, mask_value: float) -> Tensor:
        port = self._ports.get(tensor.buffer)
        if port is None or port.length is None:
            raise Unsupported("must come straight after the input or an Embedding")
        fed = self._open_port(replace(port, mask_value=mask_value), port.length.of(self.length))
        values = fed.holding(join(part(frame, 0, port.width) for frame in fed.frames))
        return replace(values, mask=join(part(frame, port.width, 1) for frame in fed.frames))

    def note_padding(self, tensor: Tensor) -> None:
        """Zeros will be put beside the tensor, which matters to any input that it is a copy of."""
        for feed in tensor.stage.feeds:
            if feed.buffer in self._ports and any(s.value == feed.name for s in tensor.vector):
                self._ports[feed.buffer] = replace(self._ports[feed.buffer], padded=True)

    def is_lone_frame(self, tensor: Tensor) -> bool:
        """Whether this is all that a call of a stateful model holds: one frame, or a vector.

        A layer that needs the whole sequence then has it at every step, and need not end a stream.
        """
        is_single = tensor.length.of(1) == len(tensor.frames) == 1 and not tensor.skip
        return self.stateful and self.length == 1 and is_single

    def fix_length(self, tensor: Tensor) -> int:
        """The tensor's number of frames, which from now on may not vary."""
        self.fixed_length |= bool(tensor.length.times)
        return tensor.length.of(self.length)

    def new_stage(self, reason: str) -> OpenStage:
        key = f"{self.layer}/{sum(s.key.startswith(f'{self.layer}/') for s in self._stages)}"
        reason = reason and f"layer {self.layer!r} {reason}"
        self._stages.append(OpenStage(key, reason, self._groups.get(key, 1)))
        return self._stages[-1]

    def store(self, tensor: Tensor, buffer: str = "", reverse: bool = False) -> str:
        """The name of a buffer that holds all of the tensor."""
        if tensor.buffer and not buffer and not reverse:
            return tensor.buffer
        if not 0 < tensor.length.of(self.length) <= LONGEST_SEQUENCE:
            raise Unsupported(f"must make between 1 and {LONGEST_SEQUENCE:,} frames")
        buffer = buffer or self.unique("buffer")
        self._writers[buffer] = tensor.stage
        tensor.stage.results.append(
            Result(
                buffer,
                tensor.vector,
                tensor.width,
                tensor.length,
                tensor.skip,
                tensor.last,
                reverse,
            )
        )
        return buffer

    def feed(
        self, stage: OpenStage, buffer: str, width: int, length: Length | None, **how: Any
    ) -> Tensor:
        """Read a buffer as frames of `width`, or as one such vector where `length` is None."""
        frames, count = (stage.group, length) if length else (1, Length.fixed(1))
        feed = Feed(self.unique("feed"), buffer, width, count, frames, **how)
        stage.feeds.append(feed)
        stage.sources += [self._writers[buffer]] if buffer in self._writers else []
        plain = not any(how.values())
        return Tensor(
            stage, whole(feed.name, feed.size), width, count, last=not length, buffer=buffer * plain
        )

    def move(self, tensor: Tensor, stage: OpenStage, **how: Any) -> Tensor:
        """The same tensor, mask and all, in a later stage."""
        length = None if tensor.last else tensor.length
        moved = self.feed(stage, self.store(tensor), tensor.width, length, **how)
        if tensor.mask:
            mask = self.store(tensor.holding(tensor.mask))
            moved = replace(moved, mask=self.feed(stage, mask, 1, length, **how).vector)
        return moved

    def can_move(self, tensors: list[Tensor], stage: OpenStage) -> bool:
        """Whether all the tensors can be complete before the stage starts."""
        return not any(stage in tensor.stage.lineage() for tensor in tensors)

    def align(self, tensors: list[Tensor]) -> list[Tensor]:
        """The tensors in one stage, frame for frame."""
        if len({(t.stage, len(t.frames), t.length, t.skip, t.last) for t in tensors}) == 1:
            return tensors
        if len({t.last for t in tensors}) > 1:
            raise Unsupported("combines a sequence with a vector; put a RepeatVector before it")
        lengths = {t.length for t in tensors if not t.last}
        if len(lengths) > 1 and len({self.fix_length(t) for t in tensors}) > 1:
            raise Unsupported("combines sequences of different lengths")
        for host in tensors:  # an existing stage spares the buffer that its tensor would need
            guests = [tensor for tensor in tensors if tensor.stage is not host.stage]
            in_step = all(
                (t.skip, t.last, t.buffer, len(t.frames)) == (0, False, "", host.stage.group)
                for t in tensors
                if t not in guests
            )
            if in_step and self.can_move(guests, host.stage):
                return [self.move(t, host.stage) if t in guests else t for t in tensors]
        stage = self.new_stage("combines parts that are ready at different times")
        return [self.move(tensor, stage) for tensor in tensors]

    def grouped(self, tensor: Tensor, factor: int) -> Tensor:
        """The tensor with a multiple of `factor` frames in each step."""
        frames, stage = len(tensor.frames), tensor.stage
        if frames % factor == 0:
            return tensor
        group = next(stage.group * n for n in range(2, factor + 1) if frames * n % factor == 0)
        if stage.recurrent or (group > LARGEST_GROUP and stage.group > 1):
            stage = self.new_stage("strides over the output of an earlier layer")
            return self.grouped(self.move(tensor, stage), factor)
        self._groups[stage.key] = group
        raise _Regroup

    def _open_port(self, port: Port, frames: int | None) -> Tensor:
        """Sequences as long as the first share its stage, and vary in length with it."""
        if frames is not None and not any(self._input_stages):
            self.length, self.length_is_declared = frames, self._declared[port.name]
        if frames not in self._input_stages:
            self._input_stages[frames] = self.new_stage("")
        if frames is not None:
            port = replace(port, length=Length() if frames == self.length else Length.fixed(frames))
        self._ports[port.name] = port
        return self.feed(self._input_stages[frames], port.name, port.buffer_width, port.length)

    def _finish(self, outputs: dict[str, Tensor]) -> FloatGraph:
        ports = []
        for name, tensor in outputs.items():
            while name in self._ports or name in self._writers:
                name += "_out"
            self.store(tensor, name)
            length = None if tensor.last else tensor.length
            ports.append(Port(name, tensor.width, length, softmax=tensor.softmax))

        ordered: list[OpenStage] = []
        for open_stage in self._stages:
            open_stage.lineage(ordered)
        wanted, kept = {port.name for port in ports}, []
        for open_stage in reversed(ordered):
            results = tuple(result for result in open_stage.results if result.buffer in wanted)
            if results:
                stage = simplify(Stage(tuple(open_stage.feeds), tuple(open_stage.nodes), results))
                wanted |= {feed.buffer for feed in stage.feeds}
                kept.append((open_stage.reason, stage))
        reasons, stages = zip(*reversed(kept), strict=True)

        for port in list(self._ports.values()):
            widths = {f.width for stage in stages for f in stage.feeds if f.buffer == port.name}
            if not widths and self.is_partial:
                del self._ports[port.name]
            elif not widths:
                raise InputError(f"No output depends on the input {port.name!r}. Remove it.")
            elif (port.vocabulary or port.mask_value is not None) and widths != {port.buffer_width}:
                raise InputError(
                    f"The input {port.name!r} must feed only its Masking or Embedding."
                )
        reason = next((reason for reason in reasons if reason), "")
        if not reason and len(stages) > 1:
            reason = "its inputs differ in length"
        if not reason and any(result.frames > 1 for result in stages[0].results):
            reason = "its outputs come at different rates"
        if not reason:
            stages = (_one_feed_for_each(stages[0], list(self._ports)),)
        inputs = tuple(self._ports.values())
        graph = FloatGraph(inputs, tuple(ports), stages, self.length, self.fixed_length, reason)
        return in_calls(graph, self.carried)


def _one_feed_for_each(stage: Stage[FloatNode], ports: list[str]) -> Stage[FloatNode]:
    """A streaming step takes each input once, in the model's order."""
    first = {feed.buffer: feed for feed in reversed(stage.feeds)}
    alias = {feed.name: first[feed.buffer].name for feed in stage.feeds}

    def renamed(vector: Vector) -> Vector:
        return tuple(replace(span, value=alias.get(span.value, span.value)) for span in vector)

    return Stage(
        tuple(first[port] for port in ports),
        tuple(replace(node, inputs=tuple(map(renamed, node.inputs))) for node in stage.nodes),
        tuple(replace(result, vector=renamed(result.vector)) for result in stage.results),
    )


def build_graph(
    lower: Callable[[GraphBuilder], dict[str, Tensor]], stateful: bool = False
) -> FloatGraph:
    """`lower` adds the inputs and layers to a builder and returns the outputs by name."""
    groups: dict[str, int] = {}
    while True:
        builder = GraphBuilder(groups, stateful)
        with suppress(_Regroup), blaming(builder):
            return builder._finish(lower(builder))


class AtLayer(Protocol):
    layer: str


@contextmanager
def blaming(work: AtLayer) -> Iterator[None]:
    """Turn a failure into an error that names the layer at which the work stands."""
    try:
        yield
    except Unsupported as problem:
        raise InputError(f"Layer {work.layer!r} {problem}.") from None
    except MISTAKES as error:
        raise InputError(
            f"edgernn failed on layer {work.layer!r} ({type(error).__name__}: {error}). If "
            "the model runs in its own framework, the fault is edgernn's: please report it, "
            "and meanwhile write that layer another way."
        ) from error
