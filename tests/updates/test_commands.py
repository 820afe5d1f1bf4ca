"""From a retrained model to firmware that is already running, as a user does it."""

import json
import zipfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import edgernn
from edgernn import CheckError, InputError
from edgernn.formats.export_folder import open_export
from edgernn.formats.notes import Notes
from edgernn.formats.recipe import Recipe, UsualRange
from edgernn.hardware.frames import FrameReader, encode_frame
from edgernn.hardware.link import HEADER, Command
from edgernn.quantizer.distance import distance
from edgernn.updates.shape import check_same_task
from tests.hardware.cable import PowerCut, cable_to
from tests.hardware.models import export_model, random_inputs

LONG = 120  # seconds; a timeout that a busy machine does not reach
LABELS = ["yes", "no"]


def model_file(export):
    return export.with_name(f"{export.name}.keras")


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    """An updatable export, an ordinary one of a retrained model, and that model's weights."""
    folder = tmp_path_factory.mktemp("field")
    export, new = export_model(folder / "old", updatable=True), export_model(folder / "new", seed=1)
    edgernn.update(export, model_file(new), out=folder / "new.weights")
    return export, new, folder / "new.weights"


def test_run_and_evaluate_give_the_new_models_results(field, tmp_path, cli):
    (export, new, weights), x = field, random_inputs(16)
    expected = edgernn.run(new, x, engine="float").outputs
    assert distance(edgernn.run(export, x, weights=weights).outputs, expected) < 0.02
    assert distance(edgernn.run(export, x).outputs, expected) > 0.5
    np.savez(tmp_path / "test.npz", x=x, y=expected)
    scores = edgernn.evaluate(export, tmp_path / "test.npz", weights=weights)
    assert scores.mae < 0.02 * expected.std()
    assert (scores.float_mae, scores.distance_from_float) == (None, None)
    assert (
        "float" not in cli("evaluate", export, tmp_path / "test.npz", "--weights", weights).stdout
    )


def test_it_costs_what_it_states_and_few_instructions_more(field, monkeypatch):
    monkeypatch.setattr("edgernn.hardware.counting.LONGEST_TRACE", 0)  # layers are not needed
    updatable, ordinary = (edgernn.bench(export, device="qemu-m55") for export in field[:2])
    assert updatable.instructions_per_step <= 1.05 * ordinary.instructions_per_step
    stated = open_export(field[0]).manifest
    assert updatable.ram_bytes <= stated.ram_bytes
    assert ordinary.flash_bytes + 500 < updatable.flash_bytes <= 1.05 * stated.flash_bytes


def test_running_firmware_takes_the_weights_into_flash_and_again_after_a_power_cut(field):
    (export, _, weights), steps = field, []

    def cut_once(frame, to_device):
        steps.append(FrameReader().read(frame)[0][2] == Command.STEP)
        if steps[-1] and sum(steps) == 5:
            raise PowerCut
        return frame

    with cable_to(export, "qemu-m0", cut_once) as port:
        options = {"port": port, "timeout": LONG, "inputs": random_inputs()}
        verdict = edgernn.verify(export, weights=weights, **options)
        assert (verdict.passed, verdict.device_resets) == (True, 1)
        assert edgernn.verify(export, **options).passed


def test_firmware_keeps_the_blob_that_it_had_chosen_itself(field, tmp_path):
    export, _, weights = field
    copy = export_model(tmp_path / "copy", updatable=True)
    words = ",".join(map(str, np.fromfile(weights, "<u4")))
    with (copy / "src" / "net.c").open("a") as source:
        source.write(
            f"static const uint32_t slot[] = {{{words}}};\n"
            "__attribute__((constructor)) static void boot(void)"
            "{ net_use_weights(slot, sizeof slot); }\n"
        )
    ids = []

    def listen(frame, to_device):
        (content,) = FrameReader().read(frame)
        if content[2] == Command.USE_WEIGHTS | 0x80:
            ids.append(content[8:12])
        return frame

    with cable_to(copy, tamper=listen) as port:
        assert edgernn.verify(export, port=port, timeout=LONG, inputs=random_inputs()).passed
    assert ids[-1] == weights.read_bytes()[40:44] != ids[0]


