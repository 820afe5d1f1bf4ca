"""Hold an export's .tflite files, run on LiteRT, to the reference."""

import re
from dataclasses import replace

import numpy as np

from edgernn.engines.chain import keep_results, stage_inputs
from edgernn.engines.encoding import stored
from edgernn.engines.interpreters import LiteRt
from edgernn.engines.reference import Reference
from edgernn.formats.export_folder import Export
from edgernn.graph.buffers import Arrays, input_length
from edgernn.hardware.comparison import Difference, Differs, Tally


class Unusable(Differs):
    """A file gives no values to compare."""

    def __init__(self, file: str, problem: str) -> None:
        super().__init__(
            Difference(step=0, layer="", what=problem, unit=0, expected=0, actual=None, judged=file)
        )


class TfliteFiles:
    def __init__(self, export: Export) -> None:
        self._model = export.model
        self._files = [stage.tflite for stage in export.manifest.stages]
        self._runtimes = [_loaded(export, file) for file in self._files]
        _compare_c_arrays(export, self._files)

    def compare(self, sequence: Arrays) -> Tally:
        """Every output and state of every stage, at every step."""
        graph, tally = self._model.graph, Tally()
        buffers, length = dict(sequence), input_length(graph, sequence)
        for stage, file, runtime in zip(graph.stages, self._files, self._runtimes, strict=True):
            rows = stage_inputs(stage, buffers, length)[0]
            reference = Reference(stage)
            try:
                steps = runtime.steps(rows)
            except (ValueError, RuntimeError) as error:
                raise Unusable(file, f"does not take the model's inputs ({error})") from error
            layers = [node.layer for node in stage.nodes for _ in node.states]
            outputs = []
            reference.reset(1)
            for step, (row, actual) in enumerate(zip(rows, steps, strict=True)):
                outputs.append(reference.step(row[None]))
                result = stored(self._model, outputs[-1]) if graph.streams else outputs[-1]
                expected = [result, *reference.states.values()]
                if [tensor.size for tensor in actual] != [tensor.size for tensor in expected]:
                    raise Unusable(file, "does not give the model's outputs")
                try:
                    for layer, wanted, given in zip(layers, expected[1:], actual[1:], strict=True):
                        tally.compare(step, layer, "state", wanted, given)
                    tally.compare(step, stage.results[0].buffer, "output", result, actual[0])
                except Differs as differs:
                    raise Differs(replace(differs.difference, judged=file)) from None
            buffers |= keep_results(stage.results, np.stack(outputs, axis=1), length)
        return tally


def _loaded(export: Export, file: str) -> LiteRt:
    if not (export.folder / file).is_file():
        raise Unusable(file, "is missing")
    try:
        return LiteRt(export.read(file), reference_kernels=True)  # the default prints a banner
    except (ValueError, RuntimeError) as error:
        raise Unusable(file, "is empty or damaged") from error


def _compare_c_arrays(export: Export, files: list[str]) -> None:
    """Firmware on TFLite Micro compiles these, and not the files. A user may delete them."""
    source = f"extras/{export.name}_tflite.c"
    if (export.folder / source).is_file():
        arrays = re.findall(rb"_tflite\[\] = \{([^}]*)\}", export.read(source))
        written = [[int(number) for number in re.findall(rb"\d+", array)] for array in arrays]
        if written != [list(export.read(file)) for file in files]:
            raise Unusable(source, f"does not hold the bytes of {', '.join(files)}")
