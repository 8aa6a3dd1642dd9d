SERIES := $(shell cat .python-version)
PYTHON ?= python$(SERIES)
STUDY ?= concrete
BENCHMARKS ?= lattice voxels stokes stiffness refinement faces threads size hardware networks gpu processes scaling released
OUT ?= runs/$(basename $(notdir $(STUDY)))

CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
# Tests run where PETSc and MPI are, if there is a tool to fetch them.
DEV := $(if $(CONDA),.conda,.venv)
FOLDERS := cluster configs ensemble geometry interface pipelines readers solvers surrogates
# The strict editable install links file by file, so it is redone whenever the list of files changes.
FILES := $(shell find $(FOLDERS) -type f -not -path '*/__pycache__/*' | sort | cksum | cut -d' ' -f1)
PIP := -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: run install petsc test test-cluster test-install lint bench clean

run: install
	.venv/bin/scalebridge upscale $(STUDY) --out $(OUT) $(ARGS)

install: .venv/compiled

petsc: .conda/compiled

test: $(DEV)/developing $(DEV)/compiled
	$(if $(CONDA),,@echo "No micromamba, mamba or conda on the PATH: skipping the PETSc and MPI tests.")
	tests/isolated $(DEV)/bin/python -m pytest --numprocesses 2 --dist worksteal $(ARGS)

test-cluster: .conda/developing .tools/bin/weed .tools/bin/pybamm-python
	.ci/packages ip:iproute2 rsync:rsync ssh:openssh-client sshd:openssh-server slurmd:slurm-wlm munged:munge
	CI=true tests/isolated .conda/bin/python -m pytest -m 'hosts or slow' $(ARGS)

test-install:
	for source in checkout wheel git; do tests/installed $$source || exit; done

lint: $(DEV)/developing
	$(DEV)/bin/ruff check .
	$(DEV)/bin/ruff format --check .
	$(DEV)/bin/mypy
	$(DEV)/bin/lint-imports --no-cache

bench: .conda/developing .peers/installed .peers-conda/bin/FANS
	for name in $(BENCHMARKS); do tests/isolated .conda/bin/python benchmarks/$$name.py || exit; done

clean:
	rm -rf .venv .conda .peers .peers-conda .tools build dist *.egg-info

# Named after the series, so that an environment of another one is replaced.
.venv/bin/python$(SERIES):
	@$(PYTHON) -V 2>&1 | grep -qF 'Python $(SERIES).' || { echo '$(PYTHON) is not a Python $(SERIES): install one, or name it with PYTHON=' >&2; false; }
	@$(PYTHON) -m venv --clear .venv || { rm -rf .venv; false; }

.conda/bin/python$(SERIES): environment.yml
	$(if $(CONDA),,$(error PETSc comes from conda-forge: put micromamba, mamba or conda on the PATH))
	rm -rf .conda
	$(CONDA) env create --quiet --yes --prefix $(CURDIR)/.conda --file environment.yml
	touch $@

.tools/bin/weed:
	$(CONDA) create --quiet --yes --prefix $(CURDIR)/.tools --override-channels --channel conda-forge seaweedfs shellcheck

.peers-conda/bin/FANS:
	$(CONDA) create --quiet --yes --prefix $(CURDIR)/.peers-conda --override-channels --channel conda-forge fans=0.6.2

.peers/installed: benchmarks/peers.txt | .conda/bin/python$(SERIES)
	.conda/bin/python -m venv --clear .peers
	.peers/bin/python -m pip install --quiet --requirement $<
	touch $@

.venv/linked-$(FILES) .conda/linked-$(FILES): %/linked-$(FILES): %/bin/python$(SERIES) pyproject.toml constraints.txt
	@echo "Installing Scalebridge into $*, which takes a few minutes the first time"
	$*/bin/python $(PIP) --editable . --config-settings editable_mode=strict
	@rm -f $*/linked-* && touch $@

# Diffusion takes as long as the other three together.
.venv/compiled .conda/compiled: %/compiled: %/linked-$(FILES) $(shell find geometry solvers -name '*.py')
	@echo "Compiling the kernels, which takes a minute or two"
	printf '%s\n' diffusion 'stokes stiffness lattice' | xargs -P 2 -L 1 $*/bin/scalebridge precompile
	touch $@

.venv/developing .conda/developing: %/developing: %/linked-$(FILES)
	$*/bin/python $(PIP) --editable '.[test,lint,torch,cluster,cloud]' --config-settings editable_mode=strict
	touch $@

# In an environment of its own, so that it constrains none of ours.
.tools/bin/pybamm-python: | .tools/bin/weed .conda/bin/python$(SERIES)
	.conda/bin/python -m venv --clear .tools/pybamm
	.tools/pybamm/bin/python -m pip install --quiet --disable-pip-version-check pybamm
	mkdir -p $(@D)
	printf '#!/bin/sh\nexec "$$(dirname "$$0")/../pybamm/bin/python" "$$@"\n' > $@
	chmod +x $@
