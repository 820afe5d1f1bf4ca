"""edgernn train"""

from pathlib import Path
from typing import Any

from edgernn.formats.files import AnyPath
from edgernn.formats.record import Record, optional
from edgernn.formats.scores import Epoch
from edgernn.messages import note
from edgernn.tasks.choice import open_trainer, settings_for
from edgernn.training import interrupts
from edgernn.training.model_files import check_model_path, replacing_model
from edgernn.training.trained import Threshold


class Training(Record):
    out: str
    parameters: int
    labels: list[str]
    metric: str
    validation_accuracy: float | None = optional()
    validation_mae: float | None = optional()
    validation_si_sdr: float | None = optional()  # of a denoiser, in dB
    history: list[Epoch]
    thresholds: list[Threshold] | None = optional()  # of a keyword model


def train(data: AnyPath | None = None, *, out: AnyPath = "model.keras", **options: Any) -> Training:
    """Train on audio, typed phrases, tables or arrays, and write a .keras file for `export`.

    `options` are the command's, with _ for -: `cell="lstm"`, `keywords=["yes", "no"]`. `--not` is
    `not_`. An interrupt after the first epoch takes effect once the best model so far is saved.
    """
    path, source = Path(out), None if data is None else Path(data)
    check_model_path(path)
    if options.get("say") and options.get("listen") is None:
        options["listen"] = path.with_name(f"{path.stem}_clips")
    settings = settings_for(source, options)
    trainer = open_trainer(source, settings)
    with interrupts.deferring():
        trained = trainer.train(settings)
        interrupts.hold()
        with replacing_model(path) as new:
            trained.save(new)
        scores = trained.notes.validation
        assert scores
        if interrupts.is_pending():
            note(
                f"The best model so far is saved as {path}, with validation {scores.metric} "
                f"{scores.score:.4g}."
            )
    return Training(
        out=str(out),
        parameters=trained.model.count_params(),
        labels=trained.notes.labels,
        metric=scores.metric,
        validation_accuracy=scores.accuracy,
        validation_mae=scores.mae,
        validation_si_sdr=scores.si_sdr,
        history=trained.notes.history,
        thresholds=trained.thresholds,
    )
