"""Run a .tflite file on LiteRT, as a separate program, since a damaged file can crash it.

    python worker.py FILE [inspect]

With `inspect`, it can give any tensor and not just the outputs. Requests come pickled on standard
input, and answers go to standard output. The first answer comes unasked, once LiteRT is imported.

A request of None resets the model, and gets an empty list. Any other holds the inputs by tensor
number and the numbers of the wanted tensors, and gets those. In place of any answer there may be
the text of an error.
"""

import os
import pickle
import sys
from typing import Any


def _invoke(interpreter: Any, inputs: dict[int, Any], wanted: list[int]) -> list[Any]:
    shapes = {entry["index"]: tuple(entry["shape"]) for entry in interpreter.get_input_details()}
    for number, x in inputs.items():
        if x.shape != shapes[number]:
            interpreter.resize_tensor_input(number, x.shape)
    interpreter.allocate_tensors()
    for number, x in inputs.items():
        interpreter.set_tensor(number, x)
    interpreter.invoke()
    return [interpreter.get_tensor(number) for number in wanted]


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what LiteRT prints must not get among the answers

    def answer(content: list[Any] | str) -> None:
        pickle.dump(content, answers)
        answers.flush()

    try:
        from ai_edge_litert.interpreter import Interpreter, OpResolverType
    except Exception as error:  # a binary that does not fit raises errors of many kinds
        answer(f"{type(error).__name__} {error}")
        return
    answer([])
    interpreter = None
    while True:
        request = pickle.load(sys.stdin.buffer)
        try:
            if request is None:  # only a new interpreter gives variables their first values
                interpreter = Interpreter(
                    sys.argv[1],
                    experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
                    experimental_preserve_all_tensors="inspect" in sys.argv[2:],
                )
                answer([])
            else:
                answer(_invoke(interpreter, *request))
        except (RuntimeError, ValueError) as error:
            answer(str(error))


if __name__ == "__main__":
    main()
