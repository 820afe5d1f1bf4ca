import json
import re
import shutil
import tempfile

import numpy as np
import pytest
import soundfile

import edgernn
from edgernn import InputError
from edgernn.formats.export_folder import open_export
from tests.hardware.models import after_each_step, export_convolutions, export_model, random_inputs


@pytest.fixture(autouse=True)
def replay_files_in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)


@pytest.fixture
def export(tmp_path):
    return export_model(tmp_path / "an export")


def copy_c(source, export):
    """The other export's C, under this one's fingerprint."""
    theirs, ours = (open_export(folder).manifest.fingerprint for folder in (source, export))
    for file in ("net.h", "net.c", "net_weights.h"):
        (export / "src" / file).write_text(
            (source / "src" / file).read_text().replace(theirs, ours)
        )


def place(report):
    assert not report["passed"]
    return tuple(report["mismatch"][key] for key in ("sequence", "step", "layer", "what", "unit"))


def test_a_pass_counts_every_state_and_output(cli, export, tmp_path):
    np.save(tmp_path / "x.npy", random_inputs(3, 10))
    report = json.loads(cli("verify", export, "--inputs", tmp_path / "x.npy", "--json").stdout)
    assert (report["device"], report["passed"], report["mismatch"]) == ("qemu-m4", True, None)
    assert (report["sequences"], report["steps"], report["values"]) == (3, 30, 30 * (9 + 9 + 3))


def test_the_stored_vectors_reach_both_extremes(export):
    for extreme in (-32768, 32767):
        copy = shutil.copytree(export, export.with_name(str(extreme)))
        after_each_step(copy, f"output[0] ^= input[0] == {extreme};")
        assert not edgernn.verify(copy, device="host")["passed"]


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("((int16_t *)state)[3]", ("memory", "state", 3)),
        ("((int16_t *)state)[16 + 8]", ("memory", "cell state", 8)),
        ("output[1]", ("head", "output", 1)),
    ],
)
def test_one_wrong_bit_is_placed(export, fault, expected):
    after_each_step(export, f"{fault} ^= calls == 25;")
    report = edgernn.verify(export, device="host", inputs=random_inputs(4, 10))
    assert place(report) == (2, 4, *expected)
    assert report["mismatch"]["actual"] == report["mismatch"]["expected"] ^ 1


@pytest.mark.parametrize("device", ["host", "qemu-m4"])
@pytest.mark.parametrize(("layer", "unit"), [("memory", 4), ("head", 1)])
def test_a_changed_weight_in_the_c_is_caught(export, tmp_path, device, layer, unit):
    changed = export_model(tmp_path / "changed", nudge=(layer, unit))
    copy_c(changed, export)
    mismatch = edgernn.verify(export, device=device)["mismatch"]
    assert (mismatch["layer"], mismatch["unit"]) == (layer, unit)


def test_a_difference_in_a_history_is_traced_to_the_layer_that_made_it(tmp_path):
    export, changed = (
        export_convolutions(tmp_path / "net"),
        export_convolutions(tmp_path / "new", 4),
    )
    copy_c(changed, export)
    assert place(edgernn.verify(export, device="host"))[2:] == ("near", "output", 4)


def test_a_mismatch_explains_itself_and_replays(cli, export, tmp_path):
    after_each_step(export, "output[2] ^= input[0] == 32767 && input[1] == -32768;")
    first = edgernn.verify(export, device="host")["mismatch"]
    assert first["sequence"] > 0
    said = cli("verify", export, "--device", "host", "--inputs", first["replay"], status=1).stdout
    assert "sequence 0, step {step}, layer 'head', unit 2 (output)".format(**first) in said
    assert "reference has {expected} and the device {actual}".format(**first) in said
    assert edgernn.verify(export_model(export), device="host", inputs=first["replay"])["passed"]

    other = export_model(tmp_path / "other", io="int8")
    with pytest.raises(InputError, match="saved for a model with other inputs"):
        edgernn.verify(other, device="host", inputs=first["replay"])


def test_a_mismatch_in_a_model_that_cannot_stream(tmp_path):
    export = export_model(tmp_path / "net", both_ways=True)
    changed = export_model(tmp_path / "changed", both_ways=True, nudge=("head", 1))
    copy_c(changed, export)
    report = edgernn.verify(export, device="host")
    assert place(report)[2:] == ("head", "output", 1)
    replayed = edgernn.verify(export, device="host", inputs=report["mismatch"]["replay"])
    assert place(replayed)[1:] == place(report)[1:]


def test_a_wrong_conversion_of_whole_numbers_fails(tmp_path):
    export = export_model(tmp_path / "net")
    source = export / "src" / "net.c"
    source.write_text(
        source.read_text().replace("value = readings[i];", "value = readings[i] + 1;")
    )
    assert edgernn.verify(export, device="host").mismatch.what == "net_quantize_int32"


