"""Each way of getting Wick into a C or C++ program works from outside the checkout."""

import json
import re
import shutil

import pytest
from builds import ROOT, build_of, output_of

LIBRARIES = ("wick", "shared", "cpu", "runtime")
VERSION = re.search(r'WICK_VERSION "(.*)"', (ROOT / "include/wick/wick.h").read_text())[1]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has since been moved."""
    folder = tmp_path_factory.mktemp("prefix")
    output_of("cmake", "--install", build_of("release"), "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture
def project(tmp_path):
    folder = shutil.copytree(ROOT / "tests/consumer", tmp_path / "a project")
    shutil.copy(ROOT / "examples/digits/model.pt2", folder)
    return folder


def check_programs(project, *settings, **variables):
    """Builds the project in its own folder, and requires each of its programs to read a 1."""
    output_of("cmake", ".", *settings, folder=project, **variables)
    output_of("cmake", "--build", ".", "--parallel", 2, folder=project, **variables)
    for library in LIBRARIES:
        assert output_of(project / f"with_{library}", folder=project) == "1\n", library


def needed_by(program):
    return set(re.findall(r"NEEDED.*\[(.*)\]", output_of("readelf", "--dynamic", program)))


def test_find_package(prefix, project):
    check_programs(project, f"-DCMAKE_PREFIX_PATH={prefix}", f"-DWANTED_VERSION={VERSION}")
    assert "libwick.so.0" in needed_by(project / "with_shared")
    for library in ("cpu", "runtime"):
        assert all(
            re.match(r"lib(c|m|stdc\+\+|gcc_s)\.", name) for name in needed_by(project / f"with_{library}")
        )


def test_find_package_refuses_an_older_wick(prefix, project):
    said = output_of(
        "cmake", ".", f"-DCMAKE_PREFIX_PATH={prefix}", "-DWANTED_VERSION=99", folder=project, status=1
    )
    assert f"version: {VERSION}" in said


def test_nothing_installed_names_the_checkout(prefix):
    texts = [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc"), *prefix.rglob("*.h")]
    assert len(texts) > 5 and not [path for path in texts if str(ROOT) in path.read_text()]
    for binary in (prefix / "bin/wick", *prefix.rglob("libwick.so")):
        assert "PATH" not in output_of("readelf", "--dynamic", binary)
    assert output_of(prefix / "bin/wick", "--version") == f"wick {VERSION}\n"


@pytest.mark.parametrize(("package", "static"), [("wick", False), ("wick", True), ("wick-cpu", False)])
def test_pkg_config(package, static, prefix, project):
    (found,) = prefix.rglob("pkgconfig")
    asked = ["--static"] * static + [f"{package} = {VERSION}"]
    flags = output_of("pkg-config", "--cflags", "--libs", *asked, PKG_CONFIG_LIBDIR=found).split()
    flags += ["-static"] * static + ["-DCOMPILES"] * (package == "wick")
    output_of(prefix / "bin/wick", "compile", "model.pt2", "-o", "model.pte", folder=project)
    output_of("c++", "main.cpp", *flags, folder=project)
    assert ("libwick.so.0" in needed_by(project / "a.out")) == (package == "wick" and not static)
    assert output_of("./a.out", folder=project, LD_LIBRARY_PATH=found.parent) == "1\n"


def test_the_debian_package(project, tmp_path):
    output_of("cpack", "--config", build_of("release") / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob(f"wick_{VERSION}_*.deb")
    output_of("dpkg-deb", "--extract", package, tmp_path / "root")
    check_programs(project, f"-DCMAKE_PREFIX_PATH={tmp_path}/root/usr")

    depends = {item.split()[0] for item in output_of("dpkg-deb", "--field", package, "Depends").split(",")}
    for library in needed_by(tmp_path / "root/usr/bin/wick"):
        owners = {line.split(":")[0] for line in output_of("dpkg", "--search", f"*/{library}").splitlines()}
        assert owners & depends, library
    assert depends >= set((ROOT / "cmake/debian-packages.txt").read_text().split())


def test_fetch_content_forces_nothing_on_its_parent(project, tmp_path):
    # Make compiles each project in its own folder, so ccache knows these objects from build/release.
    source = tmp_path / "wick"
    for folder in ("cmake", "include", "src"):
        shutil.copytree(ROOT / folder, source / folder)
    shutil.copy(ROOT / "CMakeLists.txt", source)
    settings = ("-GUnix Makefiles", f"-DFETCH_FROM={source}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    check_programs(project, *settings, CCACHE_BASEDIR=source)

    for entry in json.loads((project / "compile_commands.json").read_text()):
        flags = set(re.findall(r" (-[OWf][\w=-]*)", entry["command"]))
        if entry["file"].startswith(str(source)):
            assert "-O2" in flags and "-Werror" not in flags, entry
        else:
            assert not flags, entry
    output_of("cmake", "--install", project, "--prefix", tmp_path / "installed")
    assert not (tmp_path / "installed").exists()


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_the_headers_serve_pedantic_cpp(compiler, prefix, project):
    strict = [compiler, "-fsyntax-only", "-pedantic", "-Wall", "-Wextra", "-Werror", f"-I{prefix}/include"]
    output_of(*strict, "-std=c++17", "-DCOMPILES", project / "main.cpp")
    for standard in ("c++11", "c++20"):
        output_of(*strict, f"-std={standard}", "-xc++", *(prefix / "include/wick").glob("*.h"))


def test_a_missing_library_is_named_with_its_package(tmp_path):
    said = output_of("cmake", ROOT, "-B", tmp_path, status=1, PKG_CONFIG_LIBDIR=tmp_path)
    assert "json-c" in said and "libjson-c-dev" in said
