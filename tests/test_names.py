"""One name for one thing, so that a search for a class finds that class."""

import ast
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]
DOCUMENTED = {"Link": 2, "Radio": 2}
"""Users' programs know both of each: in `lullwatch_device.api`, and among the papers' modules."""


def test_no_class_name_is_defined_twice():
    places = defaultdict(list)
    for path in ROOT.glob("*/lullwatch_*/**/*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ClassDef):
                places[node.name.lstrip("_")].append(str(path.relative_to(ROOT)))
    assert "Advisor" in places
    twice = [
        f"{name}: {' '.join(paths)}"
        for name, paths in places.items()
        if len(paths) > DOCUMENTED.get(name, 1)
    ]
    assert not twice, "\n".join(sorted(twice))
