"""The project's own checks fail when they should."""

import subprocess
import sys

import pytest
from harness import ROOT


def faults(tool, subject):
    done = subprocess.run([sys.executable, ROOT / "tools" / tool, subject], capture_output=True, text=True)
    assert done.returncode == (1 if done.stderr else 0)
    return done.stderr


@pytest.mark.parametrize(
    ("source", "header", "allowed"),
    [
        ("src/host/a.c", "ops/op.h", True),
        ("src/backends/npu/run/deep/a.c", "backends/npu/payload.h", True),
        ("src/runtime/a.c", "host/file.h", False),
        ("src/base/a.c", "base/../ops/op.h", False),
        ("include/wick/a.h", "base/error.h", False),
        ("src/backends/npu/run/a.c", "graph/graph.h", False),
        ("src/backends/npu/lower/a.c", "backends/npu/run/a.h", False),
        ("src/backends/npu/run/a.c", "backends/cpu/payload.h", False),
        ("python/native/a.c", "inspect/inspect.h", True),
        ("python/native/a.c", "cli/cli.h", False),
        ("src/attic/a.c", "base/error.h", False),
    ],
)
def test_the_check_of_the_rooms(tmp_path, source, header, allowed):
    (tmp_path / source).parent.mkdir(parents=True)
    (tmp_path / source).write_text(f'#include <stdio.h>\n#include "{header}"\n')
    assert faults("check_rooms.py", tmp_path).split(":")[0] == ("" if allowed else source)


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ("return exp(x) + strlen(s);", ""),
        ("return *(double *)calloc(1, x);", "needs calloc"),
        ("return puts(s);", "needs puts"),
        ("static double sum; return sum += x;", "has the global variable sum"),
    ],
)
def test_the_check_of_the_freestanding_runtime(tmp_path, body, fault):
    includes = "".join(f"#include <{name}.h>\n" for name in ("math", "stdio", "stdlib", "string"))
    (tmp_path / "a.c").write_text(f"{includes}double f(double x, const char *s) {{ {body} }}\n")
    subprocess.run(["cc", "-c", "a.c"], cwd=tmp_path, check=True)
    found = faults("check_freestanding.py", tmp_path / "a.o")
    assert fault in found and bool(found) == bool(fault)
