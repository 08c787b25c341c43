PG_CONFIG ?= pg_config
PROFILE ?= release
CARGO_TARGET_DIR ?= target

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
PG_MAJOR = $(shell $(PG_CONFIG) --version | sed 's/[^0-9]*\([0-9]*\).*/\1/')
CARGO = PGRX_PG_CONFIG_PATH=$(shell command -v $(PG_CONFIG)) cargo
FEATURES = --no-default-features --features pg$(PG_MAJOR)
OUTPUT = $(CARGO_TARGET_DIR)/$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))
BUILD = $(abspath $(OUTPUT))/vkf_pg-pg$(PG_MAJOR)
VENV = $(CARGO_TARGET_DIR)/venv
THROWAWAY = PG_CONFIG=$(PG_CONFIG) VKF_BUILD=$(BUILD) PYTHONPATH=scripts

.PHONY: build psql test-sql

build:
	$(CARGO) build --lib --profile $(PROFILE) $(FEATURES)
	@rm -rf $(BUILD) && mkdir -p $(BUILD)
	@install -m 755 $(OUTPUT)/libvkf_pg.so $(BUILD)/vkf_pg.so
	@install -m 644 vkf_pg.control $(wildcard sql/vkf_pg--*--*.sql) $(BUILD)
	@cat /dev/null $(sort $(wildcard sql/install/*.sql)) > $(BUILD)/vkf_pg--$(VERSION).sql

psql: build
	@$(THROWAWAY) python3 -m throwaway $(ARGS)

test-sql: build $(VENV)/.test
	$(THROWAWAY) $(VENV)/bin/python -m pytest $(ARGS)

$(VENV)/.pip:
	python3 -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet 'pip>=25.1'
	@touch $@

$(VENV)/.%: pyproject.toml $(VENV)/.pip
	$(VENV)/bin/python -m pip install --quiet --group $*
	@touch $@
