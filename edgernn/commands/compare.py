"""edgernn compare"""

import shutil
import tempfile
from bisect import bisect_left
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import Any

from edgernn.commands.bench import bench
from edgernn.commands.export import export
from edgernn.errors import InputError
from edgernn.formats.export_folder import open_export
from edgernn.formats.files import AnyPath, add_file
from edgernn.formats.options import flag_of
from edgernn.formats.record import Record, optional
from edgernn.formats.scores import Scores
from edgernn.hardware.boards import DEFAULT_BOARD, find_board
from edgernn.hardware.tools import require
from edgernn.messages import note
from edgernn.tasks.choice import open_trainer, settings_for
from edgernn.tasks.evaluation import examine
from edgernn.tasks.settings import COMPARE_OPTIONS, given_options
from edgernn.training import interrupts
from edgernn.training.model_files import check_model_path, replacing_model
from edgernn.training.settings import CELLS, ConvolutionSettings, NetworkSettings
from edgernn.training.trained import CellTrainer, Trained

MOST_UNITS = 128  # that a budget may buy, unless --units says otherwise
UNIT_STEP = 4  # the kernels take rows four at a time, so sizes in between cost as much
ANY_DISTANCE = 1e9  # percent; an untrained model is only sized, and a trained one is scored
DEFAULT_OUT = "model.keras"
TRAINED, UNTRAINED = "trained.keras", "untrained.keras"  # in a trial's folder

Budget = dict[str, float]  # by the key of a cost


class Candidate(Record):
    cell: str
    units: int
    parameters: int
    flash_bytes: int
    ram_bytes: int
    instructions_per_step: int
    # On validation data, once it has been trained.
    accuracy: float | None = optional()
    float_accuracy: float | None = optional()
    mae: float | None = optional()
    float_mae: float | None = optional()

    @property
    def error(self) -> float:
        """Lower is better."""
        return (self.mae or 0) if self.accuracy is None else 1 - self.accuracy


class Comparison(Record):
    device: str
    metric: str
    models: list[Candidate]
    best: str
    out: str | None


@dataclass
class _TrainedModel:
    """A trained model in a trial's folder, which may not have been measured yet."""

    cell: str
    path: Path
    scores: Scores  # of the float model
    is_over_budget: bool = False

    @property
    def error(self) -> float:
        return 1 - self.scores.score if self.scores.metric == "accuracy" else self.scores.score


def compare(
    data: AnyPath,
    *,
    device: AnyPath = DEFAULT_BOARD,
    max_flash: float | None = None,
    max_ram: float | None = None,
    max_instructions: int | None = None,
    out: AnyPath | None = None,
    **options: Any,
) -> Comparison:
    """Train each cell on the same split. `models` has what each scores on validation and costs.

    Budgets are in KB and in instructions a step. With one, each cell is as large as fits, and the
    best is saved. So is the best so far at an interrupt. `options` are those of `train`.
    """
    for name in given_options(options):
        if name not in COMPARE_OPTIONS:
            raise InputError(f"{flag_of(name)} does not apply to a comparison of cells.")
    settings, board = settings_for(Path(data), options), find_board(device)
    assert isinstance(settings, NetworkSettings)
    if not board.qemu_machine:
        raise InputError(f"Instructions are counted on an emulator, which {board.name} is not.")
    for tool in board.tools:
        require(tool)
    budget = _budget(max_flash, max_ram, max_instructions)
    out = out or (DEFAULT_OUT if budget else None)
    if out is not None:
        check_model_path(Path(out))
    trainer = open_trainer(Path(data), settings)
    assert isinstance(trainer, CellTrainer)  # it takes no option that asks for another job

    with interrupts.deferring(), tempfile.TemporaryDirectory(prefix="edgernn-") as folder:
        trials = [
            _CellTrial(trainer, replace(settings, cell=c), device, Path(folder, c)) for c in CELLS
        ]
        try:
            rows = [row for trial in trials if (row := trial.within(budget))]
            interrupts.hold()
        except BaseException:
            interrupts.hold()
            _save_best_so_far([trial.latest for trial in trials if trial.latest], out, budget)
            raise
        if not rows:
            has_filters = isinstance(settings, ConvolutionSettings) and settings.filters != 0
            advice = " Try --filters 0." if has_filters and not options.get("carry_state") else ""
            raise InputError(f"No cell fits the budget, even with {UNIT_STEP} units.{advice}")
        best = min(rows, key=lambda row: (row.error, row.instructions_per_step)).cell
        if out is not None:
            with replacing_model(Path(out)) as new:
                shutil.copy(Path(folder, best, TRAINED), new)
            if interrupts.is_pending():
                note(f"The best model, the {best}, is saved as {out}.")
    saved = None if out is None else str(out)
    metric = "mae" if rows[0].accuracy is None else "accuracy"
    return Comparison(device=board.name, metric=metric, models=rows, best=best, out=saved)


