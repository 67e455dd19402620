PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
BUILD := reports/build
REAL := $(BUILD)/real
SEEDS := 0 1 2 3 4
LIBRARY := $(shell find lib -name '*.py')

.PHONY: report test test-lowest setup lab notebooks
.PHONY: reproduce runs sweeps calibration image-calibration photo-calibration taste-calibration
.PHONY: paper benchmarks
.DELETE_ON_ERROR:

report: $(READY)
	$(BIN)/choicelens run --out $(BUILD)/notebooks
	$(BIN)/python docs/book/build.py $(BUILD)/notebooks $(BUILD)/html

# One thread a worker: processes that each take every core slow each other many times over.
test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest -n logical --maxprocesses 4 --dist loadscope \
		--nbval --nbval-current-env notebooks/*.ipynb tests

# The same tests with each direct dependency at its lower bound in pyproject.toml, which uv can
# resolve and pip cannot. The notebooks are left out, since their stored output is the pins'.
# Those releases have no wheels for the newest Python, so give PYTHON=python3.12.
LOWEST ?= $(BUILD)/lowest
PYTEST_OPTIONS ?= -n logical --maxprocesses 4 --dist loadscope

test-lowest: $(LOWEST)/bin/uv
	$< pip install --quiet --python $(LOWEST)/bin/python --upgrade --resolution lowest-direct \
		--compile-bytecode --editable '.[dev]'
	OMP_NUM_THREADS=1 $(LOWEST)/bin/pytest $(PYTEST_OPTIONS)

$(LOWEST)/bin/uv:
	$(PYTHON) -m venv $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet uv

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

lab: $(READY)
	$(BIN)/jupyter lab --LabApp.default_url=/lab/tree/notebooks

notebooks: $(READY)
	$(BIN)/choicelens run $(NN) --out notebooks

# Each run is a file, so an interrupted target carries on where it stopped.
reproduce:
	$(MAKE) runs calibration image-calibration photo-calibration taste-calibration
	$(MAKE) sweeps
	$(BIN)/python experiments/summarise.py

TRAINED := 05_learning_mnl 06_moral_machine 07_rendering 08_lmnl_bias 12_learned_masks 14_monotonicity
RUNS := $(REAL)/0/03_bart_forecast.ipynb $(REAL)/0/16_photographs.ipynb \
	$(REAL)/0/17_random_tastes.ipynb $(REAL)/0/18_latent_classes.ipynb \
	$(foreach name,$(TRAINED),$(SEEDS:%=$(REAL)/%/$(name).ipynb)) \
	$(foreach seed,0 1 2,$(REAL)/$(seed)/09_architectures.ipynb) \
	$(foreach seed,$(SEEDS) 5 6 7 8 9,$(BUILD)/builtin/$(seed)/15_your_own_data.ipynb)

runs: $(RUNS)
	$(BIN)/python experiments/collect.py $^
	$(BIN)/python experiments/story.py

.SECONDEXPANSION:
$(REAL)/%.ipynb: notebooks/$$(*F).py $(LIBRARY) | $(READY)
	$(BIN)/choicelens run $(*F) -p source real -p profile full -p seed $(*D) --out $(@D)

$(BUILD)/builtin/%.ipynb: notebooks/$$(*F).py $(LIBRARY) | $(READY)
	$(BIN)/choicelens run $(*F) -p seed $(*D) --out $(@D)

SWEEP := $(BIN)/choicelens sweep -p source real -p profile full

sweeps: $(READY)
	$(SWEEP) 10 --out $(BUILD)/sweeps/figure4 --grid seed=0,1,2 mask_kind=black,inpaint \
		mask_scale=0.1,0.2,0.3,0.4,0.5,0.6,0.7,0.8,0.9,1
	$(SWEEP) 11 --out $(BUILD)/sweeps/figure5 --grid seed=0,1,2 congruence=0,0.25,0.5,0.75,1
	$(BIN)/python experiments/collect_sweeps.py $(BUILD)/sweeps/figure4 $(BUILD)/sweeps/figure5

SCENARIOS := two four weights panel

calibration: $(SCENARIOS:%=$(BUILD)/calibration/%.csv)
	$(BIN)/python experiments/calibrate.py summarise $^

$(BUILD)/calibration/%.csv: experiments/calibrate.py $(LIBRARY) | $(READY)
	$(BIN)/python experiments/calibrate.py $* $@

CALIBRATE := $(BIN)/python experiments/calibrate_images.py $(BUILD)/calibration_images

image-calibration: $(READY)
	$(CALIBRATE) 40 congruence-0 congruence-0.5 congruence-0.8
	$(CALIBRATE) 5 congruence-1 scale-0.5 scale-0.8
	$(CALIBRATE)

PHOTOGRAPHS := $(BIN)/python experiments/calibrate_photographs.py $(BUILD)/calibration_photographs

photo-calibration: $(READY)
	$(PHOTOGRAPHS) 40
	$(PHOTOGRAPHS) 10 houses
	$(PHOTOGRAPHS)

TASTES := $(BIN)/python experiments/calibrate_tastes.py $(BUILD)/calibration_tastes

taste-calibration: $(READY)
	$(TASTES) 200 normal classes
	$(TASTES) 800 lognormal
	$(TASTES) 40 columns within once streets
	$(TASTES) 160 catalogue
	$(TASTES)

WIDTH ?= 96

paper: $(foreach column,whole partial inpainted,$(BUILD)/paper/$(WIDTH)/$(column).csv)
	$(BIN)/python experiments/paper_profile.py summarise $^
	$(BIN)/python experiments/summarise.py

$(BUILD)/paper/%.csv: experiments/paper_profile.py $(LIBRARY) | $(READY)
	$(BIN)/python $< $(*F) $(*D) $@

# Biogeme needs an older Python, pandas and tomlkit, so the peers get an environment of their own.
PEERS ?= $(BUILD)/peers
PEERS_PYTHON ?= python3.12
RSCRIPT ?= Rscript

TIMED := $(BUILD)/benchmarks
BENCHMARK := PYTHONPATH=experiments:$(PEERS)/lattice $(BIN)/python
GROUPS := tables scenes files points fixed

benchmarks: $(addprefix $(TIMED)/,logit_speed mixture_speed image_speed photo_speed course_speed \
		training_speed archive_speed catalogue_speed lattice_peer interface_speed)
	$(BIN)/python experiments/summarise.py

$(addprefix $(TIMED)/,training_speed archive_speed catalogue_speed lattice_peer %.csv): \
	export OMP_NUM_THREADS = 1
$(TIMED)/logit_speed $(TIMED)/lattice_peer: $(PEERS)/.ready
$(TIMED)/logit_speed: INPUTS = $(PEERS)/bin/python
$(TIMED)/interface_speed: $(GROUPS:%=$(TIMED)/%.csv)
$(TIMED)/interface_speed: INPUTS = summarise $(GROUPS:%=$(TIMED)/%.csv)

$(TIMED)/mixture_speed: tests/benchmarks/mixture_speed.py $(LIBRARY) $(PEERS)/.ready | $(READY)
	$(BENCHMARK) $< $(PEERS)/bin/python
	$(BENCHMARK) $< $(PEERS)/bin/python $(RSCRIPT)
	mkdir -p $(@D) && touch $@

$(TIMED)/%.csv: tests/benchmarks/interface_speed.py $(LIBRARY) | $(READY)
	$(BENCHMARK) $< $* $@

$(TIMED)/%: tests/benchmarks/%.py $(LIBRARY) | $(READY)
	$(BENCHMARK) $< $(INPUTS)
	mkdir -p $(@D) && touch $@

$(PEERS)/.ready:
	$(PEERS_PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet xlogit statsmodels biogeme larch 'tomlkit<0.14'
	$(PEERS)/bin/python -m pip install --quiet --no-deps --target $(PEERS)/lattice pytorch-lattice==0.2.0
	touch $@
