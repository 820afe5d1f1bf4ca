"""Exports as CMake libraries in a cross build, and as a Zephyr module."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

import edgernn
from edgernn.hardware.boards import DEVICES, find_board
from edgernn.hardware.connect import started
from tests.hardware.cable import cable_to_image
from tests.hardware.models import export_model, random_inputs

HERE = Path(__file__).parent


def cmake(source, build, **variables):
    definitions = [f"-D{name}={value}" for name, value in variables.items()]
    subprocess.run(["cmake", "-S", source, "-B", build, *definitions], check=True)
    subprocess.run(["cmake", "--build", build], check=True)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cmake") / "my firmware"
    export_model(folder / "streaming", name="streaming")
    export_model(folder / "whole", name="whole", both_ways=True, io="int8", tolerance=10, seed=1)
    cmake(
        HERE / "cmake_project",
        folder / "build",
        CMAKE_TOOLCHAIN_FILE="cortex-m4.cmake",
        CMAKE_BUILD_TYPE="Release",
        EXPORTS=folder,
        DEVICES=DEVICES,
    )
    return folder


def test_two_models_run_from_cpp_in_one_image(project):
    inputs = random_inputs(1)
    expected = b"".join(
        edgernn.run(project / name, inputs, raw=True)["outputs"].tobytes()
        for name in ("streaming", "whole")
    )
    with started(find_board("qemu-m4"), project / "build" / "two_models") as (line, _):
        line.timeout = 120
        assert line.read(6) == b"ready\0"
        line.write(inputs.tobytes())
        assert line.read(len(expected)) == expected


def test_the_runner_links_into_the_users_build(project):
    with cable_to_image(project / "build" / "with_runner", "qemu-m4") as port:
        assert edgernn.verify(project / "streaming", port=port, timeout=120)["passed"]


def test_the_zephyr_module_builds_on_a_stand_in(tmp_path):
    export = export_model(tmp_path / "my module")
    module = yaml.safe_load((export / "zephyr" / "module.yml").read_text())
    kconfig = (export / module["build"]["kconfig"]).read_text()
    option = re.match(r"config (\w+)\n\tbool .*\n\tdefault y\n", kconfig)[1]
    variables = {"MODULE_CMAKE_DIR": export / module["build"]["cmake"], f"CONFIG_{option}": "y"}
    cmake(HERE / "zephyr_stand_in", tmp_path / "build", **variables)
    subprocess.run([tmp_path / "build" / "app"], check=True)


@pytest.mark.parametrize("is_optimized", [True, False])
def test_zephyrs_main_stack_is_made_large_enough_or_the_build_says_so(tmp_path, is_optimized):
    export = export_model(tmp_path / "net", labels=["yes", "no"], units=1)
    header, kconfig = ((export / name).read_text() for name in ("src/net.h", "zephyr/Kconfig"))
    needed = int(re.findall(r"define NET_STACK_BYTES (\d+)", header)[not is_optimized])
    defaults = re.findall(r"\tdefault (\d+) if EDGERNN_NET_IN_MAIN_THREAD", kconfig)
    default = int(defaults[is_optimized])
    assert default >= needed + 1024

    def configure(stack, in_main_thread="y"):
        options = {
            "MAIN_STACK_SIZE": stack,
            "NO_OPTIMIZATIONS": "" if is_optimized else "y",
            "EDGERNN_NET": "y",
            "EDGERNN_NET_IN_MAIN_THREAD": in_main_thread,
        }
        command = ["cmake", "-S", HERE / "zephyr_stand_in", "-B", tmp_path / "build"]
        command += [f"-DMODULE_CMAKE_DIR={export / 'zephyr'}"]
        command += [f"-DCONFIG_{name}={value}" for name, value in options.items()]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    assert configure(default).returncode == configure(1024, in_main_thread="").returncode == 0
    refused = configure(needed)
    assert refused.returncode and "CONFIG_MAIN_STACK_SIZE" in refused.stderr


@pytest.mark.parametrize(
    ("variables", "levels"),
    [({}, ["-O2"]), ({"CMAKE_BUILD_TYPE": "Debug"}, []), ({"CMAKE_C_FLAGS": "-Os"}, ["-Os"])],
)
def test_the_model_is_optimized_unless_the_project_says_how(tmp_path, variables, levels):
    export = export_model(tmp_path / "net")
    cmake(export, tmp_path / "build", CMAKE_EXPORT_COMPILE_COMMANDS="ON", **variables)
    commands = json.loads((tmp_path / "build" / "compile_commands.json").read_text())
    assert re.findall(r" (-O\w)", commands[0]["command"]) == levels


def test_the_pico_example_answers_verify_on_a_stand_in_for_the_sdk(tmp_path):
    export = export_model(tmp_path / "my export", labels=["yes", "no"])
    cmake(export / "extras" / "pico", tmp_path / "build", PICO_SDK_PATH=HERE / "pico_stand_in")
    with cable_to_image(tmp_path / "build" / "net_verify", "host") as port:
        assert edgernn.verify(export, port=port, timeout=120)["passed"]
