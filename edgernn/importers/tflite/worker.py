"""Run a .tflite file on LiteRT, as a program of its own, since a damaged file can crash it.

It first answers with an empty list if LiteRT starts. It then reads pickled requests from standard
input: None for a reset, or the inputs by tensor number and the numbers of the tensors that are
wanted. It answers with those. In place of any answer there may be an error's text.
"""

import os
import pickle
import sys
from typing import Any


def _called(interpreter: Any, inputs: dict[int, Any], wanted: list[int]) -> list[Any]:
    shapes = {own["index"]: tuple(own["shape"]) for own in interpreter.get_input_details()}
    for number, x in inputs.items():
        if x.shape != shapes[number]:
            interpreter.resize_tensor_input(number, x.shape)
    interpreter.allocate_tensors()
    for number, x in inputs.items():
        interpreter.set_tensor(number, x)
    interpreter.invoke()
    return list(map(interpreter.get_tensor, wanted))


def main() -> None:
    answers, interpreter = os.fdopen(os.dup(1), "wb"), None
    os.dup2(2, 1)  # LiteRT prints
    try:
        from ai_edge_litert.interpreter import Interpreter, OpResolverType
    except Exception as error:  # a binary that does not fit raises errors of many kinds
        pickle.dump([f"{type(error).__name__} {error}"], answers)
        answers.flush()
        return
    pickle.dump([], answers)
    answers.flush()
    while True:
        request, answer = pickle.load(sys.stdin.buffer), list[Any]()
        try:
            if request is None:  # only a new interpreter gives variables their first values
                interpreter = Interpreter(
                    sys.argv[1],
                    experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
                    experimental_preserve_all_tensors=len(sys.argv) > 2,
                )
            else:
                answer = _called(interpreter, *request)
        except (RuntimeError, ValueError) as error:
            answer = [str(error)]
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    main()
