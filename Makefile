PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test lint picture

demo: $(INSTALLED)
	$(BIN)/segsnn demo --out out/demo

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy

# The README's picture, to be made again whenever the shipped weights change.
picture: demo
	$(BIN)/python -c 'from PIL import Image; Image.open("out/demo/overlay.png").save("docs/demo.jpg", quality=88)'

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	# Three peers of the NIR tests. They ask for torchvision, an older nir or a chip's driver, and need none.
	$(BIN)/pip install --no-deps spikingjelly==2.0.0 norse==1.1.0 sinabs==3.1.3
	touch $@
