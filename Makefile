# Every target sets up what it needs in .venv. PYTHON must be 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt
# Tests start the command hundreds of times, and each start would compile it again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: kernels demo test test-checked test-install lint bench soak judge bundle wheels deb pins

demo: kernels
	$(BIN)/lullwatch demo

# Tests that run against the clock go last, when no other test keeps the CPU busy.
test: export PATH := $(PATH):$(CURDIR)/.venv/smpmgr/bin
test: .venv/.full kernels .venv/smpmgr/bin/smpmgr
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal -m "not realtime and not install"
	$(BIN)/pytest -q -n 4 --dist worksteal -m realtime

test-checked: .venv/.full
	$(BIN)/python tools/kernels.py --checked
	PYTHONPATH=$(CURDIR)/build/checked/packages $(BIN)/pytest -q -m kernel

test-install: .venv/.full kernels
	$(BIN)/pytest -q -n 2 --dist loadgroup --timeout 900 -m install

lint: .venv/.full
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.full kernels
	$(BIN)/python -m benchmarks.speed

soak: .venv/.full kernels
	$(BIN)/python -m benchmarks.soak

judge: kernels build/judge.so
	$(BIN)/python -m benchmarks.judge

bundle: .venv/.full kernels
	$(BIN)/lullwatch train --synthetic 200 --seed 0 --force -o models/lullwatch_models/default.lull

kernels: .venv/.base
	@$(BIN)/python tools/kernels.py

# For a PC, and for a 64-bit Pi, which then needs no compiler.
wheels: .venv/.tools
	for machine in x86_64 aarch64; do \
	    LULLWATCH_MACHINE=$$machine $(BIN)/hatchling build --target wheel || exit; \
	done

deb: kernels wheels
	$(BIN)/python -m tools.deb dist/lullwatch-$$($(BIN)/hatchling version)-*.whl

# This must work when the old pins no longer fit, so it sets up only uv.
pins: | $(BIN)/pip
	$(BIN)/pip install --quiet uv
	$(BIN)/python tools/pins.py

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("lullwatch needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")'
	@$(PYTHON) tools/prerequisites.py
	$(PYTHON) -m venv .venv

# The build's own tools stay in the environment, so that a kernel that changed can be rebuilt.
.venv/.tools: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python -c 'import tomllib; print(*tomllib.load(open("$<", "rb"))["build-system"]["requires"], sep="\n")' >$@.txt
	$(INSTALL) --requirement $@.txt editables uv
	@mv $@.txt $@

.venv/.base: .venv/.tools CHANGELOG.md
	$(INSTALL) --no-build-isolation --editable .
	@touch $@

.venv/.full: .venv/.base
	$(INSTALL) --no-build-isolation --editable '.[train,test]'
	@touch $@

# The stock SMP client pins its own smpclient, so it gets an environment of its own.
.venv/smpmgr/bin/smpmgr: tests/smpmgr.txt | $(BIN)/pip
	$(BIN)/python -m venv .venv/smpmgr
	.venv/smpmgr/bin/pip install --quiet --requirement $<
	@touch $@

# Only the judge needs ns-3, and only the wheel's headers and libraries, which suit any Python.
NS3 := $(CURDIR)/build/ns3/ns3
$(NS3): | $(BIN)/pip
	$(BIN)/pip install --quiet --no-deps --python-version 3.11 --target $(@D) ns3==3.44.post0

build/judge.so: benchmarks/judge/glue.cc | $(NS3)
	$(CXX) -std=c++20 -O2 -Wall -Wextra -shared -fPIC -isystem $(NS3)/include $< -o $@ \
	    -L$(NS3)/lib64 -Wl,-rpath,$(NS3)/lib64 \
	    $(addprefix -lns3.44-,lr-wpan spectrum mobility network core)
