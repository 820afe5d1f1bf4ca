"""The rate of the rows: one for all the training data, to which later files are held."""

from collections import Counter
from dataclasses import replace

from edgernn.data.guessing.clocks import Clock, Kind
from edgernn.data.guessing.column_names import UNIT_WORDS
from edgernn.data.guessing.doubts import in_doubt
from edgernn.data.reading import rates
from edgernn.data.reading.tracks import Track
from edgernn.errors import InputError
from edgernn.formats.recipe import Recipe
from edgernn.messages import note, warn

USUAL_UNITS = (1.0, 1e-3, 1e-6, 1e-9)  # in seconds, of a clock that does not state its own
LONGEST_EVIDENT_STEP = 0.2  # 0.25 and 0.5 may as well be hours


def with_rate(
    recipe: Recipe, clock: Clock | None, tracks: list[Track], given: float | None
) -> Recipe:
    """`given` is --rate."""
    steps = _steps(clock, tracks)
    if not clock or not steps:
        return replace(recipe, rate=given, resamples=given is not None)
    recipe = replace(recipe, has_unit=clock.unit is not None)
    steps = steps if clock.unit else _in_unit_of(_commonest(steps), steps)
    step = _rounded(_commonest(steps))
    odd = next((track for track in steps if rates.differ(steps[track], step)), None)
    unit = clock.unit or _evident_unit(step)
    if given is None:
        if odd:
            raise _rates_differ(steps, odd, step, clock.unit or _likely_unit(step))
        return replace(recipe, rate=_rate_of(_commonest(steps) * unit) if unit else None, step=step)
    if not clock.unit and odd:
        unit = min(USUAL_UNITS, key=lambda seconds: rates.ratio(step * seconds, 1 / given))
    elif not unit or (not clock.unit and rates.ratio(step * unit, 1 / given) > rates.MOST_RATIO):
        unit = 1 / (given * step)  # the given rate is that of the rows, and says what is counted
    recipe = replace(recipe, rate=given, step=1 / (given * unit), resamples=True)
    _note_resampling(recipe, steps)
    return recipe


def held_to_rate(saved: Recipe, recipe: Recipe, clock: Clock | None, tracks: list[Track]) -> Recipe:
    """`recipe` is that of later files. It gets the saved rate, as a step of their own clock."""
    steps = _steps(clock, tracks)
    if not clock or not steps:
        return replace(recipe, step=None)
    expected, has_unit = _expected_step(saved, clock, tracks[0], _commonest(steps))
    recipe = replace(recipe, step=expected, has_unit=has_unit)
    if expected is None:
        if saved.rate or saved.step:
            warn(f"The rate of {tracks[0].table.path} cannot be compared with the model's.")
        return recipe
    steps = steps if has_unit else _in_unit_of(expected, steps)
    if saved.resamples:
        _note_resampling(recipe, steps)
        return recipe
    for track, step in steps.items():
        if rates.differ(step, expected):
            raise _not_the_models_rate(track, step, expected, saved.rate)
    return recipe


def _expected_step(
    saved: Recipe, clock: Clock, track: Track, step: float
) -> tuple[float | None, bool]:
    """The model's step as this clock would show it, and whether the unit is certain."""
    if saved.rate and clock.unit:
        return 1 / (saved.rate * clock.unit), True
    if saved.step and _has_same_clock(saved, track, clock):
        return saved.step, False
    trained = 1 / saved.rate if saved.rate else saved.step
    if not trained:
        return None, False
    for seconds in UNIT_WORDS:  # either clock may count minutes, hours or days
        expected = trained / seconds if saved.rate else trained * seconds
        if not rates.differ(step, expected):
            return expected, False
    may_count_rows = (step == 1 and not clock.unit) or (trained == 1 and not saved.rate)
    return (None if may_count_rows else trained), False


def _steps(clock: Clock | None, tracks: list[Track]) -> dict[Track, float]:
    """Of each track that keeps a pace. A counter has none, since it follows the rows."""
    if not clock or clock.kind > Kind.TIME or not (clock.unit or clock.is_numbers):
        return {}
    return {part: part.step for track in tracks for part in track.by_pace() if part.step}


def _in_unit_of(usual: float, steps: dict[Track, float]) -> dict[Track, float]:
    """The parts of one track have one unit."""
    return {
        track: step if track.is_a_part else rates.in_unit_of(usual, step)
        for track, step in steps.items()
    }


def _commonest(steps: dict[Track, float]) -> float:
    """That of the middle row, if all rows are sorted by their step."""
    rows = sum(len(track.rows) for track in steps)
    for track in sorted(steps, key=steps.__getitem__):
        rows -= 2 * len(track.rows)
        if rows <= 0:
            break
    return steps[track]


def _has_same_clock(saved: Recipe, track: Track, clock: Clock) -> bool:
    table = track.table
    return [table.find(name) for name in saved.clock if table.has(name)] == clock.columns


def _evident_unit(step: float) -> float | None:
    """A clock that moves by 0.02 counts seconds. One that moves by 20 may count anything."""
    return 1.0 if step <= LONGEST_EVIDENT_STEP else None


def _likely_unit(step: float) -> float:
    """The largest that gives more than a row a second."""
    return next((seconds for seconds in USUAL_UNITS if step * seconds < 1), USUAL_UNITS[-1])


def _rate_of(seconds: float) -> float:
    """Whichever of the rate and the period is over 1 is rounded: 50 Hz, or 300 s."""
    return _rounded(1 / seconds) if seconds < 1 else 1 / _rounded(seconds)


def _rounded(value: float) -> float:
    """To two digits if that is within a clock's usual error, and otherwise to four."""
    short = float(f"{value:.2g}")
    is_whole = value > 100 and abs(value - round(value)) < 1e-6
    if is_whole:
        return float(round(value))
    return short if abs(short - value) < 0.003 * value else float(f"{value:.4g}")


def _note_resampling(recipe: Recipe, steps: dict[Track, float]) -> None:
    assert recipe.rate and recipe.step
    others = Counter(
        rates.described(_rounded(recipe.rate * recipe.step / step))
        for step in steps.values()
        if rates.differ(step, recipe.step)
    )
    for rate, count in others.most_common(4):
        note(f"Resampling {count:,} recordings from {rate} to {rates.described(recipe.rate)}.")


def _rates_differ(steps: dict[Track, float], odd: Track, step: float, unit: float) -> InputError:
    usual = min(steps, key=lambda track: rates.ratio(steps[track], step))
    usual_rate, odd_rate = (_rounded(1 / (each * unit)) for each in (step, steps[odd]))
    readings = {usual_rate: "that of most rows", odd_rate: "the other"}
    highest = max(rates.MOST_UPSAMPLING / (max(steps.values()) * unit), min(readings))
    return in_doubt(
        f"{usual} has {rates.described(usual_rate)}, but {odd} has {rates.described(odd_rate)}. "
        "A model has one rate, to which the other recordings can be resampled.",
        {f"--rate {rate:g}": meaning for rate, meaning in readings.items() if rate <= highest},
    )


def _not_the_models_rate(
    track: Track, step: float, expected: float, rate: float | None
) -> InputError:
    if rate is None:
        return InputError(
            f"The clock of {track} moves by {step:.4g} from row to row, but that of the training "
            f"data moved by {expected:.4g}. Record at that rate, or train with --rate, which "
            "resamples."
        )
    return InputError(
        f"{track} has {rates.described(_rounded(rate * expected / step))}, but the model was "
        f"trained on {rates.described(rate)}. Record at that rate, or train with --rate {rate:g}, "
        "which resamples."
    )
