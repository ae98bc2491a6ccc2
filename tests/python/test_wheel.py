"""Each way to `pip install` Wick works outside the checkout, with only NumPy and libc beside it."""

import re
import shutil
import sys
import sysconfig
import tarfile
import venv
import zipfile
from pathlib import Path

import numpy as np
import pytest
from builds import ROOT, output_of

DIGITS = ROOT / "examples/digits"
USE = """
import importlib.metadata, importlib.util, sys
import numpy as np, wick, wick.runtime
assert wick.__file__.startswith(sys.prefix) and not importlib.util.find_spec("torch")
assert wick.__version__ == importlib.metadata.version("wick-ml")
assert [line.split(">")[0] for line in importlib.metadata.requires("wick-ml")] == ["numpy"]
image = np.load("image.npy")
np.save("scores.npy", wick.compile(sys.argv[1], "model.pte")(image))
(again,) = wick.runtime.Runtime.get().load_program("model.pte").load_method("forward").execute([image])
assert np.array_equal(again, np.load("scores.npy"))
"""


def pip(*words, folder, status=0, **variables):
    """Builds with this environment's tools, so it needs no network. With ccache it reuses the release build."""
    variables |= {"TMPDIR": folder, "CCACHE_BASEDIR": folder, "CC": "cc"}
    flags = ("--no-build-isolation", "--no-index", "--no-deps", "--no-cache-dir", "--disable-pip-version-check")
    return output_of(sys.executable, "-m", "pip", *words, *flags, folder=folder, status=status, **variables)


@pytest.fixture(scope="module")
def wheel():
    (path,) = (ROOT / "build/wheels").glob("*.whl")  # tools/test builds it, and installs it for the other tests
    return path


@pytest.fixture(scope="module")
def source_package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdist")
    output_of(
        sys.executable, "-m", "build", "--sdist", "--no-isolation", "--outdir", folder, ROOT, folder=folder
    )
    (path,) = folder.glob("*.tar.gz")
    return path


@pytest.fixture(scope="module")
def git_url(tmp_path_factory):
    """Of the checkout as it is, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    git = (
        "git",
        f"--git-dir={folder}",
        f"--work-tree={ROOT}",
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@localhost",
    )
    output_of("git", "init", "--bare", "--quiet", folder=folder)
    output_of(*git, "add", "--all", folder=ROOT)
    output_of(*git, "commit", "--quiet", "--no-gpg-sign", "--no-verify", "--message=Wick", folder=ROOT)
    return f"git+{folder.as_uri()}"


def environment_with_only_numpy(folder):
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    for path in Path(np.__file__).parents[1].glob("numpy*"):
        (packages / path.name).symlink_to(path)
    return folder


@pytest.mark.parametrize("route", ["wheel", "source_package", "git_url"])
def test_pip_gives_the_command_and_the_package(route, request, tmp_path):
    prefix = environment_with_only_numpy(tmp_path / "venv é")
    pip("install", "--ignore-installed", "--prefix", prefix, request.getfixturevalue(route), folder=tmp_path)
    np.save(tmp_path / "image.npy", np.random.default_rng(0).random((1, 1, 8, 8), np.float32))
    output_of(prefix / "bin/python", "-c", USE, DIGITS / "model.pt2", folder=tmp_path)
    output_of(prefix / "bin/wick", "run", "model.pte", "image.npy", "-o", ".", folder=tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "call0/out0.npy"), np.load(tmp_path / "scores.npy"))
    labels = ("--labels", DIGITS / "labels.txt", "--top", "1")
    assert "seven" in output_of(
        prefix / "bin/wick", "run", "model.pte", DIGITS / "seven.png", *labels, folder=tmp_path
    )
    assert "pip install torch" in output_of(
        prefix / "bin/python", "-m", "wick.export_llm", folder=tmp_path, status=1
    )


def test_the_wheel_is_small_and_has_only_the_package_the_command_and_the_licences(wheel):
    assert "-cp310-abi3-" in wheel.name and wheel.stat().st_size < 5e6
    names = {re.sub(r"^wick_ml-[\d.]+\.", "", name) for name in zipfile.ZipFile(wheel).namelist()}
    libraries = (ROOT / "cmake/debian-packages.txt").read_text().split()
    licences = ["LICENSE", "NOTICE", "LGPL-2.1", *(f"{library}/copyright" for library in libraries)]
    assert names == {
        *(f"wick/{path.name}" for path in (ROOT / "python/wick").glob("*.*")),
        *(f"dist-info/licenses/{name}" for name in licences),
        *(
            "wick/_native.abi3.so",
            "data/scripts/wick",
            "dist-info/METADATA",
            "dist-info/RECORD",
            "dist-info/WHEEL",
        ),
    }


def test_the_wheel_needs_only_libc_and_exports_only_its_entry(wheel, tmp_path):
    zipfile.ZipFile(wheel).extractall(tmp_path)
    module, (command,) = tmp_path / "wick/_native.abi3.so", tmp_path.glob("*.data/scripts/wick")
    for binary in (module, command):
        dynamic = output_of("readelf", "--dynamic", binary, folder=tmp_path)
        needed = {name for name in re.findall(r"NEEDED.*\[(.*)\]", dynamic) if not name.startswith("ld-linux")}
        assert needed == {"libc.so.6", "libm.so.6"}
        assert not re.search("TEXTREL|RPATH|RUNPATH", dynamic)
    exported = output_of("nm", "--dynamic", "--defined-only", "--format=just-symbols", module, folder=tmp_path)
    assert exported.split() == ["PyInit__native"]
    needs = re.findall(r" U (\S+)", output_of("nm", "--dynamic", module))
    assert needs and [name for name in needs if not re.search("^_?Py|@GLIBC", name)] == []
    assert b"libexif" not in module.read_bytes()  # as the notice says


def test_a_source_build_names_the_library_that_it_lacks(source_package, tmp_path):
    known = tmp_path / "pkgconfig"
    known.mkdir()
    for name in ("json-c", "minizip", "zlib", "stb", "libutf8proc", "libpcre2-8"):
        shutil.copy(output_of("pkg-config", "--path", name, folder=tmp_path).strip(), known)
    said = pip("wheel", source_package, folder=tmp_path, status=1, PKG_CONFIG_LIBDIR=known)
    assert re.search("libexif.*not found", said) and re.search(r"apt\s+install\s+libexif-dev", said)


def test_the_source_package_has_no_build(source_package):
    with tarfile.open(source_package) as archive:
        tops = {Path(name).parts[1] for name in archive.getnames()}
    assert "src" in tops and not tops & {"build", ".venv", ".git"}
