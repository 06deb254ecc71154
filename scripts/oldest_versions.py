"""Print pip constraints that hold each of rglm's dependencies at the oldest version that pyproject.toml allows."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = [group for name, group in project["optional-dependencies"].items() if name not in ("test", "dev")]
for requirement in [*project["dependencies"], *(each for group in extras for each in group)]:
    name, version = re.match(r"([\w-]+)(?:\[.*\])?>=([\w.]+)", requirement).groups()
    print(f"{name}=={version}")
