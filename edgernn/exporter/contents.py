"""Every file of an export folder, in memory."""

import hashlib
import json
from dataclasses import asdict, dataclass
from importlib.resources import files

import numpy as np

from edgernn import __version__
from edgernn.exporter.known_answer import known_answer
from edgernn.formats import graphs
from edgernn.formats import manifest as entries
from edgernn.formats.export_folder import FLOAT_GRAPH, INTEGER_GRAPH, MANIFEST, SAMPLES
from edgernn.formats.manifest import FORMAT_VERSION, Findings, Manifest
from edgernn.formats.notes import Notes
from edgernn.graph.buffers import Arrays
from edgernn.graph.front_ends import HOP, SAMPLE_RATE, WINDOW
from edgernn.graph.model import FloatGraph, IntegerModel
from edgernn.graph.structure import Length, Node, Stage
from edgernn.pipeline.pipeline import Pipeline
from edgernn.tflite.writer import build_tflite
from firmware_export import costs, interface
from firmware_export.blob import layout_checksums
from firmware_export.kernels import PORTABLE, TARGETS
from firmware_export.lower import make_plan
from firmware_export.render.library import Library, render_library

RUNNER_FILES = ("edgernn_runner.c", "edgernn_runner.h", "edgernn_frames.h")


@dataclass(frozen=True)
class Compiled:
    """A model, and all that is known of it."""

    model: IntegerModel
    graph: FloatGraph
    samples: Arrays  # stand-ins, never the calibration data itself
    notes: Notes
    usage: interface.Usage
    findings: Findings
    options: entries.OptionsEntry
    carries_state: bool


def export_contents(
    compiled: Compiled, name: str, target: str, model_sha256: str | None = None
) -> tuple[Manifest, dict[str, bytes]]:
    """The manifest, and each file by its path."""
    model, stages = compiled.model, compiled.model.graph.stages
    stored_model, plan = graphs.to_bytes(model), make_plan(model)
    stems = [name] if len(stages) == 1 else [f"{name}_stage{index}" for index in range(len(stages))]
    built = {stem: build_tflite(model, stage) for stem, stage in zip(stems, stages, strict=True)}
    arenas = {stem: file.arena_bytes for stem, file in built.items()}
    parts = Pipeline.of(model).parts
    library = Library(
        model=model,
        plan=plan,
        footprint=costs.footprint(plan, TARGETS[target], parts),
        parts=[part.code for part in parts],
        name=name,
        target=target,
        fingerprint=hashlib.sha256(stored_model).hexdigest()[:16],
        known_answer=known_answer(model),
        labels=compiled.notes.labels,
        usage=compiled.usage,
        flatbuffers={stem: file.to_bytes() for stem, file in built.items()},
        micro=interface.MicroNeeds(max(arenas.values()), built[stems[0]].operator_names),
    )

    contents = render_library(library)
    contents |= {f"{stem}.tflite": data for stem, data in library.flatbuffers.items()}
    contents |= {INTEGER_GRAPH: stored_model, FLOAT_GRAPH: graphs.to_bytes(compiled.graph)}
    contents[SAMPLES] = graphs.to_bytes(list(compiled.samples.items()))
    runner = files("edgernn_devices") / "runner"
    runner_files = (*RUNNER_FILES, *(["edgernn_runner_weights.h"] if model.is_updatable else []))
    contents |= {f"extras/runner/{file}": (runner / file).read_bytes() for file in runner_files}
    for file in (*runner_files, "edgernn_runner_model.h"):  # Arduino builds what lies by a sketch
        contents[f"examples/Verify/{file}"] = contents[f"extras/runner/{file}"]
    manifest = _manifest(compiled, library, arenas, sorted([*contents, MANIFEST]), model_sha256)
    return manifest, contents | {MANIFEST: json.dumps(manifest, indent=1).encode() + b"\n"}


