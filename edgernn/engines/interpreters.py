"""Run a stage's .tflite on LiteRT or on TFLite Micro."""

from abc import ABC, abstractmethod
from importlib.util import find_spec

import numpy as np

from edgernn.errors import ToolError
from edgernn.messages import progress


class Interpreter(ABC):
    def __init__(self, inputs: list[dict[str, np.ndarray]]) -> None:
        self._zeros = [np.zeros(details["shape"], details["dtype"]) for details in inputs]

    @abstractmethod
    def invoke(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        """The frame and the states, to the result and the next states."""

    def steps(self, sequence: np.ndarray) -> list[list[np.ndarray]]:
        """Every output at every step of one sequence, from a reset."""
        tensors, steps = self._zeros, []
        for frame in sequence.astype(self._zeros[0].dtype):
            tensors = self.invoke([frame[None], *tensors[1:]])
            steps.append(tensors)
        return steps

    def run(self, inputs: np.ndarray) -> np.ndarray:
        sequences = progress(list(inputs), "Running sequences")
        return np.array([[outputs[0][0] for outputs in self.steps(s)] for s in sequences])


class LiteRt(Interpreter):
    def __init__(self, flatbuffer: bytes, reference_kernels: bool = False) -> None:
        if not find_spec("ai_edge_litert"):
            raise ToolError("LiteRT is not installed, and has no wheel for an Intel Mac.")
        from ai_edge_litert import interpreter  # slow to load, and seldom needed

        kinds = interpreter.OpResolverType
        resolver = kinds.BUILTIN_REF if reference_kernels else kinds.AUTO
        self._runtime = interpreter.Interpreter(
            model_content=flatbuffer, experimental_op_resolver_type=resolver
        )
        self._runtime.allocate_tensors()
        self._inputs = [details["index"] for details in self._runtime.get_input_details()]
        self._outputs = [details["index"] for details in self._runtime.get_output_details()]
        super().__init__(self._runtime.get_input_details())

    def invoke(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        for index, tensor in zip(self._inputs, inputs, strict=True):
            self._runtime.set_tensor(index, tensor)
        self._runtime.invoke()
        return [self._runtime.get_tensor(index) for index in self._outputs]


class TfliteMicro(Interpreter):
    def __init__(self, flatbuffer: bytes, state_count: int, arena_bytes: int = 0) -> None:
        try:
            from tflite_micro import runtime
        except ImportError as error:
            raise ToolError(
                "TFLite Micro is not installed. On Linux x86_64: pip install --pre tflite-micro"
            ) from error
        self._runtime = runtime.Interpreter.from_bytes(
            flatbuffer, arena_size=arena_bytes or 4 * len(flatbuffer) + (1 << 20)
        )
        super().__init__([self._runtime.get_input_details(i) for i in range(1 + state_count)])

    def invoke(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        for index, tensor in enumerate(inputs):
            self._runtime.set_input(tensor, index)
        self._runtime.invoke()
        return [self._runtime.get_output(index) for index in range(len(inputs))]
