import tomllib
from pathlib import Path

from packaging.requirements import Requirement


def test_no_duckdb_before_2_0_1_is_accepted():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    [duckdb] = (one for one in map(Requirement, project["dependencies"]) if one.name == "duckdb")
    assert list(duckdb.specifier.filter(["1.5.0", "2.0.0", "2.0.1", "3.0.0"])) == ["2.0.1"]
