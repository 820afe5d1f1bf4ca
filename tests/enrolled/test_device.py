"""Enrolment in C, against `edgernn enroll` and `edgernn spot`."""

import struct
import subprocess
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest

import edgernn
from edgernn.formats.export_folder import open_export
from edgernn.signal.enrolment import enrolled, hear_try
from edgernn.signal.words import LATE_SAMPLES
from edgernn.tasks.enrolled.body import shipped_body
from tests.enrolled.material import RATE, folder_of, said, three, with_breaths
from tests.firmware_export.program import CLANG, SANITIZERS, WARNINGS, run
from tests.hardware.test_stated_costs import BOARD
from tests.tools import gcc_8

MAIN = Path(__file__).with_name("enrol_main.c")
TRY, ENROL, LOAD, FORGET, SPOT, RESET = range(6)
OK, NOT_HEARD, TOO_LONG, DAMAGED, OTHER_NETWORK, BAD_ARGUMENT, TRIES_DISAGREE = range(7)
TRIES = {
    "a": three("samixo"),
    "b": [*three("umesa"), said("oxisu")],
    "c": [said("xoasime", pause=0)],
    "d": [with_breaths("samixo", seed) for seed in (5, 6)],
}
WORDS = ("umesa", "eouamo", "xoasime", "samixo")
TALK = np.concatenate([said(word, 9) for word in WORDS])


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    return Path(edgernn.enroll(spare=4, out=tmp_path_factory.mktemp("empty")).out)


@pytest.fixture(scope="module")
def on_laptop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("laptop")
    return edgernn.enroll(folder_of(folder / "clips", TRIES), out=folder / "net")