def _budget(flash_kb: float | None, ram_kb: float | None, instructions: int | None) -> Budget:
    budget = {}
    for flag, cost, limit, unit in (
        ("--max-flash", "flash_bytes", flash_kb, 1024),
        ("--max-ram", "ram_bytes", ram_kb, 1024),
        ("--max-instructions", "instructions_per_step", instructions, 1),
    ):
        if limit is None:
            continue
        if not limit > 0:  # which also catches NaN
            raise InputError(f"{flag} must be a number above 0.")
        budget[cost] = limit * unit
    return budget


def _save_best_so_far(models: list[_TrainedModel], out: AnyPath | None, budget: Budget) -> None:
    """For a comparison that was cut short. With no `out`, it takes a name that is free."""
    if not models:
        return
    best = min(models, key=lambda model: (model.is_over_budget, model.error))
    if out is None:
        names = chain([DEFAULT_OUT], (f"model_{number}.keras" for number in count(2)))
        out = add_file(Path(), names, best.path.read_bytes())
    else:
        with replacing_model(Path(out)) as new:
            shutil.copy(best.path, new)
    note(
        f"The comparison did not finish. The best model so far, the {best.cell}, is saved as "
        f"{out}, with validation {best.scores.metric} {best.scores.score:.4g}."
    )
    if budget:
        note("It may be over the budget. Export it, and check that with `edgernn bench`.")


class _CellTrial:
    """One cell, in a folder of its own."""

    def __init__(
        self,
        trainer: CellTrainer[NetworkSettings],
        settings: NetworkSettings,
        device: AnyPath,
        folder: Path,
    ) -> None:
        self._trainer, self._settings, self._device = trainer, settings, device
        self._folder, self._export = folder, folder / "export"
        self.latest: _TrainedModel | None = None
        folder.mkdir()

    def within(self, budget: Budget) -> Candidate | None:
        """The largest that fits. Trained weights may need finer arithmetic, and so a second try."""
        if not budget:
            return self._trained(self._settings.units)
        most = self._settings.units or MOST_UNITS
        sizes = [*range(UNIT_STEP, most, UNIT_STEP), most]
        growth = dict.fromkeys(budget, 1.0)  # each cost after training, over that before it

        def too_large(units: int) -> bool:
            note(f"Sizing the {self._settings.cell}: trying {units} units")
            try:
                costs = self._untrained_costs(units)
            except InputError:  # it does not even fit the device
                if units == UNIT_STEP:
                    raise
                return True
            return any(costs[cost] * growth[cost] > limit for cost, limit in budget.items())

        while sizes := sizes[: bisect_left(sizes, True, key=too_large)]:
            row = self._trained(sizes[-1])
            if all(row[cost] <= limit for cost, limit in budget.items()):
                return row
            assert self.latest
            self.latest.is_over_budget = True
            expected = self._untrained_costs(sizes.pop())
            growth = {cost: row[cost] / expected[cost] for cost in budget}
        note(f"No {self._settings.cell} fits the budget.")
        return None

    def _trained(self, units: int | None) -> Candidate:
        note(f"Training the {self._settings.cell}")
        trained = self._trainer.train(replace(self._settings, units=units))
        interrupts.hold()
        path = self._saved(trained, TRAINED)
        assert trained.notes.validation
        self.latest = _TrainedModel(self._settings.cell, path, trained.notes.validation)
        interrupts.release()
        costs = self._costs(trained, path)
        scores = examine(open_export(self._export), self._trainer.validation)
        return replace(
            costs,
            accuracy=scores.accuracy,
            float_accuracy=scores.float_accuracy,
            mae=scores.mae,
            float_mae=scores.float_mae,
        )

    def _untrained_costs(self, units: int) -> Candidate:
        untrained = self._trainer.untrained(replace(self._settings, units=units))
        return self._costs(untrained, self._saved(untrained, UNTRAINED))

    def _saved(self, trained: Trained, name: str) -> Path:
        path = self._folder / name
        path.unlink(missing_ok=True)
        trained.save(path)
        return path

    def _costs(self, trained: Trained, path: Path) -> Candidate:
        target = find_board(self._device).toolchain.target
        export(path, out=self._export, target=target, tolerance=ANY_DISTANCE)
        measured = bench(self._export, device=self._device)
        assert measured.instructions_per_step is not None  # the device is emulated
        return Candidate(
            cell=self._settings.cell,
            units=trained.units,
            parameters=trained.model.count_params(),
            flash_bytes=measured.flash_bytes,
            ram_bytes=measured.ram_bytes,
            instructions_per_step=measured.instructions_per_step,
        )
