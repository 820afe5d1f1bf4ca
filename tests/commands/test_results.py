"""A result is typed, and is still the dict that programs were written against."""

import copy
import json
import pickle
from dataclasses import FrozenInstanceError

import pytest

import edgernn
from tests.hardware.models import export_model


def test_a_result_has_attributes_and_does_all_that_a_dict_does(tmp_path, cli):
    export = export_model(tmp_path / "net")
    result = edgernn.verify(export, device="host")
    assert result.passed and result.steps == result["steps"] > 0
    assert result["values"] in list(result.values()) and isinstance(result, dict)
    printed = json.loads(cli("verify", export, "--device", "host", "--json").stdout)
    assert printed == result == json.loads(json.dumps(result)) == {**result}
    assert pickle.loads(pickle.dumps(result)) == copy.deepcopy(result) == result
    result["mine"] = 1
    with pytest.raises(FrozenInstanceError):
        result.passed = False


def test_a_key_that_does_not_apply_is_absent_and_one_that_is_unknown_is_null(tmp_path):
    report = edgernn.bench(export_model(tmp_path / "net"), device="qemu-m55", clock=100)
    assert {"cycles_per_step", "instructions_per_second", "flash_wait_states"}.isdisjoint(report)
    assert report["estimated_cycles_per_step"] is report["real_time_share"] is None
    assert report["layers"][0]["layer"] == report.layers[0].layer == "memory"
