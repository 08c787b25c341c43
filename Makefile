# docs/guides/install.md describes the targets and these variables.
PG_CONFIG ?= pg_config
PROFILE ?= release
CARGO_TARGET_DIR ?= target
DIST ?= $(CARGO_TARGET_DIR)/dist
VKF_UNPACKED ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/vkf_pg/unpacked
# The commits of 0.1.0 and 0.2.0.
RELEASES ?= bf23b28 44f6878
export PG_CONFIG VKF_UNPACKED

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
PROFILE_FOLDER := $(if $(filter dev,$(PROFILE)),debug,$(PROFILE))
VENV := $(CARGO_TARGET_DIR)/venv

# Expanded late, since `setup` may have to install pg_config first.
PG_MAJOR = $(shell $(PG_CONFIG) --version | sed 's/[^0-9]*\([0-9]*\).*/\1/')
LIBRARY_DIR = $(DESTDIR)$(shell $(PG_CONFIG) --pkglibdir)
EXTENSION_DIR = $(DESTDIR)$(shell $(PG_CONFIG) --sharedir)/extension
SUDO = $(shell [ -n '$(DESTDIR)' ] || [ -w '$(LIBRARY_DIR)' -a -w '$(EXTENSION_DIR)' ] || echo sudo)
HEADERS = $(shell folder=$$($(PG_CONFIG) --includedir-server); \
	[ -e "$$folder/postgres.h" ] && echo "$$folder" || echo "$(VKF_UNPACKED)$$folder")
PGRX = PGRX_PG_CONFIG_PATH="$$(command -v $(PG_CONFIG))" PGRX_INCLUDEDIR_SERVER='$(HEADERS)'
CARGO = $(PGRX) cargo
FEATURES = --no-default-features --features pg$(PG_MAJOR)
BUILD = $(CARGO_TARGET_DIR)/$(PROFILE_FOLDER)/vkf_pg-pg$(PG_MAJOR)
RELEASED = $(CARGO_TARGET_DIR)/released/pg$(PG_MAJOR)
THROWAWAY = VKF_BUILD=$(BUILD) PYTHONPATH=scripts

.PHONY: all build build-if-stale build-released build-released-optimised setup install uninstall \
	package demo psql test test-engine test-sql test-strict test-install bench lint clean
.NOTPARALLEL:
.SECONDARY: $(VENV)/.pip

all: build

