"""edgernn compare"""

import shutil
import tempfile
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from edgernn.commands import Report
from edgernn.commands.bench import bench
from edgernn.commands.export import export
from edgernn.commands.train import check_model_path
from edgernn.data.answers import metric_of
from edgernn.errors import InputError
from edgernn.formats.export_folder import open_export
from edgernn.formats.files import AnyPath, replacing
from edgernn.hardware.boards import DEFAULT_BOARD, find_board
from edgernn.hardware.tools import require
from edgernn.messages import note
from edgernn.tasks.evaluation import examine
from edgernn.training.settings import CELLS, Settings
from edgernn.training.task import Task, Trained, open_task

MOST_UNITS = 128  # that a budget may buy, unless --units says otherwise
UNIT_STEP = 4  # the kernels take rows four at a time, so sizes in between cost as much
COSTS = ("flash_bytes", "ram_bytes", "instructions_per_step")

Budget = dict[str, float]  # by the key of a cost


def compare(
    data: AnyPath,
    *,
    device: AnyPath = DEFAULT_BOARD,
    max_flash: float | None = None,
    max_ram: float | None = None,
    max_instructions: int | None = None,
    out: AnyPath | None = None,
    **options: Any,
) -> Report:
    """Train each cell on the same split. `models` has what each scores on validation and costs.

    Budgets are in KB and in instructions a step. With one, each cell is as large as fits, and the
    best is saved. `options` are those of `train`.
    """
    settings, board = Settings(**options), find_board(device)
    if not board.qemu_machine:
        raise InputError(f"Instructions are counted on an emulator, which {board.name} is not.")
    for tool in board.tools:
        require(tool)
    limits = zip(COSTS, (max_flash, max_ram, max_instructions), (1024, 1024, 1), strict=True)
    budget = {cost: limit * unit for cost, limit, unit in limits if limit is not None}
    out = out or ("model.keras" if budget else None)
    if out is not None:
        check_model_path(Path(out))
    task = open_task(Path(data), settings)

    with tempfile.TemporaryDirectory(prefix="edgernn-") as folder:
        trials = [_Trial(task, replace(settings, cell=c), device, Path(folder, c)) for c in CELLS]
        rows = [row for trial in trials if (row := trial.within(budget))]
        if not rows:
            raise InputError(
                f"No cell fits the budget, even with {UNIT_STEP} units. Try --filters 0."
            )
        metric = metric_of(rows[0])
        sign = -1 if metric == "accuracy" else 1
        best = min(rows, key=lambda row: (sign * row[metric], row["instructions_per_step"]))["cell"]
        if out is not None:
            with replacing(Path(out)) as new:
                shutil.copy(Path(folder, best, "model.keras"), new)
    saved = None if out is None else str(out)
    return {"device": board.name, "metric": metric, "models": rows, "best": best, "out": saved}


class _Trial:
    """One cell, in a folder of its own."""

    def __init__(self, task: Task, settings: Settings, device: AnyPath, folder: Path) -> None:
        self._task, self._settings, self._device = task, settings, device
        self._model, self._export = folder / "model.keras", folder / "export"

    def within(self, budget: Budget) -> Report | None:
        """The largest that fits. Trained weights may need finer arithmetic, and so a second try."""
        if not budget:
            return self._trained(self._settings.units)
        most = self._settings.units or MOST_UNITS
        sizes = [*range(UNIT_STEP, most, UNIT_STEP), most]
        surprise = dict.fromkeys(budget, 1.0)

        def too_large(units: int) -> bool:
            note(f"Sizing the {self._settings.cell}: trying {units} units")
            try:
                costs = self._costs(self._task.untrained, units)
            except InputError:  # it does not even fit the device
                if units == UNIT_STEP:
                    raise
                return True
            return any(costs[cost] * surprise[cost] > limit for cost, limit in budget.items())

        while sizes := sizes[: bisect_left(sizes, True, key=too_large)]:
            row = self._trained(sizes[-1])
            if all(row[cost] <= limit for cost, limit in budget.items()):
                return row
            expected = self._costs(self._task.untrained, sizes.pop())
            surprise = {cost: row[cost] / expected[cost] for cost in budget}
        note(f"No {self._settings.cell} fits the budget.")
        return None

    def _trained(self, units: int | None) -> Report:
        note(f"Training the {self._settings.cell}")
        costs = self._costs(self._task.train, units)
        scores = examine(open_export(self._export), self._task.validation)
        metric = metric_of(scores)
        return costs | {key: scores[key] for key in (metric, f"float_{metric}")}

    def _costs(self, make: Callable[[Settings], Trained], units: int | None) -> Report:
        trained = make(replace(self._settings, units=units))
        trained.save(self._model)
        export(self._model, out=self._export)
        row = {
            "cell": self._settings.cell,
            "units": trained.units,
            "parameters": trained.model.count_params(),
        }
        measured = bench(self._export, device=self._device)
        return row | {cost: measured[cost] for cost in COSTS}
