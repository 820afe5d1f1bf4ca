"""Put an export through labelled data, as int8 and as float."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

import numpy as np

from edgernn.data.answers import Examination
from edgernn.data.arrays import Inputs, load_inputs, read_arrays
from edgernn.data.files import open_files
from edgernn.data.folders import all_files
from edgernn.data.foreign_files import refuse_any_foreign
from edgernn.data.marks import share_marked
from edgernn.data.reading.read import read
from edgernn.data.splits import ARRAY_SUFFIXES, part_of
from edgernn.engines.streams import call_by_call, each_call
from edgernn.errors import InputError
from edgernn.formats.export_folder import Export
from edgernn.formats.recipe import Recipe
from edgernn.graph.buffers import Arrays, input_length, joined
from edgernn.graph.structure import Port
from edgernn.messages import note, quietly
from edgernn.quantizer.distance import float_outputs, output_distance, reference_outputs
from edgernn.signal.gate import through_gate
from edgernn.tasks.choice import task_of
from edgernn.tasks.denoise.scores import evaluation_on_pairs
from edgernn.tasks.enrolled.examination import word_examination
from edgernn.tasks.front_ends.inputs import is_audio, labelled_clips
from edgernn.tasks.keywords.clip_scores import ClipExamination
from edgernn.tasks.running import WatchedRun
from edgernn.tasks.task import BothAnswers, Evaluation

SEEN_SHARE = 0.05  # of the training data's marks; one alone may be a coincidence of plain data


def evaluation_on(export: Export, data: Path, targets: Path | None) -> Evaluation:
    if export.model.audio and export.model.audio.synthesis and is_audio(data) and targets is None:
        return evaluation_on_pairs(export, data)
    examination, part = _examination(export, data, targets), part_of(data, "test")
    evaluation = examine(export, examination)
    if share_marked(examination.rows, export.notes.seen or []) > SEEN_SHARE:
        evaluation = replace(evaluation, seen_in_training=True)
        note(
            f"The model was trained on some or all of {part}, so it has seen these examples. "
            "Expect it to score less on new data."
        )
    if not export.model.row_spotter or part.suffix.lower() in ARRAY_SUFFIXES:
        return evaluation
    with quietly():  # reading the data again has nothing new to say
        return task_of(export.notes).with_events(evaluation, export, data)


def _examination(export: Export, data: Path, targets: Path | None) -> Examination:
    part = part_of(data, "test")
    if not part.exists():
        raise InputError(f"There is no file or folder at {part}.")
    is_arrays = part.suffix.lower() in ARRAY_SUFFIXES
    if targets is not None and not is_arrays:
        raise InputError("--targets goes with a .npy file of inputs.")
    if export.model.spotter and export.model.spotter.templates:
        return word_examination(export, data)
    if export.model.audio and not is_arrays:
        return labelled_clips(export, data)
    task = task_of(export.notes).for_width(export.input_width)
    if targets is None and (examination := task.examination(data, export.notes)) is not None:
        return examination
    if is_arrays:
        return _arrays(export, part, targets)
    refuse_any_foreign([part, *all_files(part)], "arrays")
    raise InputError(
        f"edgernn did not train this model, so it cannot tell how {part} becomes its inputs. "
        "Give a .npz file of x and y."
    )


class _Network:
    """One form of the export's model, which keeps every output that it has given."""

    def __init__(self, export: Export, run: Callable[[Arrays], Arrays]) -> None:
        self._export, self._run = export, run
        self._given: list[Arrays] = []

    def __call__(self, inputs: np.ndarray | Arrays) -> np.ndarray:
        graph = self._export.model.graph
        buffers = load_inputs(graph, inputs)
        if self._export.links_calls and input_length(graph, buffers) == graph.length:
            outputs = call_by_call(graph, self._run, buffers, self._export.manifest.batch_size)
        else:
            outputs = each_call(graph, self._run, buffers, self._export.manifest.carries_state)
        self._given.append({name: y.reshape(-1, y.shape[-1]) for name, y in outputs.items()})
        return outputs[graph.outputs[0].name]

    @property
    def outputs(self) -> Arrays:
        return joined(self._given)


