"""A module for each recurrent cell, with its equations in float and in integers."""

from typing import get_args

from edgernn.graph.cells.gru import FloatGru, IntegerGru
from edgernn.graph.cells.lstm import FloatLstm, IntegerLstm
from edgernn.graph.cells.simple_rnn import FloatSimpleRnn, IntegerSimpleRnn

FloatCell = FloatSimpleRnn | FloatGru | FloatLstm
IntegerCell = IntegerSimpleRnn | IntegerGru | IntegerLstm

CELLS: dict[str, type[FloatCell]] = {cell.kind: cell for cell in get_args(FloatCell)}
