"""Train a keyword spotter on endless scenes, and set its thresholds on held-out talk."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from edgernn.data.marks import marks_of
from edgernn.formats.notes import Notes
from edgernn.formats.scores import Scores
from edgernn.messages import note, warn
from edgernn.signal.detector import smoothed
from edgernn.tasks.classify.score import score
from edgernn.tasks.keywords import advice, loss, mixes, networks, thresholds
from edgernn.tasks.keywords.clip_scores import ClipExamination, clip_features
from edgernn.tasks.keywords.examples import KeywordData
from edgernn.tasks.keywords.levels import FRAMING, in_steps
from edgernn.tasks.keywords.material import SILENT_FRAME, Material
from edgernn.tasks.keywords.phonemes import phonemes_in, with_script
from edgernn.tasks.keywords.rebuilding import with_rebuilt_clips
from edgernn.tasks.keywords.scenes import Composer
from edgernn.tasks.keywords.settings import KeywordSettings
from edgernn.training.loop import Batch, fit, seeded
from edgernn.training.optimizers import Muon
from edgernn.training.trained import Threshold, Trained

EPOCHS = 20
TYPED_EPOCHS = 10  # for each phrase; with more, the network learns the voices and misses people
COPIES = 3  # of each synthesized clip, each rebuilt from other speech
ROWS = 96  # scenes in a batch
CLIPS_PER_STEP = 30  # sets an epoch's length; a step hears about three times as many
STEPS_PER_EPOCH = (100, 300)
# The chance that a row's state is reset before a scene. Some rows teach what follows a reset, and
# some run for minutes, to teach a state that never sees one.
RESET_CHANCES = np.geomspace(0.9, 0.02, ROWS)
CALIBRATION_SCENES = 48
# The model is the mean of this share of the epochs, the last ones. It suits unheard voices better
# than any one of them.
AVERAGED_SHARE = 0.7


class KeywordTrainer:
    def __init__(self, data: KeywordData) -> None:
        self._data, self._keyword_count = data, data.material.keyword_count
        sequences = clip_features(data.validation_clips, FRAMING)
        self.validation = ClipExamination(sequences, data.validation_labels, data.labels, FRAMING)

    def untrained(self, settings: KeywordSettings) -> Trained:
        data = self._data
        scenes = Composer(data.calibration, seeded(settings.seed)).scenes(CALIBRATION_SCENES)
        return Trained(
            networks.plain_network(settings, len(data.labels)),
            Notes(
                labels=data.labels,
                front_end=FRAMING.front_end.name,
                thresholds=self._for_all_labels([0.5] * self._keyword_count),
                seen=marks_of(self.validation.rows),
            ),
            in_steps(scenes.features).astype(np.float16),
            networks.size_of(settings).units,
        )

    def train(self, settings: KeywordSettings) -> Trained:
        data, result = self._data, self.untrained(settings)
        rng = seeded(settings.seed)
        material = material_to_learn(data, rng)
        has_copies = len(material.labels) > len(data.material.labels)
        is_talk_doubted = bool(data.scripts and data.validation_talk) and not has_copies
        if is_talk_doubted:
            advice.warn_of_doubted_talk()
        mix = mixes.TYPED if data.are_all_typed else mixes.RECORDED
        is_one_phrase = has_copies and self._keyword_count == 1
        composer = Composer(material, rng, mixes.ONE_PHRASE if is_one_phrase else mix)
        steps = composer.frames // FRAMING.frames_per_step
        phoneme_count = networks.PHONEMES if data.scripts else 0
        outputs = len(data.labels) + phoneme_count
        model = networks.training_network(settings, ROWS, steps, outputs, data.heard_bands)
        has_body = networks.start_from_body(model, settings, phoneme_count)

        def scorer(features: np.ndarray) -> np.ndarray:
            heard = result.model.predict_on_batch(in_steps(features))
            return smoothed(heard[..., : self._keyword_count], FRAMING)

        def after_epoch() -> tuple[Scores, float]:
            networks.copy_folded(model, result.model)
            composer.hard.listen(scorer)
            # Clips say little of false accepts, which fall to the end, so no epoch is preferred.
            return score(self.validation.answers(result.model.predict_on_batch)), 0

        epochs = min(TYPED_EPOCHS * data.typed_count, EPOCHS) if data.are_all_typed else EPOCHS
        clip_count = len(data.material.labels)
        steps_per_epoch = int(np.clip(clip_count // CLIPS_PER_STEP, *STEPS_PER_EPOCH))
        history, scores = fit(
            model,
            partial(loss.loss, self._keyword_count, has_body and phoneme_count > 0),
            _batches(composer, rng),
            settings.epochs or epochs,
            steps_per_epoch,
            after_epoch,
            Muon,
            AVERAGED_SHARE,
        )
        networks.copy_folded(model, result.model)
        rate = settings.false_accepts or self._keyword_count
        chosen = self._thresholds(scorer, rate, is_talk_doubted)
        advice.check_misses(chosen)
        by_label = self._for_all_labels([row.threshold for row in chosen])
        notes = replace(result.notes, thresholds=by_label, history=history, validation=scores)
        return replace(result, notes=notes, thresholds=chosen)

    def _for_all_labels(self, of_keywords: list[float]) -> list[float | None]:
        """The labels after the keywords never fire, and have None."""
        never = [None] * (len(self._data.labels) - self._keyword_count)
        return [*of_keywords, *never]

    def _thresholds(
        self, scorer: thresholds.Scorer, rate: float, is_talk_doubted: bool
    ) -> list[Threshold]:
        """Doubted talk may raise a threshold above what the clips set, but never lowers it."""
        data, count = self._data, self._keyword_count
        heard = []
        for label in range(count):
            clips = list(compress(self.validation.sequences, data.validation_labels == label))
            heard.append(thresholds.peaks_of_clips(clips, data.validation_talk, scorer)[:, label])
        chosen, rates = list(map(thresholds.without_talk, heard)), None
        if data.validation_talk:
            shuffle = thresholds.shuffle_for(count, data.are_all_typed)
            peaks = thresholds.peaks_in(data.validation_talk, scorer, shuffle)
            by_talk = thresholds.choose_thresholds(peaks, count, rate, shuffle)
            if is_talk_doubted:
                chosen = list(map(max, chosen, by_talk))
            else:
                chosen, rates = by_talk, thresholds.rates_at(thresholds.as_recorded(peaks), by_talk)
            allowed = thresholds.most_by_luck(rate * shuffle.excess, peaks.hours)
            if sum(thresholds.rates_at(peaks, chosen)) > allowed:
                warn(
                    f"The held-out talk still fires it more than {rate:g} times an hour, with "
                    "scores as sure as a keyword's. If a keyword is really said there, take it "
                    "out, or add transcripts."
                )
        if data.typed_count:
            note("Synthesized clips validate, so expect more misses from real people than these.")
        return [
            Threshold(
                label=data.labels[label],
                threshold=threshold,
                clips=len(heard[label]),
                misses=int(np.sum(heard[label] < threshold)),
                false_accepts_per_hour=round(rates[label], 2) if rates else None,
            )
            for label, threshold in enumerate(chosen)
        ]


def material_to_learn(data: KeywordData, rng: np.random.Generator) -> Material:
    """What keeps a network from learning the synthetic voices: phonemes, and rebuilt clips.

    Recorded words do better with neither.
    """
    material, synthesized = data.material, range(len(data.scripts))
    if not synthesized:
        return material
    heard = phonemes_in(material.levels)
    for steps, script in zip(material.clips // FRAMING.frames_per_step, data.scripts, strict=False):
        heard[slice(*steps)] = with_script(heard[slice(*steps)], script)
    phonemes = heard.argmax(axis=1).astype(np.int8).repeat(FRAMING.frames_per_step)
    phonemes[SILENT_FRAME] = 0
    material = replace(material, phonemes=phonemes[: len(material.levels)])
    return with_rebuilt_clips(material, heard, [*synthesized] * COPIES, rng)


def _batches(composer: Composer, rng: np.random.Generator) -> Iterator[Batch]:
    while True:
        scenes = composer.scenes(ROWS)
        resets = rng.random(ROWS) < RESET_CHANCES
        yield Batch(in_steps(scenes.features), loss.targets_of(scenes), resets)
