import pytest

from benchmarks.results import publish, table

PAGE = "# A\n<!-- begin a -->\nold\n<!-- end a -->\n# B\n<!-- begin b -->\nkept\n<!-- end b -->\n"


def test_a_benchmark_replaces_its_own_section_and_no_other(tmp_path):
    page = tmp_path / "results.md"
    page.write_text(PAGE)
    publish("a", table(["x", "y"], [[1, r"\2"]]), "A remark.", page=page)
    assert page.read_text() == PAGE.replace("old", "| x | y |\n|---|---|\n| 1 | \\2 |\n\nA remark.")


def test_a_section_that_is_not_marked_leaves_the_page_alone(tmp_path):
    page = tmp_path / "results.md"
    page.write_text(PAGE)
    with pytest.raises(LookupError, match="no marks for 'c'"):
        publish("c", "new", page=page)
    assert page.read_text() == PAGE
