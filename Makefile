# Each target builds the virtual environment that it needs, from nothing but Python.
PYTHON ?= python3
FUZZ_SECONDS ?= 900
STATEMENTS ?= 1000
IN_PLACE = --dist worksteal --ignore tests/browser --ignore tests/spark --ignore tests/tools --ignore tests/test_install.py

.PHONY: demo test test-thorough test-browser test-install test-spark test-tools lint fuzz bench bench-sweep bench-scale bench-spark clean

demo: .venv-demo/ready
	@.venv-demo/bin/python examples/demo.py

test: .venv-test/ready
	.venv-test/bin/pytest -n 2 $(IN_PLACE) -m "not thorough" $(ARGS)

test-thorough: .venv-test/ready
	MINERULE_STATEMENTS=$(STATEMENTS) .venv-test/bin/pytest -n 2 $(IN_PLACE) -m "thorough or drawn" $(ARGS)

# It needs chromium, chromedriver, firefox-esr and geckodriver on PATH.
test-browser: .venv-test/ready
	.venv-test/bin/pytest tests/browser $(ARGS)

test-install: .venv-test/ready
	.venv-test/bin/pytest tests/test_install.py $(ARGS)

test-spark: .venv-spark/ready
	.venv-spark/bin/pytest tests/spark $(ARGS)

# The package inside dbt, JupySQL, marimo and pandas.
test-tools: .venv-tools/ready
	.venv-tools/bin/pytest tests/tools $(ARGS)

lint: .venv-lint/ready
	.venv-lint/bin/ruff check .
	.venv-lint/bin/ruff format --check .
	.venv-lint/bin/mypy
	.venv-lint/bin/lint-imports

fuzz: .venv-test/ready
	.venv-test/bin/python -m tests.fuzz $(FUZZ_SECONDS) $(ARGS)

bench: .venv-bench/ready
	.venv-bench/bin/python -m benchmarks $(ARGS)

bench-sweep: .venv-bench/ready
	.venv-bench/bin/python -m benchmarks sweep held-out --save build/bench-sweep $(ARGS)

bench-scale: .venv-bench/ready
	.venv-bench/bin/python -m benchmarks scale --save build/bench-scale $(ARGS)

bench-spark: .venv-spark/ready
	.venv-spark/bin/python -m benchmarks.spark $(ARGS)

clean:
	rm -rf .venv-demo .venv-test .venv-spark .venv-tools .venv-lint .venv-bench build dist

PACKAGE_demo = .
PACKAGE_test = .[test]
PACKAGE_spark = .[test,spark]
PACKAGE_tools = .[test-tools]
PACKAGE_lint = .[excel,lint,report,spark]
PACKAGE_bench = .[bench,excel]
# pyarc asks for the package sklearn, which no longer installs.
ALONE_bench = pyarc

.venv-%/ready: pyproject.toml
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --disable-pip-version-check -e "$(PACKAGE_$*)"
	$(if $(ALONE_$*),.venv-$*/bin/python -m pip install --quiet --disable-pip-version-check --no-deps $(ALONE_$*))
	@touch $@
