# Each target makes the environment that it needs. `serve` has its own, without TensorFlow.
PYTHON ?= python3
PORT ?= 8000
OLDEST_TENSORFLOW = tensorflow$(if $(filter x86_64,$(shell uname -m)),-cpu)
# The tests start hundreds of processes, each of which would compile the product again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: serve test test-fast test-floors lint bench snapshots

serve: .venv-serve/ready
	.venv-serve/bin/graphdef-ir serve --port $(PORT)

# Three processes keep two cores busy, since many tests wait for a server or a browser.
# The files go out in the order that tests/conftest.py gives them.
test: .venv/ready
	.venv/bin/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

test-fast: .venv/ready
	.venv/bin/pytest --numprocesses 2 --dist loadfile -m 'not slow'

# Conversion, folding, the routes and the command, with the oldest version of every dependency.
# Left out: the dtypes and kernels that this TensorFlow cannot judge, and tests that need a newer
# protobuf to build their input.
test-floors: .venv-floors/ready
	.venv-floors/bin/pytest --numprocesses 2 -W ignore::DeprecationWarning -W ignore::FutureWarning \
	  -k 'not test_layouts and not every_kernel and not (test_parse_tensor and (fnuz or int2 or float4))' \
	  --ignore tests/converter/protos/test_damage.py \
	  tests/promises/test_stored_documents.py tests/converter/test_round_trip.py \
	  tests/converter/ir tests/converter/protos tests/converter/serde/documents \
	  tests/converter/serde/importing tests/app/service/test_routes.py \
	  tests/app/service/test_http.py tests/app/cli/test_command.py \
	  tests/converter/analysis/evaluation tests/converter/serde/checkpoints

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	PYTHONPATH=src .venv/bin/lint-imports --no-cache --no-logo

bench: .venv/ready
	.venv/bin/python -m benchmarks

snapshots: .venv/ready
	.venv/bin/python -m tests.support.snapshots

.venv-floors/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv --clear $(@D)
	sed -n '/^dependencies/,/^]/s/^ *"\([a-z0-9-]*\).*>=\(.*\)",/\1==\2/p' pyproject.toml > $(@D)/pins.txt
	grep -E '^(httpx|hypothesis|jsonschema_rs|pytest|pytest-xdist)==' constraints.txt >> $(@D)/pins.txt
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile \
	  --requirement $(@D)/pins.txt --editable . $(OLDEST_TENSORFLOW)==2.15.0
	touch $@

.venv/ready: EXTRAS = [dev]
# tf-keras asks for `tensorflow`, and would bring a second copy beside `tensorflow-cpu`.
.venv/ready: WITHOUT_DEPENDENCIES = tf-keras
.venv-serve/ready: EXTRAS = [onnx,protoc]
%/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv $*
	$*/bin/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.$(EXTRAS)'
	$(if $(WITHOUT_DEPENDENCIES),$*/bin/pip install --quiet --disable-pip-version-check \
	  --constraint constraints.txt --no-deps $(WITHOUT_DEPENDENCIES))
	touch $@
