"""All that a release offered is still there, unchanged. Additions pass."""

import shutil

import pytest
from builds import ROOT, build_of, symbols_of
from public_surface import RELEASED, all_facts, breaks, header_facts


def test_nothing_released_has_changed(tmp_path):
    released = RELEASED.read_text().splitlines()
    assert len(released) > 500 and breaks(released, all_facts(tmp_path)) == []


def test_the_shared_library_exports_the_declared_functions_alone(tmp_path):
    declared = {
        fact.split()[1][:-1] for fact in header_facts(tmp_path) if fact.startswith("declares") and "(" in fact
    }
    assert symbols_of(build_of("release") / "libwick.so", "--dynamic", "--defined-only") == declared


def test_the_static_library_keeps_to_its_own_names():
    names = symbols_of(build_of("release") / "libwick.a", "--defined-only")
    assert names and [name for name in names if not name.startswith(("wick_", "wk_", "tosa_", "ethos_u"))] == []


@pytest.mark.parametrize(
    ("old", "new", "broken"),
    [
        ("} wick_method_options;", "int64_t more; } wick_method_options;", False),
        ("} wick_status;", "WICK_MORE = 99 } wick_status; void wick_more(void);", False),
        ("WICK_BAD_FILE = 1", "WICK_BAD_FILE = 99", True),
        ("void wick_reset(", "bool wick_reset(", True),
        ("int32_t rank;", "uint32_t rank;", True),
        ("} wick_bound;", "int64_t more; } wick_bound;", True),
        ("} wick_program_options;", "bool in_the_padding; } wick_program_options;", True),
    ],
)
def test_a_break_is_told_from_an_addition(old, new, broken, tmp_path):
    header = shutil.copytree(ROOT / "include", tmp_path / "include") / "wick/wick.h"
    assert old in header.read_text()
    header.write_text(header.read_text().replace(old, new))
    assert bool(breaks(header_facts(tmp_path), header_facts(tmp_path, tmp_path / "include"))) == broken
