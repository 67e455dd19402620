PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
REAL := reports/build/real
SEEDS := 0 1 2 3 4
LIBRARY := $(shell find lib -name '*.py')

.PHONY: report test setup lab notebooks reproduce calibration benchmarks
.DELETE_ON_ERROR:

report: $(READY)
	$(BIN)/choicelens run --out reports/build/notebooks --html reports/build/html

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --nbval --nbval-current-env tests notebooks/*.ipynb

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

lab: $(READY)
	$(BIN)/jupyter lab notebooks

notebooks: $(READY)
	$(BIN)/choicelens run $(NN) --out notebooks

# Each real-data run is a file, so an interrupted `make reproduce` carries on where it stopped.
TRAINED := 05_learning_mnl 06_moral_machine 07_rendering 08_lmnl_bias
RUNS := $(REAL)/0/03_bart_forecast.ipynb \
	$(foreach name,$(TRAINED),$(foreach seed,$(SEEDS),$(REAL)/$(seed)/$(name).ipynb))

reproduce: $(RUNS) calibration
	$(BIN)/python experiments/collect.py $(RUNS)
	$(BIN)/python experiments/summarise.py

.SECONDEXPANSION:
$(REAL)/%.ipynb: notebooks/$$(*F).py $(LIBRARY) | $(READY)
	$(BIN)/choicelens run $(*F) -p source real -p profile full -p seed $(*D) --out $(@D)

SCENARIOS := two four weights panel
CALIBRATIONS := $(SCENARIOS:%=reports/build/calibration/%.csv)

calibration: $(CALIBRATIONS)
	$(BIN)/python experiments/calibrate.py summarise $^

reports/build/calibration/%.csv: experiments/calibrate.py $(LIBRARY) | $(READY)
	$(BIN)/python experiments/calibrate.py $* $@

# Biogeme needs an older pandas and tomlkit, so the peers get an environment of their own.
PEERS ?= reports/build/peers

benchmarks: $(READY) $(PEERS)/.ready
	$(BIN)/python tests/benchmarks/logit_speed.py $(PEERS)/bin/python
	$(BIN)/python tests/benchmarks/image_speed.py
	$(BIN)/python experiments/summarise.py

$(PEERS)/.ready:
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet xlogit statsmodels biogeme 'tomlkit<0.14'
	touch $@
