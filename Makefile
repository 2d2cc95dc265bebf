BIN := .venv/bin
CURRENT := .venv-current
TEXT := .venv-text
DOCS := .venv-docs
PYTHON := $(shell scripts/find-python.sh 3.10 3.13 3.12 3.11)
# The full stack exists for one Python and one platform.
HOST := $(shell $(or $(PYTHON),false) -c "import platform as p; print(p.python_version()[:4], p.system(), p.machine())")
CURRENT_PINS := constraints/current-stack.txt constraints/current-development.txt
ifeq ($(HOST),3.10 Linux x86_64)
PINS := constraints/full-stack.txt constraints/development.txt
else
PINS := $(CURRENT_PINS)
endif
PYTEST := pytest -q -n 2 --dist loadfile --no-loadscope-reorder
NATIVE := $(wildcard rankview/*/native/*)
TFX_TESTS := tests/components tests/decoders tests/pipeline
ENGINE_TESTS := tests/pipeline/tfx/test_own_data.py $(addprefix tests/pipeline/local/,test_reruns.py test_defaults.py)
OUT ?= out
DATA ?= ../shared/data
FUZZ_SECONDS ?= 600
# Without bytecode, each process that a test starts would compile Rankview again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: test-nights bench-months setup peers demo test lint replay test-scale test-install test-upgrade test-current \
	fuzz lock bench bench-convert bench-verify bench-quality bench-pipeline bench-serving bench-clicks \
	bench-text test-image test-text test-fast test-exports fuzz-model test-kserve bench-service bench-gate test-solr bench-exports \
	bench-events bench-interfaces test-tfx-current test-rax test-tfx-engine test-dask bench-dask test-cluster

setup: .venv/.built

.venv/.pinned: $(PINS)
	scripts/make-venv.sh .venv "$(PYTHON)" $^
	touch $@

$(CURRENT)/.pinned: $(CURRENT_PINS)
	scripts/make-venv.sh $(CURRENT) "$$(scripts/find-python.sh 3.13 3.12 3.11 3.10)" $^
	touch $@

%/.built: %/.pinned setup.py pyproject.toml $(NATIVE)
	build/uv/bin/uv pip install --quiet --python $* --no-deps --no-build-isolation --reinstall --editable .
	touch $@

demo: setup
	$(BIN)/rankview demo --out $(OUT)/demo

test: lint
	$(BIN)/$(PYTEST)

# These folders are left out by name, since even collecting their tests imports TFX.
test-fast: lint
	$(BIN)/$(PYTEST) -m 'not slow and not trains' \
		--ignore tests/components --ignore tests/pipeline/kubeflow --ignore tests/pipeline/tfx

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(DOCS)/.pinned: constraints/docs.txt
	scripts/make-venv.sh $(DOCS) "$(PYTHON)" $^
	touch $@

.PHONY: docs
docs: $(DOCS)/.pinned
	rm -rf build/docs-source
	mkdir -p build/docs-source
	cp -R README.md CHANGELOG.md CONTRIBUTING.md LICENSE Dockerfile docs examples build/docs-source
	NO_MKDOCS_2_WARNING=1 $(DOCS)/bin/mkdocs build
	@echo "The manual is in build/site/index.html."

# The rankers that benchmarks compare with. They are large, so `make test` does without them.
peers: setup
	build/uv/bin/uv pip install --quiet --python .venv --no-deps --requirement constraints/peers.txt

# The checks below are too slow for every change.

build/argo/bin/argo:
	micromamba create --quiet --yes --prefix $(CURDIR)/build/argo --channel conda-forge argo-cli=4.0.4

replay: export PATH := $(CURDIR)/build/argo/bin:$(PATH)
replay: setup $(CURRENT)/.built build/argo/bin/argo
	scripts/make-venv.sh build/installed "$(PYTHON)" constraints/full-stack.txt
	build/uv/bin/uv build --quiet --wheel --python .venv --clear --out-dir build/wheel
	build/uv/bin/uv pip install --quiet --python build/installed --no-deps build/wheel/*.whl
	$(CURRENT)/bin/pytest -q -m slow tests/pipeline/kubeflow/test_overnight.py
	RANKVIEW_INSTALLED_PYTHON=$(CURDIR)/build/installed/bin/python $(BIN)/pytest -q -m slow -n 2 tests/pipeline/kubeflow \
		--ignore tests/pipeline/kubeflow/test_api_server.py

test-scale: setup
	$(BIN)/pytest -q -m slow tests/pipeline/tfx/test_scale.py

test-install: setup
	$(BIN)/pytest -q -m slow --durations=3 tests/project/test_install.py

test-nights: setup
	$(BIN)/pytest -q -s -m slow tests/pipeline/local/test_nights.py

test-upgrade: setup
	$(BIN)/pytest -q -m slow -n 2 --dist loadgroup tests/project/test_upgrade.py

test-exports: setup
	$(BIN)/pytest -q -m 'slow or not slow' -n 2 tests/exports --ignore tests/exports/test_solr.py

build/solr-%/bin/solr:
	micromamba create --quiet --yes --prefix $(CURDIR)/build/solr-$* --channel conda-forge apache-solr=$*

test-solr: setup build/solr-9.10.1/bin/solr build/solr-10.0.0/bin/solr
	$(BIN)/pytest -q -m slow tests/exports/test_solr.py

# KServe's client conflicts with both stacks, so it has an environment of its own.
.venv-kserve/.pinned: constraints/kserve.txt
	scripts/make-venv.sh .venv-kserve "$(PYTHON)" $^
	touch $@

test-kserve: setup .venv-kserve/.pinned
	$(BIN)/pytest -q -m slow tests/serving/test_service_kserve.py

# The example gets an environment without TensorFlow.
.venv-rax/.pinned: constraints/rax.txt
	scripts/make-venv.sh .venv-rax "$(PYTHON)" $^
	touch $@

test-rax: setup .venv-rax/.pinned
	$(BIN)/pytest -q -m slow tests/project/test_rax_example.py

test-tfx-engine: setup
	$(BIN)/pytest -q -m slow -n 2 $(ENGINE_TESTS)

build/kubernetes/bin/kube-apiserver:
	micromamba create --quiet --yes --prefix $(CURDIR)/build/kubernetes --channel conda-forge \
		kubernetes-server=1.34 kubernetes-client=1.34 etcd

test-cluster: export PATH := $(CURDIR)/build/kubernetes/bin:$(PATH)
test-cluster: setup build/kubernetes/bin/kube-apiserver
	$(BIN)/pytest -q -m slow tests/pipeline/kubeflow/test_api_server.py

# These two need a user namespace, or root.
test-dask: setup
	scripts/on-loopback.sh $(BIN)/pytest -q -s -m slow tests/cluster

bench-dask: setup
	scripts/on-loopback.sh $(BIN)/python -m benchmarks.many_machines

# Needs root, buildah, runc and debootstrap.
test-image: setup $(CURRENT)/.built
	$(BIN)/pytest -q -m slow tests/project/test_image.py
	$(CURRENT)/bin/pytest -q -m slow tests/project/test_image.py

# PyTorch is gigabytes with CUDA, which pip takes unless it is set up to find a CPU build.
$(TEXT)/.pinned: $(CURRENT_PINS) constraints/text.in
	scripts/make-venv.sh $(TEXT) "$$(scripts/find-python.sh 3.11 3.12 3.13)" $(CURRENT_PINS)
	$(TEXT)/bin/python -m ensurepip --default-pip >/dev/null
	$(TEXT)/bin/python -m pip install --quiet torch==2.13.0 --requirement constraints/text.in
	touch $@

test-text: $(TEXT)/.built
	$(TEXT)/bin/pytest -q -m slow tests/tables/test_text_models.py

bench-text: $(TEXT)/.built
	$(TEXT)/bin/python -m benchmarks.text_models $(DATA)

# Where .venv holds the full stack, this runs the tests again on the current one.
test-current: setup $(CURRENT)/.built
	RANKVIEW_FULL_PYTHON=$(CURDIR)/$(BIN)/python $(CURRENT)/bin/$(PYTEST)

# Needs root and debootstrap.
test-tfx-current: $(CURRENT)/.built
	scripts/in-debian-13.sh build/debian-13 python -m $(PYTEST) $(TFX_TESTS)
	scripts/in-debian-13.sh build/debian-13 python -m pytest -q -m slow -n 2 $(ENGINE_TESTS)

build/fuzz: tests/fuzz/fuzz.cc $(NATIVE)
	mkdir -p build
	clang++ -std=c++17 -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
		-I rankview/records/native $< -o $@

fuzz: setup build/fuzz
	$(BIN)/python tests/fuzz/seeds.py build/corpus
	build/fuzz build/corpus -max_total_time=$(FUZZ_SECONDS) -max_len=2048 -artifact_prefix=build/

build/fuzz-model: tests/fuzz/model.cc $(NATIVE)
	mkdir -p build
	clang++ -std=c++17 -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
		-I rankview/model/native -I rankview/signals/native $< -o $@

build/fuzz-requests/_native.so: rankview/serving/native/module.cc | setup
	mkdir -p $(@D)
	g++ -std=c++17 -g -O1 -shared -fPIC -fsanitize=address,undefined -fno-sanitize-recover=all \
		$$($(BIN)/python -m pybind11 --includes) $< -o $@

# Python is not built with the sanitizer, so that is loaded first, and is given all allocations.
SANITIZED = ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc \
	LD_PRELOAD="$$(g++ -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)"

fuzz-model: setup build/fuzz-model build/fuzz-requests/_native.so
	mkdir -p build/model-corpus
	build/fuzz-model build/model-corpus -max_total_time=$(FUZZ_SECONDS) -max_len=1024 -artifact_prefix=build/
	$(BIN)/python -m tests.fuzz.model_files $(FUZZ_SECONDS)
	$(SANITIZED) PYTHONPATH=build/fuzz-requests $(BIN)/python tests/fuzz/request_cells.py $(FUZZ_SECONDS)

bench: setup
	$(BIN)/python -m benchmarks.reading $(DATA)
	$(BIN)/python -m benchmarks.own_model

bench-convert: setup
	$(BIN)/python -m benchmarks.converting

bench-verify: setup
	$(BIN)/python -m benchmarks.verifying

bench-quality: peers
	$(BIN)/python -m benchmarks.quality $(DATA)
	$(BIN)/python -m benchmarks.tuning $(DATA)

bench-pipeline: peers
	$(BIN)/python -m benchmarks.experiments $(DATA)
	$(BIN)/python -m benchmarks.pipeline $(DATA)
	$(BIN)/python -m benchmarks.large_data

bench-exports: peers
	$(BIN)/python -m benchmarks.exports $(DATA)

bench-clicks: peers
	$(BIN)/python -m benchmarks.clicks $(DATA)

bench-events: peers
	$(BIN)/python -m benchmarks.events $(DATA)

bench-gate: setup
	$(BIN)/python -m benchmarks.gate $(DATA)
	$(BIN)/python -m benchmarks.defaults $(DATA)

bench-months: setup
	$(BIN)/python -m benchmarks.months $(DATA)

bench-interfaces: peers
	$(BIN)/python -m benchmarks.interfaces $(DATA)

bench-serving: setup
	$(BIN)/python -m benchmarks.serving $(DATA)

bench-service: setup
	$(BIN)/python -m benchmarks.service $(DATA)

LOCK := cd constraints && ../build/uv/bin/uv pip compile --quiet --no-annotate --no-header \
	--python-version 3.10
FULL := --python-platform x86_64-manylinux_2_39
CURRENT_INPUTS := data-tools.in counting.in current-stack.in current-decoders.in current-kfp.in s3.in gcs.in serve.in tune.in onnx.in dask.in
lock: setup
	$(LOCK) --universal docs.in -o docs.txt
	$(LOCK) $(FULL) data-tools.in counting.in full-stack.in s3.in gcs.in serve.in tune.in onnx.in dask.in -o full-stack.txt
	$(LOCK) $(FULL) development.in -c full-stack.txt -o development.txt
	$(LOCK) --universal $(CURRENT_INPUTS) -o current-stack.txt
	$(LOCK) --universal development.in -c current-stack.txt -o current-development.txt
	$(LOCK) --universal data-tools.in serve.in s3.in gcs.in -c current-stack.txt -o scoring.txt
	$(LOCK) --universal kserve.in -o kserve.txt
	$(LOCK) --universal data-tools.in rax.in -o rax.txt
	$(subst 3.10,3.13,$(LOCK)) $(FULL) $(CURRENT_INPUTS) current-tfx.in development.in -o current-tfx.txt
