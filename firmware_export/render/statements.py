"""Each part of a plan as lines of C."""

from collections.abc import Iterable
from typing import assert_never

from edgernn.graph.structure import Length
from firmware_export.plan import (
    AddressOf,
    Argument,
    Array,
    Body,
    If,
    Index,
    LayerFunction,
    Loop,
    Pass,
    Plan,
    RoutineCall,
    Scope,
    Slice,
    Statement,
    StepFunction,
    Struct,
    slices_of,
    walk,
)

INDENT = "    "
WIDTH = 100  # columns


def layer_function(layer: LayerFunction, name: str, structs: dict[str, Struct]) -> str:
    """`name` is the export's."""
    types = {"state": f"{name}_state *", "input": "const int16_t *"}
    parameters = ", ".join(types.get(each, "int16_t *") + each for each in _parameters(layer))
    body = [
        *_local_structs(layer, structs),
        *_pointers(_slices(layer.body)),
        *_scope(layer.body, ()),
    ]
    return "\n".join([f"EDGERNN_FUNCTION void {layer.name}({parameters})", *_braced("", body)])


def step_body(step: StepFunction) -> str:
    used = {s.array.home for statement in walk(step.body) for s in slices_of(statement)}
    lines = [f"EDGERNN_ALIGNED int16_t work[{step.work_size}];"] if step.work_size else []
    lines += _pointers(_slices(step.body))
    lines += [] if "state" in used else ["(void)state;"]
    return "\n".join(_braced("", lines + _lines(step.body, ())))


def passes(plan: Plan) -> str:
    """The loops of NAME_run, in which `length` is the number of steps that it was given."""
    moves = [call for each in plan.passes for call in (*each.fetches, *each.keeps)]
    lines = _pointers(s for call in moves for s in slices_of(call))
    for each in plan.passes:
        lines += ["", *_pass(each)]
    return "\n".join(_indented(lines))


def struct_definition(name: str, struct: Struct) -> str:
    return "\n".join(_initializer(f"EDGERNN_STRUCT {struct.kind} {name} = ", struct, ";", WIDTH))


def _local_structs(layer: LayerFunction, structs: dict[str, Struct]) -> list[str]:
    calls = (statement for statement in walk(layer.body) if isinstance(statement, RoutineCall))
    names = dict.fromkeys(a.name for c in calls for a in c.arguments if isinstance(a, AddressOf))
    lines = []
    for name in (name for name in names if name in structs and not structs[name].is_constant):
        opening = f"EDGERNN_LOCAL_STRUCT {structs[name].kind} {name} = "
        lines += _initializer(opening, structs[name], ";", WIDTH - len(INDENT))
    return lines


def _initializer(opening: str, struct: Struct, closing: str, room: int) -> list[str]:
    members = []
    for field, value in struct.fields:
        if isinstance(value, Struct):
            members += _initializer(f".{field} = ", value, ",", room - len(INDENT))
        else:
            members.append(f".{field} = {value},")
    if any(isinstance(value, Struct) for _, value in struct.fields):
        return [f"{opening}{{", *_indented(members), f"}}{closing}"]
    return _wrapped(
        f"{opening}{{", [member.rstrip(",") for member in members], f"}}{closing}", room
    )


def _pass(each: Pass) -> list[str]:
    unmet = " || ".join(
        f"{_sum([('t', g.frames)], -g.skip)} < {_length(g.length)}" for g in each.goals
    )
    output, lines = _address(each.step_output, ()), _lines(each.fetches, ())
    if each.only_last_output:
        met = (f"{_sum([('t', g.frames)], g.frames)} >= {_length(g.length)}" for g in each.goals)
        lines.append(f"const int is_last = {' || '.join(met)};")
        output = f"is_last ? {output} : NULL"
    lines.append(f"{each.step.name}(state, {_address(each.step_input, ())}, {output});")
    return _braced(f"for (int32_t t = 0; {unmet}; t++) ", lines + _lines(each.keeps, ()))


def _lines(body: Body, counters: tuple[str, ...]) -> list[str]:
    """`counters` are those of the loops around the body, innermost first."""
    return [line for statement in body for line in _statement(statement, counters)]


def _scope(body: Body, counters: tuple[str, ...]) -> list[str]:
    """A body that has braces of its own, within which a last scope needs none."""
    if not body or not isinstance(last := body[-1], Scope):
        return _lines(body, counters)
    if any(isinstance(statement, Scope) for statement in walk(body[:-1])):
        return _lines(body, counters)
    return _lines(body[:-1], counters) + _declared(last, counters)


def _declared(scope: Scope, counters: tuple[str, ...]) -> list[str]:
    declarations = [
        f"EDGERNN_{local.kind}({local.name}{f', {local.size}' if local.size else ''});"
        for local in scope.variables
    ]
    return declarations + _lines(scope.body, counters)


