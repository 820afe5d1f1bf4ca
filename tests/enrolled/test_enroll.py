"""`edgernn enroll`, and the other commands on what it writes."""

import io
import json
import subprocess
import sys
from collections import defaultdict

import numpy as np
import pytest
import soxr

import edgernn
from edgernn import InputError
from edgernn.data.audio.files import read_clip
from edgernn.formats.export_folder import open_export
from edgernn.signal.words import Chooser, warped
from tests.enrolled.material import RATE, folder_of, said, three, with_breaths, write
from tests.hardware.test_stated_costs import really_used

WORDS = {"light": "samixo", "شغّل": "umesa", '开灯 "on"': "xoasime", "stop": "eouamsi"}
OTHERS = ("oxisu", "mias", "usos", "isomu")
TALK = np.concatenate([said(word, 7) for word in (*OTHERS, *WORDS.values())])
TWICE = [np.hstack([said("umesa", n + k, pause=0.1) for k in (0, 5)]) for n in range(3)]


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    tries = {label: three(word) for label, word in WORDS.items()}
    return folder_of(tmp_path_factory.mktemp("clips"), tries)


@pytest.fixture(scope="module")
def export(clips, tmp_path_factory):
    folder = tmp_path_factory.mktemp("enrolled") / "net"
    edgernn.enroll(clips, out=folder)
    return folder


@pytest.fixture
def enroll(tmp_path, capsys):
    """From tries by label to the result and its warnings."""

    def run(tries, **options):
        result = edgernn.enroll(folder_of(tmp_path / "in", tries), out=tmp_path / "net", **options)
        lines = capsys.readouterr().err.splitlines()
        return result, "\n".join(line for line in lines if line.startswith("warning"))

    return run


def labels_in(export, samples):
    return [found.label for found in edgernn.spot(export, samples).detections]