def test_a_blob_that_is_damaged_on_the_device_is_refused_there(field):
    export, _, weights = field

    def damage(frame, to_device):
        (content,) = FrameReader().read(frame)
        if HEADER.unpack_from(content)[1] == Command.STORE_WEIGHTS:
            return encode_frame(content[:-1] + bytes([content[-1] ^ 1]))
        return frame

    with cable_to(export, tamper=damage) as port, pytest.raises(CheckError, match="wrong checksum"):
        edgernn.verify(export, weights=weights, port=port, timeout=LONG)


def test_a_board_with_no_room_for_a_blob_still_verifies_the_built_in_weights(
    field, tmp_path, capsys
):
    export, _, weights = field
    (tmp_path / "board.toml").write_text('like = "qemu-m4"\nram_kb = 2\n')
    assert edgernn.verify(export, device=tmp_path, inputs=random_inputs(1)).passed
    assert "no room for a second set of weights" in capsys.readouterr().err
    with pytest.raises(InputError, match="of RAM"):
        edgernn.verify(export, device=tmp_path, weights=weights)


def test_a_file_for_one_core_is_smaller_and_serves_no_other(field, tmp_path, cli):
    (export, new, weights), out = field, tmp_path / "m4.weights"
    arguments = ("update", export, model_file(new), "--out", out, "--target", "cortex-m4", "--json")
    report = json.loads(cli(*arguments).stdout)
    assert report["size_bytes"] == out.stat().st_size < weights.stat().st_size / 4
    assert report["weights_id"] == out.read_bytes()[40:44][::-1].hex()
    with pytest.raises(InputError, match="--target portable"):
        edgernn.verify(export, weights=out, device="host")


def test_a_keyword_spotter_hears_with_the_new_weights(tmp_path):
    export = export_model(tmp_path / "old", labels=LABELS, updatable=True)
    new, weights = export_model(tmp_path / "new", labels=LABELS, seed=1), tmp_path / "new.weights"
    edgernn.update(export, model_file(new), out=weights)
    audio = np.random.default_rng(0).normal(0, 0.1, 16000)
    old, updated, expected = (
        [(heard.label, heard.score) for heard in edgernn.spot(*arguments, audio, **more).detections]
        for *arguments, more in [(export, {}), (export, {"weights": weights}), (new, {})]
    )
    assert old != updated == [(label, pytest.approx(score, abs=0.01)) for label, score in expected]
    with pytest.raises(InputError, match=r"labels \['yes', 'no'\], and it has \['no', 'yes'\]"):
        edgernn.update(export, model_file(export_model(tmp_path / "b", labels=LABELS[::-1])))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (
            {"horizon": 1, "target": "a"},
            {"horizon": 1, "target": "b"},
            "forecast of a",
        ),
        ({"remaining": 125}, {"remaining": 50}, "remaining life 125"),
        ({"step": 10}, {"step": 100}, "went on by 10"),
        ({"rate": 100}, {}, "--rate 100"),
    ],
)
def test_a_model_for_another_job_or_pace_is_refused(old, new, cause):
    export = SimpleNamespace(notes=Notes(table=Recipe(layout="rows", **old)))
    check_same_task(export, export.notes)
    with pytest.raises(InputError, match=cause):
        check_same_task(export, Notes(table=Recipe(layout="rows", **new)))


def test_another_level_stops_an_update_unless_the_units_are_vouched_for(tmp_path, monkeypatch):
    exports, weights = [], tmp_path / "new.weights"
    for name, (low, high) in {"celsius": (68, 72), "fahrenheit": (154, 162)}.items():
        ranges = [UsualRange(low=low, high=high, is_whole=False)] * 5
        monkeypatch.setattr("tests.hardware.models.Recipe", partial(Recipe, ranges=ranges))
        exports.append(export_model(tmp_path / name, rows="alarm", updatable=True))
    with pytest.raises(InputError, match="axis_0 has 154 to 162, and had 68 to 72"):
        edgernn.update(exports[0], model_file(exports[1]), out=weights)
    assert not weights.exists()
    edgernn.update(exports[0], model_file(exports[1]), out=weights, same_units=True)
    assert weights.exists()