def _manifest(
    compiled: Compiled,
    library: Library,
    arenas: dict[str, int],
    paths: list[str],
    model_sha256: str | None,
) -> Manifest:
    model, graph, plan, notes = compiled.model, compiled.model.graph, library.plan, compiled.notes
    kernels, parts = (
        sorted(TARGETS[library.target], key=lambda k: k.target),
        Pipeline.of(model).parts,
    )
    counts = {k.target: n for k in kernels if (n := costs.instructions(plan, k, parts))}
    built_kernels = [*kernels, PORTABLE]
    steps = 1 if graph.streams else graph.length
    return Manifest(
        **compiled.findings,
        **asdict(library.footprint),
        format_version=FORMAT_VERSION,
        name=library.name,
        target=library.target,
        fingerprint=library.fingerprint,
        io=model.io,
        streams=graph.streams,
        steps=graph.length,
        stateful=graph.stateful,
        batch_size=compiled.usage.streams,
        carries_state=compiled.carries_state,
        window=compiled.usage.window or None,
        frames_per_step=graph.frames_per_step,
        inputs=[_port(model, slot) for slot in interface.input_slots(graph)],
        outputs=[_port(model, slot) for slot in interface.output_slots(graph)],
        stages=[
            _stage(stage, *file) for stage, file in zip(graph.stages, arenas.items(), strict=True)
        ],
        labels=notes.labels,
        audio=_audio(model, notes),
        flash_bytes=library.footprint.flash_bytes,
        ram_bytes=library.footprint.ram_bytes,
        estimated_instructions_per_step={
            core: round(n.network_step / steps) for core, n in counts.items()
        },
        estimated_total_instructions_per_step={
            core: round(n.mean_step / steps) for core, n in counts.items()
        },
        estimated_worst_call_instructions={core: n.worst_call for core, n in counts.items()},
        edgernn_version=__version__,
        model_sha256=model_sha256,
        tflite_micro_arena_bytes=max(arenas.values()),
        code=entries.CodeEntry(
            layers={layer.name: layer.title for layer in plan.layers},
            state_offsets={member.value: member.array.offset for member in plan.state},
            state_size=plan.state_size,
            ring_widths=plan.ring_widths,
            layout_checksums=layout_checksums(model, built_kernels) if model.is_updatable else {},
        ),
        training=notes.shareable(),
        options=compiled.options,
        files=paths,
    )


def _audio(model: IntegerModel, notes: Notes) -> entries.AudioEntry | None:
    if model.audio and notes.audio:
        features = model.audio.features
        return entries.AudioEntry(
            sample_rate=features.sample_rate,
            window=features.transform.window,
            hop=features.transform.hop,
            front_end=notes.audio.kind,
            hops_per_step=model.graph.frames_per_step,
            clip_samples=features.clip_samples or None,
            delay_samples=model.audio.delay if model.audio.synthesis else None,
        )
    if not (spotter := model.spotter):
        return None
    return entries.AudioEntry(
        sample_rate=SAMPLE_RATE,
        window=WINDOW,
        hop=HOP,
        front_end=spotter.framing.front_end.name,
        hops_per_step=spotter.framing.frames_per_step,
        gate=spotter.gate is not None,
    )


def _port(model: IntegerModel, slot: interface.Slot) -> entries.PortEntry:
    port, encoding = slot.port, model.encodings[slot.port.name]
    steps = [port.frames(model.graph.length)] if port.length else []
    return entries.PortEntry(
        name=port.name,
        shape=steps if port.vocabulary else [*steps, port.width],
        row_offset=slot.offset,
        row_size=slot.size,
        scale=np.asarray(encoding.scale, float).tolist(),
        offset=np.asarray(encoding.offset, float).tolist(),
        range=[encoding.low, encoding.high],
        vocabulary=port.vocabulary,
        mask_value=port.mask_value,
        softmax=port.softmax,
        argmax=port.argmax,
    )


def _stage(stage: Stage[Node], stem: str, arena_bytes: int) -> entries.StageEntry:
    feeds = [
        entries.FeedEntry(
            buffer=f.buffer,
            width=f.width,
            length=_length(f.length),
            frames=f.frames,
            first=f.first,
            reverse=f.reverse,
            edge=f.edge,
        )
        for f in stage.feeds
    ]
    results = [
        entries.ResultEntry(
            buffer=r.buffer,
            width=r.width,
            length=_length(r.length),
            skip=r.skip,
            last=r.last,
            reverse=r.reverse,
            frames=r.frames,
        )
        for r in stage.results
    ]
    states = [entries.StateEntry(layer=n.layer, size=n.size) for n in stage.nodes for _ in n.states]
    return entries.StageEntry(
        tflite=f"{stem}.tflite",
        arena_bytes=arena_bytes,
        feeds=feeds,
        results=results,
        states=states,
    )


def _length(length: Length) -> entries.LengthEntry:
    parts = list(map(_length, length.parts))
    return entries.LengthEntry(
        times=length.times, add=length.add, divisor=length.divisor, most=length.most, parts=parts
    )
