"""Count a row spotter's false events, in recordings that hold no event."""

from collections import Counter
from pathlib import Path

from edgernn.data.audio.files import SUFFIXES
from edgernn.data.files import open_files
from edgernn.data.folders import visible_files
from edgernn.data.splits import ARRAY_SUFFIXES, part_of
from edgernn.errors import InputError
from edgernn.formats.export_folder import Export
from edgernn.formats.scores import BackgroundEvents, FalseEvents
from edgernn.messages import note
from edgernn.quantizer.saturation import Watch, warn_of_range
from edgernn.signal.alarm import ANOMALY, alarm_moments
from edgernn.signal.row_events import events_in, is_quiet, moments
from edgernn.tasks.sequences.events import encoded_rows, read_streams


def background_events(export: Export, path: Path) -> BackgroundEvents:
    """`path` is a table, a folder of them or a .npy file. Each stream runs from a reset."""
    model, notes = export.model, export.notes
    assert notes.table
    if not notes.table.rate:
        raise InputError(
            "--background counts false events an hour, but the model's rate is not known: its "
            "training data had no time column with a unit. Train it again with --rate HZ."
        )
    if not path.exists():
        raise InputError(f"There is no file or folder at {path}.")
    files = [path]
    if path.is_dir():
        is_audio = notes.column_spectra and notes.column_spectra.is_audio
        files = visible_files(part_of(path, "test"), SUFFIXES) if is_audio else _tables_in(path)
    if not files or path.suffix.lower() in set(ARRAY_SUFFIXES) - {".npy"}:
        raise InputError(
            f"--background takes a table, a folder of them or a .npy file: not {path}."
        )

    rows, clipped, found = 0, 0, Counter[int]()
    follow = alarm_moments if notes.normal else moments
    watch = Watch(export.float_graph, model)
    for stream in (stream for file in files for stream in read_streams(export, file)):
        encoded, outside = encoded_rows(model, stream.values)
        events = events_in(moment.event for moment in follow(model, encoded, watch.engines[0]))
        found.update(event.label for event in events)
        rows, clipped = rows + len(encoded), clipped + outside
    if not notes.sensors:  # whose limits make an event of such values
        warn_of_range(clipped, watch.saturated_layers)
    hours = rows / notes.table.rate / 3600
    return BackgroundEvents(
        rows=rows,
        minutes=round(60 * hours, 2),
        false_events=found.total(),
        false_events_per_hour=round(found.total() / hours, 2),
        labels=[
            FalseEvents(
                label=label,
                false_events=found[place],
                false_events_per_hour=round(found[place] / hours, 2),
            )
            for place, label in enumerate([ANOMALY] if notes.normal else notes.labels)
            if not is_quiet(label)
        ],
    )


def _tables_in(folder: Path) -> list[Path]:
    """All of them, unless it has a folder for each part. A file may be named desk_test.csv."""
    part = part_of(folder, "test")
    if part != folder and part.is_dir():
        note(f"The background is {part}, and nothing else in {folder}.")
        folder = part
    first = open_files(folder, "train")
    parts = [first, *(open_files(folder, other) for other in first.split if other != "train")]
    return [table.path for files in parts for table in files.tables]