def distance_on(export: Export, inputs: Inputs) -> float:
    """The distance from float that `examine` would give, for inputs that have no answers."""
    int8 = _Network(export, partial(reference_outputs, export.model))
    original = _Network(export, partial(float_outputs, export.float_graph))
    for batch in [inputs.read()] if export.links_calls else inputs.batches("Measuring"):
        int8(batch)
        original(batch)
    return output_distance(export.float_graph, int8.outputs, original.outputs)


def examine(export: Export, examination: Examination) -> Evaluation:
    model, graph, watched = export.model, export.float_graph, WatchedRun(export)
    int8 = _Network(export, watched.outputs)
    original = _Network(export, partial(float_outputs, graph))
    answers = examination.answers(int8)
    float_answers = answers if export.update else examination.answers(original)
    if model.spotter and model.spotter.gate and isinstance(examination, ClipExamination):
        network = _Network(export, partial(reference_outputs, model))
        answers = examination.answers(partial(through_gate, model.spotter, network))
    if not export.notes.sensors:  # an alarm is there for values that are out of range
        watched.warn()
    gap = 0 if export.update else output_distance(graph, int8.outputs, original.outputs)
    task = task_of(replace(export.notes, labels=answers.labels))  # arrays may bring their own
    both = BothAnswers(answers, float_answers, gap, watched.clipped, export.notes)
    evaluation = replace(task.evaluation(both), saturated_layers=watched.saturated_layers or None)
    return _without_float(evaluation) if export.update else evaluation


def _without_float(evaluation: Evaluation) -> Evaluation:
    """An update has no float model to compare with."""
    names = [f.name for f in fields(evaluation) if "float" in f.name or f.name == "agreement"]
    return replace(evaluation, **dict.fromkeys(names))  # type: ignore[arg-type]


def _arrays(export: Export, data: Path, targets: Path | None) -> Examination:
    graph, files = export.model.graph, open_files(data, "test")
    if len(graph.inputs) > 1:
        raise InputError(
            "Only a model with one input can be scored. Use `edgernn run` on this one."
        )
    y = files.arrays.get("y") if targets is None else next(iter(read_arrays(targets).values()))
    if y is None:
        raise InputError(
            f"{data} holds no answers. Give --targets a .npy file, or use a .npz of x and y."
        )
    labels = export.notes.labels
    if labels and _are_indices(y, labels):
        y = np.array(labels)[y]
    elif not labels and not export.notes.table:
        labels = _numbered_labels(graph.outputs[0], y)
    port = graph.inputs[0]
    has_no_feature_axis = bool(port.vocabulary) or not port.length
    imported = Recipe(layout="arrays", padding=port.mask_value, tokens=has_no_feature_axis)
    files = replace(files, arrays=files.arrays | {"y": y})
    sequences = read(files, export.notes.table or imported, labels).sequences
    return replace(sequences, is_stream=export.links_calls)


def _are_indices(y: np.ndarray, labels: list[str]) -> bool:
    """Whether y gives places among the labels, and not the labels themselves."""
    if y.dtype.kind not in "iu" or not y.size or np.isin(y.astype(str), labels).all():
        return False
    return bool(y.min() >= 0 and y.max() < len(labels))


def _numbered_labels(output: Port, y: np.ndarray) -> list[str]:
    """For an imported model: 0, 1 and so on if it classifies, and none if it gives values."""
    is_binary = output.width == 1 and np.isin(y, (0, 1)).all()
    is_one_index = output.width > 1 and y.shape[-1:] != (output.width,) and y.dtype.kind in "iu"
    if output.scores_classes or is_binary or is_one_index:
        return [str(index) for index in range(max(output.width, 2))]
    return []
