"""Every page works as it is written: its commands and Python run in order, its C compiles, and its links lead
somewhere. Each page starts from a fresh copy of the checkout, in which Wick is built and installed."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
import torch
from builds import ROOT, build_of, output_of
from harness import ENVIRONMENT, WICK, export
from PIL import Image
from text_harness import chat_model

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]
BENCHMARKS = {"performance.md", "generate-performance.md"}
NOT_RUN_HERE = {
    r"tools/(setup|demo|test|build_runners)\b|cmake (--build )?--preset": "tools/test runs it",
    r"(\S+ )?\S*pytest ": "it is this suite",
    r"python3 -m venv|\. \.venv|pip install (torch|tosa-tools|ethos-u-vela)": "tools/setup --tests has done so",
    r"pip (install|wheel) ": "test_wheel.py takes each route",
    r"sudo ": "it would change this machine; test_install.py unpacks the package",
}


def write_resnet(folder):
    layers = (torch.nn.Conv2d(3, 8, 16, 16), torch.nn.ReLU(), torch.nn.Flatten(), torch.nn.Linear(1568, 1000))
    export(torch.nn.Sequential(*layers), (torch.zeros(1, 3, 224, 224),), folder / "resnet18.pt2")
    (folder / "imagenet.txt").write_text("a class\n" * 1000)
    (folder / "photos").mkdir()
    for name in ("photo.jpg", "photos/a.jpg"):  # the reader's own
        Image.open(ROOT / "docs/report.png").convert("RGB").save(folder / name)


# What stands in for each large download.
DOWNLOADS = {
    "examples/export_resnet18.py": write_resnet,
    "HuggingFaceTB/SmolLM2": lambda folder: chat_model(folder / "smollm2"),
}
# What a fragment of C may take for granted.
C_PRELUDE = """
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <wick/backend.h>
wick_program *program; wick_method *method; wick_registry *registry; wick_error error;
wick_tokenizer *tokenizer; wick_conversation *conversation;
wick_value image, first, second; float *pixels; const char *model, *question; size_t model_bytes;
wick_status ramp(wick_context *, void *, wick_value *, size_t); void use(const void *);
"""


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.fixture
def clone(page, tmp_path, monkeypatch):
    for name in ("CMakeLists.txt", "cmake", "include", "src", "tools"):
        (tmp_path / name).symlink_to(ROOT / name)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / ".venv").symlink_to(sys.prefix)
    (tmp_path / "build").mkdir()
    for preset in set(re.findall(r"build/(release|aarch64)", page.read_text())):
        (tmp_path / "build" / preset).symlink_to(build_of(preset))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run_commands(block, folder):
    lines = []
    for line in block.replace("\\\n", "").splitlines():
        stand_in = next((write for download, write in DOWNLOADS.items() if download in line), None)
        if stand_in:
            stand_in(folder)
        elif not any(re.match(pattern, line) for pattern in NOT_RUN_HERE):
            lines.append(line)
    path = os.pathsep.join([str(Path(WICK).parent), f"{sys.prefix}/bin", os.environ["PATH"]])
    variables = ENVIRONMENT | {"PATH": path, "HOME": folder / "home", "PWD": folder, "CCACHE_BASEDIR": folder}
    output_of("bash", "-exo", "pipefail", "-c", "\n".join(lines), **variables)


def compile_fragment(block):
    outside = re.compile(r"^#include.*?$|^static \w+ \w+\(.*?^}", re.MULTILINE | re.DOTALL)
    top = "\n".join(outside.findall(block))
    Path("fragment.c").write_text(f"{C_PRELUDE}{top}\nint main(void) {{\n{outside.sub('', block)}}}\n")
    output_of("cc", "-fsyntax-only", "-Werror", "-Iinclude", "-Ibuild/digits", "fragment.c")


@pytest.mark.parametrize("page", [page for page in PAGES if page.name not in BENCHMARKS], ids=name_of)
def test_the_page_works(page, clone):
    names = {"__name__": "page"}
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
        if language == "sh":
            run_commands(block, clone)
        elif language == "python":
            exec(compile(block, page.name, "exec"), names)
        elif language == "c" and "WK_" not in block:  # those quote the compiler's own source
            compile_fragment(block)
        else:
            assert language in ("c", "cmake", "text"), block


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []
