# Each target makes .venv, and installs whatever it finds missing.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check
OLD_RUNTIME := .venv-tflite-runtime

FIRMWARE_TOOLS := gcc gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm
RISCV_TOOLS := gcc-riscv64-unknown-elf qemu-system-riscv32
TEST_TOOLS := $(FIRMWARE_TOOLS) $(RISCV_TOOLS) espeak-ng clang lld cmake g++ libstdc++-arm-none-eabi-newlib arduino-builder

.PHONY: demo install test lint bench test-setup test-tools test-bytecode

demo: .venv/core
	@scripts/need $(FIRMWARE_TOOLS) espeak-ng
	$(BIN)/edgernn export examples/keywords/model.keras --target cortex-m --out build/kws
	$(BIN)/edgernn verify build/kws --device qemu-m4
	espeak-ng -v en-us -s 150 -g 80 -w build/words.wav "yes. no. right. go."
	$(BIN)/edgernn spot build/kws build/words.wav --device qemu-m4

# Everything that a user may want, in .venv/bin/edgernn.
install: .venv/core
	@scripts/need $(FIRMWARE_TOOLS) $(RISCV_TOOLS) espeak-ng flite
	$(PIP) -e ".[train,voices,onnx,plot,flash]"

test-setup: test-tools .venv/test $(OLD_RUNTIME)/ready .tools/gcc8 .tools/renode

lint: .venv/test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# Python compiles only what the tests import, and once, not again in each process that they start.
test test-bytecode: export PYTHONDONTWRITEBYTECODE :=
test: test-setup lint
	$(if $(wildcard $(OLD_RUNTIME)/lib/*/site-packages/tflite_runtime),EDGERNN_OLD_RUNTIME_PYTHON="$(CURDIR)/$(OLD_RUNTIME)/bin/python") \
	    $(BIN)/pytest -n auto --dist worksteal

# Without this, every one of the tests' workers compiles the same frameworks at the same time.
test-bytecode: .venv/test
	$(BIN)/pytest --collect-only -qq

bench: .venv/core
	@scripts/need $(FIRMWARE_TOOLS) $(RISCV_TOOLS)
	$(PIP) -e ".[plot]"
	$(BIN)/python -m benchmarks.kernels
	$(BIN)/python -m benchmarks.depthwise
	$(BIN)/python -m benchmarks.transforms

test-tools:
	@scripts/need $(TEST_TOOLS)

# Without apt or micromamba these stay missing, and the tests that need them are skipped.
.tools/gcc8: | test-tools
	-scripts/get-gcc8 $@ || { rm -rf $@; false; }

.tools/renode:
	-micromamba create --quiet --yes --prefix "$(CURDIR)/$@" --channel conda-forge renode-cli=1.16

$(BIN)/pip:
	@scripts/check-python $(PYTHON)
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml | $(BIN)/pip
	$(PIP) -e .
	@touch $@

.venv/test: pyproject.toml | $(BIN)/pip
	$(PIP) --no-compile -e ".[test]"
	@touch $@ .venv/core

# tflite-runtime 2.14 needs numpy 1, and has wheels only for Linux and Python 3.11 or older.
HAS_OLD_RUNTIME := sys_platform == 'linux' and python_version < '3.12'
$(OLD_RUNTIME)/ready: | $(BIN)/pip
	$(BIN)/python -m venv $(OLD_RUNTIME)
	$(OLD_RUNTIME)/bin/pip install --quiet --disable-pip-version-check \
	    "numpy<2; $(HAS_OLD_RUNTIME)" "tflite-runtime==2.14.0; $(HAS_OLD_RUNTIME)"
	@touch $@
