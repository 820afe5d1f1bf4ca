"""Keep a length open through an assignment such as `y[:, :, 0] = 0`.

PyTorch's TorchScript exporter writes that as a ScatterND, whose indices count the steps with a
Range. Real numbers there would fix the length. So a Range that has no other use gives STEP_NUMBER
for each step, and the scatter knows what that stands for.
"""

from collections import defaultdict

import onnx

from edgernn.importers.onnx.files import nodes_in, subgraphs_of

STEP_NUMBER = -(2**23)  # below any index, and exact in float32
RESHAPING = ("Expand", "Reshape", "Unsqueeze")


def ranges_of_scatters(graph: onnx.GraphProto) -> set[str]:
    """The names of the Range nodes whose values go nowhere but into the indices of a ScatterND."""
    readers: dict[str, list[tuple[onnx.NodeProto, int]]] = defaultdict(list)
    for node in nodes_in(graph):
        for place, name in enumerate(node.input):
            readers[name].append((node, place))
    graphs = [graph, *(inner for node in nodes_in(graph) for inner in subgraphs_of(node))]
    outputs = {output.name for each in graphs for output in each.output}

    def only_indexes(start: str) -> bool:
        """The exporter also adds ranges together, but only for the shape of the sum."""
        waiting, seen = {(start, False)}, set[tuple[str, bool]]()
        while waiting:
            name, is_sum = waiting.pop()
            if name in outputs:
                return False
            for node, place in readers[name]:
                is_move = node.op_type == "Concat" or (node.op_type in RESHAPING and place == 0)
                is_index = (node.op_type, place) == ("ScatterND", 1) and not is_sum
                if is_move or node.op_type == "Add":
                    waiting.add((node.output[0], is_sum or not is_move))
                elif not is_index and node.op_type != "Shape":
                    return False
            seen.add((name, is_sum))
            waiting -= seen
        return True

    ranges = (node for node in nodes_in(graph) if node.op_type == "Range")
    return {node.name for node in ranges if only_indexes(node.output[0])}