def test_the_command_needs_no_tensorflow_and_no_network(clips, tmp_path):
    script = (
        "import sys, atexit; from edgernn.cli.main import main\n"
        "sys.modules.update(dict.fromkeys(['tensorflow', 'keras', 'torch', 'huggingface_hub']))\n"
        "sys.addaudithook(lambda event, _: event.startswith('socket.') and sys.exit(9))\n"
        "main()"
    )
    command = [sys.executable, "-c", script, "enroll", clips, "--out", tmp_path, "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "templates of the speaker's voice" in done.stderr and "warning" not in done.stderr
    assert [word["label"] for word in json.loads(done.stdout)["words"]] == sorted(WORDS)


def test_each_word_fires_once_and_no_other_does(export):
    assert labels_in(export, TALK) == list(WORDS)
    assert labels_in(export, said("samixo", 8, pause=0)) == ["light"]  # at the very end
    for pace in (0.65, 1.6):
        assert labels_in(export, said("samixo", 8, pace) // 8) == ["light"]


def test_devices_match_bit_for_bit(export, tmp_path):
    talk = write(tmp_path / "talk.wav", said("umesa", 7, pause=0.3))
    assert edgernn.verify(export, device="qemu-m4", inputs=talk).passed
    assert edgernn.spot(export, talk, device="host") == edgernn.spot(export, talk)


def test_four_words_keep_to_the_budget_and_to_what_was_stated(export):
    stated = open_export(export).manifest
    flash, ram, mean_step, _ = really_used(export, "cortex-m4")
    assert flash < 80_000 and 25 * mean_step < 2_500_000
    assert stated.flash_bytes == pytest.approx(flash, rel=0.03)
    assert ram <= stated.ram_bytes <= 1.1 * ram
    estimate = stated.estimated_total_instructions_per_step["cortex-m4"]
    assert estimate == pytest.approx(mean_step, rel=0.03)


def test_evaluate_counts_what_spot_hears(export, tmp_path):
    tries = {label: [said(word, 7), said(word, 8)] for label, word in WORDS.items()}
    tries["light"].append(said("mias"))
    tries["other"] = [said("oxisu"), said("umesa", 9)]
    talk = write(tmp_path / "talk/talk.wav", np.hstack([*map(said, ("samixo", *OTHERS * 2))]))
    data = folder_of(tmp_path / "data", tries)
    scores = edgernn.evaluate(export, data, background=talk.parent)
    assert scores.labels[-1] == "unknown" and scores.agreement == 1
    assert (scores.keyword_accuracy, scores.unknown_accuracy) == (8 / 9, 0.5)
    errors = {k.label: (k.clips, k.misses, k.false_accepts) for k in scores.streams.keywords}
    assert errors["light"] == (3, 1, 1) and errors["stop"] == (2, 0, 0)
    np.savez(tmp_path / "arrays.npz", x=np.zeros((1, 9, 64)), y=[0])
    with pytest.raises(InputError, match="folder of clips"):
        edgernn.evaluate(export, tmp_path / "arrays.npz")


def test_only_the_templates_depend_on_the_voice(export, tmp_path):
    """So no test vector, calibration or report has anything of the tries."""
    others = dict(zip(WORDS, map(three, OTHERS), strict=True))
    edgernn.enroll(folder_of(tmp_path / "clips", others), out=tmp_path / "net")
    files = open_export(export).manifest.files
    assert not [f for f in files if b"ann_0" in (export / f).read_bytes()]
    differing = {
        f for f in files if (export / f).read_bytes() != (tmp_path / "net" / f).read_bytes()
    }
    with_templates = {"src/net_weights.h", "extras/integer_graph.npz"}
    with_sizes_or_checksums = {"src/net.c", "src/net.h", "README.md", "edgernn.json"}
    with_sizes_or_checksums |= {"library.json", "library.properties"}
    assert differing == with_templates | with_sizes_or_checksums
    assert "templates of a person's voice" in (export / "README.md").read_text()
    frames = open_export(export).model.spotter.templates.frames
    assert np.linalg.norm(frames, axis=1) == pytest.approx(128, abs=2)  # so no loudness is kept


def test_a_try_that_disagrees_is_named_and_left_out(enroll):
    result, warnings = enroll({"light": [said("oxisu"), *three("samixo")]})
    assert "ann_00.wav disagrees with the other tries of 'light'" in warnings
    assert result.words[0].tries == 3 and result.words[0].left_out[0].endswith("ann_00.wav")
    assert labels_in(result.out, TALK) == ["light"]


def test_words_that_are_too_alike_are_named(enroll):
    result, warnings = enroll({"a": three("samixo"), "b": three("samixouem"), "c": three("umesa")})
    assert result.alike == [["a", "b"]] and "'a' and 'b' are too alike" in warnings


def test_one_try_is_enough_but_is_warned_of(enroll):
    result, warnings = enroll(
        {"light": [said("samixo")], "oh": [said("uo", n, 0.7) for n in (1, 2)]}
    )
    assert "'light' rests on one try" in warnings and "'oh' is short" in warnings
    assert labels_in(result.out, said("samixo", 5)) == ["light"]


def test_clips_as_people_record_them(enroll, export, tmp_path):
    tries = [said("samixo", 0, pause=9), said("samixo", 1, pause=0), said("samixo", 2, pause=3.4)]
    tries[0][[2 * RATE, int(8.8 * RATE), 10 * RATE]] = 32000  # clicks, far from the word and near
    stereo = soxr.resample(np.stack([tries[1], tries[1] // 2], axis=1), RATE, 44100)
    write(tmp_path / "in/light/phone.flac", stereo, 44100)
    result, warnings = enroll({"light": [tries[0], tries[2]]})
    assert not warnings and result.words[0].tries == 3
    assert result.words[0].frames <= 22  # the word lasts 18 steps
    assert labels_in(result.out, TALK) == ["light"]


def test_a_breath_is_no_part_of_the_word(enroll):
    result, warnings = enroll({"light": [with_breaths("samixo", seed) for seed in range(3)]})
    assert not warnings and result.words[0].frames <= 22  # the word lasts 18 steps


def test_a_word_from_quiet_tries_fires_at_that_level_and_at_a_usual_one(enroll):
    result, warnings = enroll({"light": [clip // 90 + 9000 for clip in three("samixo")]})
    assert not warnings
    for clip in (said("samixo", 7) // 90, 4 * said("samixo", 7)):
        assert labels_in(result.out, clip) == ["light"]


def test_tries_that_are_too_quiet_or_clipped_are_left_out(enroll):
    clipped = [(said("samixo", seed) / 1000).clip(-1, 1) for seed in (4, 5)]
    hiss = np.random.default_rng(0).normal(0, 1e-4, len(clipped[1]))
    poor = [said("samixo", 3) // 200, clipped[0], clipped[1] / 4 + hiss]
    result, warnings = enroll({"light": [*poor, *three("samixo")]})
    assert "ann_00.wav is too quiet" in warnings and warnings.count("is clipped") == 2
    assert (result.words[0].tries, len(result.words[0].left_out)) == (3, 3)


@pytest.mark.parametrize(
    ("label", "options"), [("Step-by-step", {}), ("mama", {}), ("exit", {"allow_repeats": True})]
)
def test_a_word_may_repeat_itself_if_its_label_or_an_option_says_so(label, options, enroll):
    result, _ = enroll({label: TWICE[:2]}, **options)
    assert labels_in(result.out, np.hstack([TWICE[2], said("umesa", 9)])) == [label]


def test_copies_of_a_try_count_once(enroll):
    result, warnings = enroll({"light": [*[said("oxisu")] * 4, *three("samixo")]})
    assert "ann_03.wav is a copy of" in warnings and len(result.words[0].left_out) == 4
    assert labels_in(result.out, TALK) == ["light"]


def test_words_may_be_named_like_the_parts_of_a_split(enroll, tmp_path):
    tries = {"run test": [said("umesa")], "start training": [said("samixo")]}
    assert [word.label for word in enroll(tries)[0].words] == list(tries)
    split = folder_of(tmp_path / "split", {"train/a": [said("umesa")], "test/a": [said("oxisu")]})
    (word,) = edgernn.enroll(split, out=tmp_path / "net").words
    assert (word.label, word.tries) == ("a", 1)


def test_clips_with_no_word_or_several_are_named(enroll):
    hiss = np.random.default_rng(0).normal(0, 300, RATE).astype(np.int16)
    twice = np.concatenate([said("samixo", n, pause=0.5) for n in (4, 5)])
    result, warnings = enroll({"light": [hiss, said("samixo" * 4), twice, said("samixo")]})
    assert "ann_00.wav holds no word" in warnings and "ann_02.wav holds several" in warnings
    assert "ann_01.wav has sound for 2.9 s" in warnings
    assert (result.words[0].tries, len(result.words[0].left_out)) == (2, 2)


@pytest.mark.parametrize(
    ("tries", "options", "message"),
    [
        ({"light": [np.zeros(RATE, np.int16)]}, {}, "No try of 'light' can be used. .* no word"),
        ({"light": [*map(said, OTHERS[:3])]}, {}, "tries of 'light' disagree"),
        ({"ann/a": three("samixo"), "ann/b": three("umesa")}, {}, "tries of 'ann' disagree"),
        ({"light": TWICE}, {}, "'light' sounds as if it were said twice"),
        ({"light": [said("samixo") // 200]}, {}, "No try of 'light' can be used. .* too quiet"),
        ({"light": [said("a")] * 21}, {}, "takes 20 tries at most"),
        ({f"w{n}": [said("a")] for n in range(30)}, {"spare": 3}, "33 words"),
        ({"unknown": [said("samixo")]}, {}, "no word to enrol"),
        ({"light": [said("samixo")]}, {"spare": -1}, "--spare must be"),
        ({"light": [said("samixo")]}, {"name": "9"}, "not a C name"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(tries, options, message, enroll, tmp_path):
    with pytest.raises(InputError, match=message):
        enroll(tries, **options)
    assert not (tmp_path / "net").exists()


def test_spare_labels_hold_no_voice_and_options_are_kept(tmp_path, capsys):
    with pytest.raises(InputError, match="or --spare N"):
        edgernn.enroll(out=tmp_path)
    edgernn.enroll(spare=1, out=tmp_path, name="ears", target="portable")
    result = edgernn.enroll(spare=2, out=tmp_path)
    assert (result.name, result.target) == ("ears", "portable")
    assert result.spare_labels == ["spare_1", "spare_2"] and not labels_in(tmp_path, TALK)
    printed = capsys.readouterr().err
    assert printed.count("Keeping the options") == 1 and "--target portable --name ears" in printed
    assert "voice" not in printed + (tmp_path / "README.md").read_text()


@pytest.mark.parametrize("label", ["बत्ती जलाओ", "می\u200cروم"])  # with marks, and a non-joiner
def test_record_collects_the_tries(label, tmp_path, monkeypatch):
    audio = np.concatenate([said("samixo", seed, pause=0.6) for seed in range(3)])
    pipe = io.BufferedReader(io.BytesIO(audio.tobytes()))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(pipe))
    edgernn.record(port="-", label=label, out=tmp_path / "clips")
    result = edgernn.enroll(tmp_path / "clips", out=tmp_path / "net")
    assert result.words[0].tries == 3 and labels_in(result.out, TALK) == [label]


def test_warping_finds_the_best_of_all_allowed_paths():
    cosines = np.random.default_rng(0).integers(0, 1024, (5, 12))

    def best(i, t, moves=(0, 1, 2)):
        if i < 0 or t < 0:
            return 0
        return cosines[i, t] + max(best(i - 1, t - n, (0, 1, 2) if n else (1,)) for n in moves)

    assert warped(cosines)[-1, 2:].tolist() == [best(4, t) for t in range(12)]


def test_the_better_of_two_matches_fires_and_a_lingering_one_does_not():
    scores = np.zeros((40, 2), int)
    scores[2:4, 0], scores[5:18, 1], scores[21, 1], scores[30, 0] = 95, 60, 60, 90
    fired = Chooser(np.array([90, 50]), refractory=5).feed(scores)
    assert [(match.step, match.label) for match in fired] == [(8, 1), (33, 0)]


def test_real_speakers_are_heard_and_real_talk_is_not(real_data, tmp_path):
    by_speaker = defaultdict(list)
    for path in sorted((real_data / "data/speech_commands/stop").iterdir()):
        by_speaker[path.name[:8]].append(path)
    speakers = {name: paths for name, paths in by_speaker.items() if len(paths) >= 5}
    talk = sorted((real_data / "data/background/train/speech").glob("*.ogg"))[:4]
    heard = []
    for name, paths in list(speakers.items())[:4]:
        clips = [read_clip(path, 2) for path in paths]
        out = edgernn.enroll(
            folder_of(tmp_path / name, {"stop": clips[:3]}), out=tmp_path / "n"
        ).out
        heard += [labels_in(out, clip) == ["stop"] for clip in clips[3:]]
        assert not labels_in(out, talk.pop())
    assert np.mean(heard) >= 0.75
