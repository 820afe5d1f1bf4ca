"""edgernn devices"""

from serial.tools.list_ports import comports

from edgernn.commands import Report
from edgernn.hardware.boards import board_names, find_board
from edgernn.hardware.tools import CURES, locate


def devices() -> Report:
    """The built-in boards, this computer's serial ports, and the tools that are missing."""
    missing = [tool for tool in CURES if locate(tool) is None]
    return {
        "boards": [
            {
                "name": board.name,
                "description": board.description,
                "kind": board.kind,
                "flash_kb": board.flash_kb,
                "ram_kb": board.ram_kb,
                "missing_tools": [tool for tool in board.tools if tool in missing],
            }
            for board in map(find_board, board_names())
        ],
        "ports": [{"port": p.device, "description": p.description} for p in sorted(comports())],
        "missing_tools": [{"tool": tool, "cure": CURES[tool]} for tool in missing],
    }