def _statement(statement: Statement, counters: tuple[str, ...]) -> list[str]:
    match statement:
        case RoutineCall():
            arguments = [_argument(argument, counters) for argument in statement.arguments]
            return _wrapped(
                f"{statement.routine}(", arguments, ");", WIDTH - len(INDENT) * (2 + len(counters))
            )
        case LayerFunction():
            return [f"{statement.name}({', '.join(_parameters(statement))});"]
        case Scope():
            return _braced("", _declared(statement, counters))
        case Loop():
            i = chr(ord("i") + len(counters))
            opening = f"for (int32_t {i} = 0; {i} < {statement.count}; {i}++) "
            return _braced(opening, _scope(statement.body, (i, *counters)))
        case If():
            lines = _braced(
                f"if ({_test(statement.flag, counters)}) ", _scope(statement.body, counters)
            )
            if statement.otherwise:
                lines[-1:] = _braced("} else ", _scope(statement.otherwise, counters))
            return lines
        case _:
            assert_never(statement)


def _test(flag: Slice | Array, counters: tuple[str, ...]) -> str:
    if isinstance(flag, Array):
        return flag.name
    return f"{_origin(flag, counters)}[{_index(flag.start, counters)}] > 0"


def _argument(argument: Argument, counters: tuple[str, ...]) -> str:
    match argument:
        case Slice():
            return _address(argument, counters)
        case Index():
            return _index(argument, counters)
        case AddressOf():
            return f"&{argument.name}"
        case Length():
            return _length(argument)
        case int() | str():
            return str(argument)


def _origin(place: Slice, counters: tuple[str, ...]) -> str:
    """The address of the array, or in a ring, of the frame."""
    array, ring = place.array, place.array.ring
    name = f"state->{array.name}" if array.home == "state" else array.name
    if not (ring and place.frame):
        return name
    return f"edgernn_frame({name}, {ring.frames}, {ring.width}, {_index(place.frame, counters)})"


def _address(place: Slice, counters: tuple[str, ...]) -> str:
    array, index = _origin(place, counters), _index(place.start, counters)
    if "-" in index:  # no partial sum may leave the array
        return f"{array} + ({index})"
    return array if index == "0" else f"{array} + {index}"


def _index(index: Index, counters: tuple[str, ...]) -> str:
    return _sum(list(zip(counters, index.strides, strict=True)), index.start)


def _sum(terms: list[tuple[str, int]], constant: int) -> str:
    """Each term is a name and its factor."""
    parts = [(n < 0, name if abs(n) == 1 else f"{abs(n)} * {name}") for name, n in terms if n]
    parts += [(constant < 0, str(abs(constant)))] if constant or not parts else []
    parts.sort(key=lambda part: part[0])  # what is added, before what is taken off
    text = "".join(f" {'-' if is_negative else '+'} {part}" for is_negative, part in parts)
    return text[3:] if text.startswith(" +") else f"-{text[3:]}"


def _length(length: Length) -> str:
    n = f"({' + '.join(map(_length, length.parts))})" if length.parts else "length"
    total = _sum([(n, length.times)], length.add)
    frames = total if length.divisor == 1 else f"({total}) / {length.divisor}"
    return frames if length.most is None else f"edgernn_clamp({frames}, 0, {length.most})"


def _slices(body: Body) -> list[Slice]:
    """Those that a function uses itself, and not through the layers that it calls."""
    found = []
    for statement in body:
        found += slices_of(statement)
        if not isinstance(statement, RoutineCall | LayerFunction):
            found += _slices(
                statement.body + (statement.otherwise if isinstance(statement, If) else ())
            )
    return found


def _pointers(slices: Iterable[Slice]) -> list[str]:
    memories = {"work": "work", "scratch": "scratch->memory"}
    return [
        f"int16_t *const {array.name} = {_sum([(memories[array.home], 1)], array.offset)};"
        for array in dict.fromkeys(s.array for s in slices)
        if array.home in memories
    ]


def _parameters(layer: LayerFunction) -> list[str]:
    arrays = [used.array for used in _slices(layer.body)]
    needed = {array.name if array.home == "caller" else array.home for array in arrays}
    return [name for name in ("state", "input", "work", "output") if name in needed]


def _wrapped(opening: str, items: list[str], closing: str, room: int) -> list[str]:
    lines = [opening + items[0]]
    for item in items[1:]:
        if len(f"{lines[-1]}, {item}{closing}") <= room:
            lines[-1] += f", {item}"
        else:
            lines[-1:] = [f"{lines[-1]},", INDENT + item]
    return [*lines[:-1], lines[-1] + closing]


def _braced(opening: str, lines: list[str]) -> list[str]:
    return [f"{opening}{{", *_indented(lines), "}"]


def _indented(lines: list[str]) -> list[str]:
    return [line and INDENT + line for line in lines]