def firmware(export, folder, core=None):
    """A function from orders to the numbers that each one prints."""
    sources = [f"-I{export / 'src'}", export / "src/net.c", MAIN, "-o", folder / "program"]
    if core:
        run(
            *("arm-none-eabi-gcc", f"-mcpu={core}", "-mthumb", "-O2", *WARNINGS[1:3], "-Werror"),
            *("-nostartfiles", "-T", BOARD / "link.ld", f"-I{BOARD}", BOARD / "board.c", *sources),
        )
        command = ["qemu-system-arm", "-M", "mps2-an386", "-nographic", "-semihosting", "-kernel"]
    else:
        run("gcc", *WARNINGS, *SANITIZERS, "-DON_HOST", *sources)
        command = []

    def carry_out(*orders):
        script = b""
        for what, label, data in orders:
            script += struct.pack("<III", what, label, len(bytes(data))) + bytes(data)
        (folder / "input.bin").write_bytes(script)
        done = subprocess.run([*command, "./program"], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        lines = (done.stdout + done.stderr).splitlines()[-len(orders) :]
        return [list(map(int, line.split())) for line in lines]

    return carry_out


@pytest.fixture(scope="module")
def host(empty, tmp_path_factory):
    return firmware(empty, tmp_path_factory.mktemp("host"))


def enrolling(label, clips):
    return [*((TRY, 0, clip) for clip in clips), (ENROL, label, b"")]


def spotting(samples):
    return SPOT, 0, np.pad(samples, (0, LATE_SAMPLES))


def saved_form(template, threshold, network_id):
    """As docs/enrolled-words.md describes it."""
    rest = struct.pack("<IHH1664s", network_id, len(template), threshold, template.tobytes())
    return struct.pack("<I", zlib.crc32(rest)) + rest


def saved_words(export):
    spotter = open_export(export).model.spotter
    pairs = zip(spotter.templates.by_label, spotter.thresholds, strict=True)
    return [saved_form(*pair, spotter.templates.network_id) for pair in pairs]


@pytest.mark.parametrize("core", [None, "cortex-m0", "cortex-m4"])
def test_a_device_enrols_and_spots_as_the_laptop_does(core, empty, host, on_laptop, tmp_path):
    device = firmware(empty, tmp_path, core) if core else host
    orders = [order for pair in enumerate(TRIES.values()) for order in enrolling(*pair)]
    *answers, detections = device(*orders, spotting(TALK))
    made = [answer for answer in answers if answer != [OK]]
    assert [bytes(answer[8:]) for answer in made] == saved_words(on_laptop.out)
    assert [answer[:3] for answer in made] == [[OK, OK, 0]] * 3 + [[OK, OK, 1]]
    assert on_laptop.alike == [["a", "d"]]
    assert [answer[3:8] for answer in made] == [[0] * 5, [0, 0, 0, 1, 0], [0] * 5, [0] * 5]

    heard = edgernn.spot(on_laptop.out, TALK).detections
    assert [found.label for found in heard][:2] == ["b", "c"] and len(heard) == 3
    times, labels, scores = np.reshape(detections, (-1, 3)).T
    assert ["abcd"[label] for label in labels] == [found.label for found in heard]
    assert (scores / 32768).round(4).tolist() == [found.score for found in heard]
    assert np.diff(times).tolist() == [round(1000 * t) for t in np.diff([f.time for f in heard])]
    clips = [clip for tries in TRIES.values() for clip in tries]
    lost = 1000 * (sum(map(len, clips)) / RATE + heard[0].time) - times[0]
    assert 0 <= lost <= 100 * len(clips)  # milliseconds, as the manual allows


def test_odd_tries_give_the_same_bytes(host):
    """Any length, pace, pause and level, with clicks, and words that need not agree."""
    rng, body, orders, expected = np.random.default_rng(0), shipped_body(), [], []
    for _ in range(12):
        word, tries = "".join(rng.choice(list("aeioumsx"), rng.integers(1, 13))), []
        for seed in range(rng.integers(1, 6)):
            spoken = word if rng.random() < 0.8 else word[::-1]
            pace, pause, noise = rng.uniform(0.5, 1.7), rng.choice([0, 0.3, 3]), rng.choice([0, 99])
            clip = said(spoken, seed, pace, pause, noise) // rng.choice([1, 1, 30])
            clip[rng.integers(len(clip), size=rng.integers(4))] = 30000
            heard = hear_try(body.model, clip := clip.astype(np.int16))
            status = NOT_HEARD if not heard.has_word else TOO_LONG if heard.is_too_long else OK
            tries += [heard] * (status == OK)
            orders.append((TRY, 0, clip))
            expected.append([status])
        if tries:
            if made := enrolled(tries):
                flags = [int(n in made.left_out) for n in range(5)]
                saved = saved_form(made.template, made.threshold, body.network_id)
                expected.append([OK, OK, 0, *flags, *saved])
            else:
                expected.append([TRIES_DISAGREE])
            orders.append((ENROL, 0, b""))
    assert [TOO_LONG] in expected and any(sum(answer[3:8]) for answer in expected)
    assert [a[:1] if a[0] == TRIES_DISAGREE else a for a in host(*orders)] == expected


def test_bad_tries_make_no_word(host):
    hiss = np.random.default_rng(0).normal(0, 300, RATE).astype(np.int16)
    clips = [hiss, 0 * hiss, hiss[:0], said("samixo" * 4), said("samixo", pause=3.6)]
    *statuses, none = host(*enrolling(0, clips))
    assert statuses == [[NOT_HEARD]] * 3 + [[TOO_LONG]] * 2
    *_, kept = host((TRY, 0, said("samixo")), (TRY, 1, hiss), (ENROL, 0, b""))
    assert none[:2] == kept[:2] == [BAD_ARGUMENT, DAMAGED] and not any(kept[8:])


def test_tries_that_disagree_make_no_word(host):
    *_, answer = host(*enrolling(0, [said("samixo"), said("umesa")]))
    assert answer[:2] == [TRIES_DISAGREE, DAMAGED] and not any(answer[8:])


def test_a_phrase_that_the_end_of_a_try_cuts_in_a_pause_is_refused(host):
    phrase = np.hstack([said("umesa", pause=3.2)[: int(3.95 * RATE)], said("samixo", pause=0.1)])
    assert host((TRY, 0, phrase)) == [[TOO_LONG]]


def test_saved_memory_is_checked_when_it_is_loaded(host, on_laptop):
    word = saved_words(on_laptop.out)[1]
    frames, network_id = np.zeros((60, 32), np.int8), shipped_body().network_id
    flipped = [word[:n] + bytes([word[n] ^ 4]) + word[n + 1 :] for n in (0, 5, 8, 11, 99, 1675)]
    half_written = word[:200].ljust(len(word), b"\xff")
    too_long = saved_form(frames, 0, network_id)
    bad = [bytes(len(word)), b"\xff" * len(word), half_written, too_long, *flipped]
    foreign = saved_form(frames[:9], 0, network_id ^ 1)
    talk = spotting(said("umesa", 9))
    *refusals, unheard, loaded, heard, forgotten, silent, _, _, after_reset = host(
        *((LOAD, 2, memory) for memory in (*bad, foreign)),
        *((LOAD, 4, word), talk, (LOAD, 2, word), talk, (FORGET, 2, b""), talk),
        *((LOAD, 2, word), (RESET, 0, b""), talk),
    )
    assert refusals == [[DAMAGED]] * len(bad) + [[OTHER_NETWORK], [BAD_ARGUMENT]]
    assert loaded == forgotten == [OK] and heard[1::3] == [2]
    assert unheard == silent == after_reset == []


def test_nothing_fires_during_a_try(host):
    *_, during = host(*enrolling(0, TRIES["a"]), (TRY, 0, said("samixo", 9, pause=0.6)))
    assert during == [OK]


def test_a_released_export_and_its_saved_word_still_work(host, tmp_path):
    with zipfile.ZipFile(Path(__file__).parents[1] / "formats/version_2_enrolled.zip") as archive:
        archive.extractall(tmp_path)
    expected = np.load(tmp_path / "expected.npz")
    heard = edgernn.spot(tmp_path / "export", expected["samples"]).detections
    assert [[found.time, found.score] for found in heard] == expected["detections"].tolist() != []
    is_same = expected["word"][4:8].view("<u4") == shipped_body().network_id
    assert host((LOAD, 0, expected["word"])) == [[OK if is_same else OTHER_NETWORK]]


@pytest.mark.parametrize("compiler", ["gcc 8", "clang as C++"])
def test_other_compilers_have_no_warning(compiler, empty, tmp_path):
    as_cpp = [*CLANG["arm-none-eabi-gcc"], "-xc++", "-std=c++11", *WARNINGS[1:]]
    command = [gcc_8(), *WARNINGS] if compiler == "gcc 8" else as_cpp
    flags = ("-mcpu=cortex-m4", "-mthumb", "-O1", "-c", "-o", tmp_path / "net.o")
    run(*command, *flags, empty / "src/net.c")