def test_an_alarm_is_updated_only_in_the_firmwares_units(tmp_path, monkeypatch):
    exports, weights = [], tmp_path / "new.weights"
    for seed, peak in enumerate((2, 3, 20)):
        ranges = [UsualRange(low=-peak, high=peak, is_whole=False)] * 5
        monkeypatch.setattr("tests.hardware.models.Recipe", partial(Recipe, ranges=ranges))
        exports.append(export_model(tmp_path / f"{seed}", rows="alarm", seed=seed, updatable=True))
    with pytest.raises(InputError, match="other units than the firmware gives"):
        edgernn.update(exports[0], model_file(exports[2]), out=weights)
    edgernn.update(exports[0], model_file(exports[0]), out=weights)
    earlier = weights.read_bytes()
    edgernn.update(exports[0], model_file(exports[1]), out=weights)
    assert (tmp_path / "new.replaced_1.weights").read_bytes() == earlier

    table, rows = tmp_path / "rows.csv", np.random.default_rng(0).normal(size=(60, 5))
    columns = ",".join(open_export(exports[0]).notes.table.columns)
    np.savetxt(table, 1000 * rows, delimiter=",", header=columns, comments="")
    with pytest.raises(InputError, match="other units"):
        edgernn.spot(exports[0], table, weights=weights)
    np.savetxt(table, rows, delimiter=",", header=columns, comments="")
    expected = edgernn.spot(exports[1], table).detections
    assert expected
    assert edgernn.spot(exports[0], table, weights=weights, device="host").detections == expected


def test_what_cannot_work_is_refused_with_its_cause_and_writes_nothing(field, tmp_path):
    (export, new, weights), out, x = field, tmp_path / "new.weights", random_inputs()
    wider = export_model(tmp_path / "wider", units=10, updatable=True)
    with pytest.raises(InputError, match=r"another shape.*'memory' \(Lstm, tanh, 9 v.*10 values"):
        edgernn.update(export, model_file(wider), out=out)
    with pytest.raises(InputError, match="--updatable"):
        edgernn.update(new, model_file(new), out=out)
    with pytest.raises(InputError, match="no code for the target 'riscv32'"):
        edgernn.update(export, model_file(new), out=out, target="riscv32")
    with pytest.raises(CheckError, match=r"tolerance is 0\.001%"):
        edgernn.update(export, model_file(new), out=out, tolerance=0.001)
    assert not out.exists()
    with pytest.raises(InputError, match="edgernn did not write it"):
        edgernn.update(export, model_file(new), out=model_file(new))
    with pytest.raises(InputError, match="shape of another export"):
        edgernn.run(wider, x, weights=weights)
    with pytest.raises(InputError, match="no --engine float"):
        edgernn.run(export, x, weights=weights, engine="float")


def test_a_release_that_packs_weights_in_another_way_makes_no_blob(field, tmp_path, monkeypatch):
    export, new, _ = field
    monkeypatch.setattr("firmware_export.kernels.kernel.TILE", 8)
    with pytest.raises(InputError, match="stores its weights in another way"):
        edgernn.update(export, model_file(new), out=tmp_path / "new.weights")


def test_the_saved_blob_of_version_1_and_its_firmware_still_work(tmp_path):
    """Beside what every saved archive has, it holds new.keras, its new.weights, and new_y."""
    with zipfile.ZipFile(
        Path(__file__).parents[1] / "formats" / "version_2_updatable.zip"
    ) as saved:
        saved.extractall(tmp_path)
    export, expected = tmp_path / "export", np.load(tmp_path / "expected.npz")
    outputs = edgernn.run(export, expected["x"], weights=tmp_path / "new.weights", raw=True).outputs
    np.testing.assert_equal(outputs, expected["new_y"])
    assert open_export(export).model.row_spotter
    edgernn.update(export, tmp_path / "new.keras", out=tmp_path / "today.weights")
    assert edgernn.verify(export, weights=tmp_path / "today.weights", device="host").passed
