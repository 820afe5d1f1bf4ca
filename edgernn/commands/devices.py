"""edgernn devices"""

from serial.tools.list_ports import comports

from edgernn.formats.record import Record
from edgernn.hardware.boards import board_names, find_board
from edgernn.hardware.tools import CURES, locate


class BoardEntry(Record):
    name: str
    description: str
    kind: str
    flash_kb: int
    ram_kb: int
    missing_tools: list[str]


class SerialPort(Record):
    port: str
    description: str


class MissingTool(Record):
    tool: str
    cure: str


class Inventory(Record):
    boards: list[BoardEntry]
    ports: list[SerialPort]
    missing_tools: list[MissingTool]


def devices() -> Inventory:
    """The built-in boards, this computer's serial ports, and the tools that are missing."""
    missing = [tool for tool in CURES if locate(tool) is None]
    return Inventory(
        boards=[
            BoardEntry(
                name=board.name,
                description=board.description,
                kind=board.kind,
                flash_kb=board.flash_kb,
                ram_kb=board.ram_kb,
                missing_tools=[tool for tool in board.tools if tool in missing],
            )
            for board in map(find_board, board_names())
        ],
        ports=[SerialPort(port=p.device, description=p.description) for p in sorted(comports())],
        missing_tools=[MissingTool(tool=tool, cure=CURES[tool]) for tool in missing],
    )
