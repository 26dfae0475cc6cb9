UV := $(or $(shell command -v uv),.tools/bin/uv)
BIN := .venv/bin
# Checks load the settings, which must not touch the real data folder.
SCRATCH := DATA_DIR=.venv/scratch

.PHONY: setup demo test test-ollama test-llama faults installs chaos bench check format lock

setup: .venv/installed

.tools/bin/uv:
	python3 -m venv .tools
	.tools/bin/pip install --quiet uv

.venv/installed: requirements-dev.txt | $(UV)
	$(UV) venv --quiet --allow-existing .venv
	$(UV) pip sync --quiet --compile-bytecode --python .venv requirements-dev.txt
	touch $@

demo: setup
	$(BIN)/python manage.py demo

# Tests that need these are skipped on a machine without npm.
NPM_PACKAGES := $(if $(shell command -v npm),.tools/node/installed)
.tools/node/installed: tests/package.json | $(UV)
	mkdir -p $(@D)
	cp $< $(@D)
	npm install --prefix $(@D) --no-package-lock --ignore-scripts --no-audit --no-fund --loglevel=error
	touch $@

.tools/langchain/installed: pyproject.toml | setup
	$(UV) pip install --quiet --compile-bytecode --python .venv --target $(@D) --group langchain
	touch $@

test: setup $(NPM_PACKAGES) .tools/langchain/installed
	$(BIN)/pytest --numprocesses auto $(ARGS)

SMOL_FILES := config.json generation_config.json model.safetensors special_tokens_map.json \
	tokenizer.json tokenizer_config.json
.tools/smollm2/downloaded: | $(UV)
	$(UV) tool run --from huggingface-hub hf download --quiet --local-dir $(@D) \
		HuggingFaceTB/SmolLM2-135M-Instruct $(SMOL_FILES)
	touch $@

test-ollama: setup .tools/smollm2/downloaded
	$(BIN)/pytest tests/ollama/real_model.py $(ARGS)

test-llama: setup
	$(BIN)/pytest tests/llama/real_model.py $(ARGS)

faults: setup
	.ci/with-postgres $(BIN)/pytest --capture=no tests/scale/faults.py $(ARGS)

installs: setup | $(UV)
	UV=$(abspath $(UV)) $(BIN)/pytest tests/release/installs.py $(ARGS)

chaos: setup
	$(BIN)/pytest --capture=no tests/chaos.py

.tools/peers/installed: pyproject.toml | $(UV)
	$(UV) venv --quiet --allow-existing $(@D)
	$(UV) pip install --quiet --compile-bytecode --python $(@D) --group peers
	touch $@

BENCH_POSTGRES := -c fsync=on -c shared_preload_libraries=pg_stat_statements
bench: setup $(NPM_PACKAGES) .tools/peers/installed
	.ci/with-postgres sh -c '$$TEST_PG_CTL restart -o "$(BENCH_POSTGRES)" && \
		$(BIN)/python -m benchmarks $(ARGS)'

check: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(SCRATCH) $(BIN)/mypy
	$(BIN)/lint-imports
	$(SCRATCH) $(BIN)/python manage.py makemigrations --check --dry-run

format: setup
	$(BIN)/ruff check --fix-only --quiet
	$(BIN)/ruff format

# Pins what pyproject.toml allows. Versions already pinned stay; ARGS=--upgrade moves them.
COMPILE = $(UV) pip compile --quiet --universal --no-header --no-annotate pyproject.toml $(ARGS)
lock: | $(UV)
	$(COMPILE) --group dev --output-file requirements-dev.txt
	$(COMPILE) --constraints requirements-dev.txt --output-file requirements.txt