def test_a_mismatch_in_the_front_end_replays_as_audio(tmp_path):
    export = export_model(tmp_path / "net", labels=["yes", "no"])
    source = export / "src" / "net.c"
    source.write_text(
        f"""#define net_spotter_feed sound_feed
        {source.read_text()}
        #undef net_spotter_feed
        size_t net_spotter_feed(net_spotter *spotter, const int16_t *samples, size_t count,
            net_detection_handler handler, void *context)
        {{
            const size_t found = sound_feed(spotter, samples, count, handler, context);
            spotter->features[7] ^= spotter->steps == 10 && spotter->frames_in_step == 1;
            return found;
        }}
        """
    )
    report = edgernn.verify(export, device="host")
    assert place(report)[1:] == (9, "front end", "feature", 7)
    replay = report["mismatch"]["replay"]
    assert soundfile.info(replay).samplerate == 16000
    again = edgernn.verify(export, device="host", inputs=replay)["mismatch"]
    assert again | {"sequence": 0, "replay": ""} == report["mismatch"] | {
        "sequence": 0,
        "replay": "",
    }


@pytest.mark.parametrize(
    ("device", "present", "missing", "cure"),
    [
        ("qemu-m4", "qemu-system-arm", "arm-none-eabi-gcc", "gcc-arm-none-eabi"),
        ("qemu-m4", "arm-none-eabi-gcc", "qemu-system-arm", "--device host"),
        ("host", "qemu-system-arm", "cc", "C compiler"),
    ],
)
def test_a_missing_tool_gets_one_line(cli, export, tmp_path, device, present, missing, cure):
    (tmp_path / present).symlink_to(shutil.which(present))
    done = cli("verify", export, "--device", device, status=3, env={"PATH": str(tmp_path)})
    (line,) = done.stderr.splitlines()
    assert f"{missing} was not found" in line
    assert cure in line


def test_c_that_does_not_compile(export):
    after_each_step(export, "oops")
    with pytest.raises(edgernn.ToolError, match=r"failed: .*net\.c:\d+:\d+: error: .*oops"):
        edgernn.verify(export)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "toaster"}, "There is no device 'toaster'.*qemu-m4"),
        ({"device": "microbit"}, "real board.*--port"),
        ({"inputs": np.zeros((1, 4, 6))}, r"shape \(1, 4, 6\)"),
        ({"inputs": "nowhere.npz"}, "nowhere.npz"),
    ],
)
def test_bad_usage(export, options, message):
    with pytest.raises(InputError, match=message):
        edgernn.verify(export, **options)


def test_a_tflite_that_is_not_the_model_fails(cli, export, tmp_path):
    assert edgernn.verify(export, device="host")["tflite_values"] > 0
    for other in ({"nudge": ("memory", 4)}, {"units": 4}, {"io": "int8"}):
        changed = export_model(tmp_path / "changed", **other)
        shutil.copy(changed / "extras" / "net_tflite.c", export / "extras")
        assert edgernn.verify(export, device="host")["mismatch"]["judged"] == "extras/net_tflite.c"
        shutil.copy(changed / "net.tflite", export)
        assert edgernn.verify(export, device="host")["mismatch"]["judged"] == "net.tflite"
    (export / "net.tflite").write_bytes(b"")
    assert "net.tflite is empty" in cli("verify", export, "--device", "host", status=1).stdout


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("if (!spotter->open_frames)", "if (0)"),
        ("open_frames = 20", "open_frames = 18"),
        ("edgernn_copy(spotter->waiting, ", "if (0) edgernn_copy(spotter->waiting, "),
    ],
)
def test_a_gate_that_shuts_or_catches_up_wrongly_fails(tmp_path, right, wrong):
    source = export_model(tmp_path / "net", labels=["yes", "no"], gate=True) / "src" / "net.c"
    source.write_text(source.read_text().replace(right, wrong))
    assert not edgernn.verify(tmp_path / "net", device="host")["passed"]


@pytest.mark.parametrize("labels", [(), ("yes", "no")])
@pytest.mark.parametrize(
    ("function", "constant"),
    [("quantize", "offsets"), ("quantize", "halves_per_unit"), ("dequantize", "(float)output")],
)
def test_a_wrong_constant_in_a_conversion_fails(tmp_path, labels, function, constant):
    export = export_model(tmp_path / "net", labels=labels)
    source = export / "src" / ("net_weights.h" if function == "quantize" else "net.c")
    text = source.read_text()
    number = re.compile(r"\d\.\d{8}e[-+]\d\df").search(text, text.index(constant))
    wrong = 1.01 * float(number[0][:-1]) + 0.01 * (constant == "offsets")
    source.write_text(f"{text[: number.start()]}{wrong:e}f{text[number.end() :]}")
    assert edgernn.verify(export, device="host")["mismatch"]["what"] == f"net_{function}"
