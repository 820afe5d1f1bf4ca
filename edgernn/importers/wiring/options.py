"""Check --set and --state against the model."""

import numpy as np

from edgernn.errors import InputError
from edgernn.graph.buffers import Arrays
from edgernn.importers.wiring.program import DeclaredInput, Program, Wiring


def check_names(program: Program, wiring: Wiring) -> None:
    for option, names, side, known in (
        ("--set", wiring.fixed, "inputs", program.inputs),
        ("--state", wiring.states, "inputs", program.inputs),
        ("--state", wiring.states.values(), "outputs", program.outputs),
    ):
        if unknown := [name for name in names if name not in known]:
            raise InputError(
                f"{option} names {unknown[0]!r}, but the model's {side} are {list(known)}."
            )
    for name, declared in program.inputs.items():
        if name in wiring.fixed and name in wiring.states:
            raise InputError(f"The input {name!r} cannot be both fixed and state.")
        if not declared.shape and name not in wiring.fixed and name not in wiring.states:
            raise InputError(
                f"The input {name!r} is a single number. Fix it with --set {name}=VALUE."
            )


def fixed_values(program: Program, wiring: Wiring) -> Arrays:
    values = {}
    for name, value in wiring.fixed.items():
        declared = program.inputs[name]
        shape = tuple(size or 1 for size in declared.shape)
        try:
            values[name] = _as_input(value, declared, shape)
        except (ValueError, TypeError):
            raise InputError(
                f"--set {name}={value} does not fit the input, which takes {declared.dtype} of the "
                f"shape {shape}. Give one number, or all of them with commas between."
            ) from None
    return values


def _as_input(value: object, declared: DeclaredInput, shape: tuple[int, ...]) -> np.ndarray:
    numbers = np.asarray(value.split(",") if isinstance(value, str) else value, float)
    with np.errstate(all="ignore"):
        typed = numbers.astype(declared.dtype)
    rounding = 1e-3 if declared.dtype.kind == "f" else 0
    if not np.isfinite(numbers).all() or not np.allclose(typed, numbers, rtol=rounding, atol=0):
        raise ValueError("the type cannot hold it")
    return np.full(shape, typed.item(), typed.dtype) if typed.size == 1 else typed.reshape(shape)