build: setup
	$(CARGO) build --lib --profile $(PROFILE) $(FEATURES)
	@rm -rf $(BUILD) && mkdir -p $(BUILD)
	@install -m 755 $(CARGO_TARGET_DIR)/$(PROFILE_FOLDER)/libvkf_pg.so $(BUILD)/vkf_pg.so
	@install -m 644 vkf_pg.control $(wildcard sql/vkf_pg--*--*.sql) $(BUILD)
	@cat $(sort $(wildcard sql/install/*.sql)) </dev/null | \
		install -m 644 /dev/stdin $(BUILD)/vkf_pg--$(VERSION).sql

setup:
	@scripts/setup.sh

build-if-stale:
	@changed=$$(find Cargo.toml Cargo.lock vkf_pg.control sql src \
		-newer $(BUILD)/vkf_pg--$(VERSION).sql 2>&1) && [ -z "$$changed" ] || $(MAKE) build

# Earlier releases, for the test of the upgrade.
build-released: setup
	@for commit in $(RELEASES); do [ -e $(RELEASED)/$$commit/vkf_pg.so ] || \
		CARGO_TARGET_DIR=$(CARGO_TARGET_DIR) $(PGRX) scripts/build-release.sh $$commit \
		$(RELEASED)/$$commit --profile $(PROFILE) $(FEATURES) || exit; done

# Release 0.2.0 at full speed, for the benchmarks.
build-released-optimised: setup
	@[ -e $(RELEASED)-44f6878-optimised/vkf_pg.so ] || CARGO_TARGET_DIR=$(CARGO_TARGET_DIR) $(PGRX) \
		scripts/build-release.sh --optimised 44f6878 $(RELEASED)-44f6878-optimised --profile $(PROFILE) \
		$(FEATURES)

# PGXN's client runs `make all` and then `sudo make install`, where the user's cargo is hidden.
install: $(if $(SUDO_USER),build-if-stale,build)
	$(SUDO) install -D -m 755 -t '$(LIBRARY_DIR)' $(BUILD)/vkf_pg.so
	$(SUDO) install -D -m 644 -t '$(EXTENSION_DIR)' $(BUILD)/vkf_pg.control $(BUILD)/*.sql

uninstall:
	$(SUDO) rm -f '$(LIBRARY_DIR)'/vkf_pg.so '$(EXTENSION_DIR)'/vkf_pg.control \
		'$(EXTENSION_DIR)'/vkf_pg--*.sql

package: setup
	rm -rf $(BUILD)-tree
	$(MAKE) install DESTDIR=$(BUILD)-tree
	scripts/package.sh $(BUILD)-tree $(DIST) $(VERSION) $(PG_MAJOR)

demo: build
	@$(THROWAWAY) python3 -m throwaway --quiet --variable ON_ERROR_STOP=1 --pset pager=off \
		--file examples/demo.sql

psql: build
	@$(THROWAWAY) python3 -m throwaway $(ARGS)

test: test-engine test-sql

test-engine: setup
	cargo test --no-default-features --lib --test engine

test-sql: build build-released $(VENV)/.test
	$(THROWAWAY) VKF_RELEASED=$(RELEASED) $(VENV)/bin/python -m pytest -m 'not packaging' $(ARGS)

# A library fits every server of its major version, so the server with assertions tests the usual
# build.
STRICT = $(THROWAWAY) VKF_RELEASED=$(RELEASED) scripts/with-assertions.sh $(PG_MAJOR) \
	$(VENV)/bin/python -m pytest -m 'not packaging' --ignore tests/release/test_setup.py
WITHOUT_CACHES = $(addprefix tests/server/test_,model_tables.py freshness.py snapshots.py \
	planner.py altered_catalogs.py) tests/models/test_retraining.py

test-strict: build build-released $(VENV)/.test
	VKF_SETTINGS=wal_consistency_checking=all $(STRICT) --standby $(ARGS)
	VKF_SETTINGS=debug_discard_caches=1 $(STRICT) -m 'not needs_caches' --timeout 3600 $(ARGS) \
		$(WITHOUT_CACHES)

test-install: build $(VENV)/.test
	@scripts/setup.sh lintian
	$(THROWAWAY) PROFILE=$(PROFILE) $(VENV)/bin/python -m pytest -m packaging $(ARGS)

# The benchmarks in Rust have their own target folder: their build of the library would replace
# ours.
bench: build build-released-optimised $(VENV)/.bench
	@# pysubgroup asks for NumPy 1, but works with 2.
	$(VENV)/bin/python -m pip install --quiet --no-deps 'pysubgroup~=0.9'
	cargo build --no-default-features --profile $(PROFILE) --features peers --examples \
		--target-dir $(CARGO_TARGET_DIR)/engine
	@$(THROWAWAY) VKF_CHAIN=$(CARGO_TARGET_DIR)/engine/$(PROFILE_FOLDER)/examples/chain \
		VKF_GRECOND=$(CARGO_TARGET_DIR)/engine/$(PROFILE_FOLDER)/examples/grecond \
		VKF_FCARS=$(CARGO_TARGET_DIR)/engine/$(PROFILE_FOLDER)/examples/fcars_count \
		VKF_RELEASED=$(RELEASED)-44f6878-optimised $(VENV)/bin/python -m bench $(ARGS)

lint: $(VENV)/.lint
	@scripts/setup.sh shellcheck
	cargo fmt --check
	shellcheck .ci/run scripts/*.sh
	$(VENV)/bin/python -m ruff format --check
	$(VENV)/bin/python -m ruff check
	$(VENV)/bin/python -m mypy
	$(CARGO) clippy --all-targets $(FEATURES) -- -D warnings

clean:
	cargo clean

$(VENV)/.pip: | setup
	python3 -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet 'pip>=25.1'
	@touch $@

$(VENV)/.%: pyproject.toml $(VENV)/.pip
	$(VENV)/bin/python -m pip install --quiet --group $*
	@touch $@
