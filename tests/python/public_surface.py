"""Lists what a program written against Wick may rely on, one fact a line.

Run it at each release, to add what is new to tests/released.txt.
"""

import importlib
import inspect
import json
import re
import tempfile
from pathlib import Path

from builds import ROOT, build_of, output_of, symbols_of
from harness import wick, wick_json
from text_harness import chat_model

RELEASED = ROOT / "tests/released.txt"
DIGITS = ROOT / "examples/digits"
COMMANDS = ("compile", "run", "bench", "inspect", "explain", "profile", "diff", "generate")
# Wick owns these and hands out pointers, so they may grow. So may a struct that starts with its size.
OWNED = ("wick_port", "wick_reply")


def fields_of(record):
    """An anonymous union's members count as its parent's."""
    for node in record.get("inner", []):
        if node["kind"] == "RecordDecl":
            yield from fields_of(node)
        elif node["kind"] == "FieldDecl" and "name" in node:
            yield node["name"], node["type"]["qualType"]


def lines_to_print(declaration):
    """Each is a format, and a C expression for its number."""
    name, kind = declaration["name"], declaration["kind"]
    if kind in ("FunctionDecl", "VarDecl"):
        yield f"declares {name}: {declaration['type']['qualType']}", "0"
    elif kind == "EnumDecl":
        for constant in (node for node in declaration["inner"] if node["kind"] == "EnumConstantDecl"):
            yield f"enum {name}.{constant['name']} = %ld", constant["name"]
    elif kind == "RecordDecl" and (fields := list(fields_of(declaration))):
        grows = name in OWNED or fields[0][0] == "size"
        yield f"struct {name} {'grows from' if grows else 'has'} %ld bytes", f"sizeof({name})"
        for index, (field, its_type) in enumerate(fields):
            yield f"field {name}.{field} at %ld, number {index}: {its_type}", f"offsetof({name}, {field})"


def header_facts(folder, include=ROOT / "include"):
    """Offsets are those of a 64-bit machine."""
    source = folder / "facts.c"
    includes = "".join(f'#include "{path}"\n' for path in sorted(include.glob("wick/*.h")))
    source.write_text(includes)
    tree = json.loads(output_of("clang", f"-I{include}", "-fsyntax-only", "-Xclang", "-ast-dump=json", source))
    public = (node for node in tree["inner"] if node.get("name", "").startswith("wick_"))
    prints = "".join(
        f'printf("{form}\\n", (long){number});\n' for d in public for form, number in lines_to_print(d)
    )
    source.write_text(f"#include <stdio.h>\n{includes}int main(void) {{\n{prints}}}\n")
    output_of("cc", f"-I{include}", source, "-o", folder / "facts")
    macros = re.findall(r"#define (WICK_\w+(?<!_H))\b", output_of("cc", f"-I{include}", "-dM", "-E", source))
    return output_of(folder / "facts").splitlines() + [f"macro {name}" for name in sorted(macros)]


def symbol_facts():
    for library, flags in (("libwick.so", ["--dynamic"]), ("libwick_cpu.a", []), ("libwick_runtime.a", [])):
        names = symbols_of(build_of("release") / library, "--defined-only", *flags)
        for name in sorted(name for name in names if name.startswith("wick_")):
            if library != "libwick_cpu.a" or not name.startswith("wick_kernel_"):  # it holds the runtime
                yield f"{library} has {name}"


def flag_facts():
    for command in COMMANDS:
        for letter, name, value in re.findall(
            r"^  (-\w, )?(--\S+)( \S)?", wick(command, "--help").stdout, re.M
        ):
            yield from (f"flag {command} {flag}{' VALUE' * bool(value)}" for flag in (letter[:2], name) if flag)


def keys_of(value, path):
    if isinstance(value, dict):
        for key, item in value.items():
            yield from keys_of(item, f"{path}.{key}")
    elif isinstance(value, list) and value:
        for item in value:
            yield from keys_of(item, f"{path}[]")
    elif value not in (None, []):
        yield f"json {path}: {({bool: 'bool', str: 'string'}).get(type(value), 'number')}"


def json_facts(folder):
    model, image, brief = DIGITS / "model.pt2", DIGITS / "seven.png", ("--seconds", 0.01)
    quantised = ("--quantize", "int8", "--calibrate", DIGITS, "--keep-float", "*0*")
    calls = [
        ("bench", model, image, *brief),
        ("inspect", model, *quantised),
        ("inspect", model, "--target", "example"),
        ("explain", model, "--target", "example"),
        ("explain", model, "--target", "ethos-u55-128"),
        ("profile", model, image, *brief),
        ("diff", model, model, image, "--target", "example", "--option", "example.fault_step=1"),
        ("generate", chat_model(folder), "--prompt", "the", "--max-tokens", 2),
    ]
    facts = set()
    for command, *words in calls:
        report = wick_json(command, *words)
        facts.update(keys_of(report, command))
        for backend in report.get("backends", []):
            facts.update(f"option {backend['name']}.{o['key']}: {o['type']}" for o in backend["options"])
    return sorted(facts)


def python_facts():
    def parameters_of(name, function):
        for place, parameter in enumerate(inspect.signature(function).parameters.values()):
            by_position = "" if parameter.kind >= parameter.KEYWORD_ONLY else f", number {place}"
            yield f"python {name} takes {parameter.replace(annotation=parameter.empty)}{by_position}"

    for module in map(importlib.import_module, ("wick", "wick.runtime")):
        for name in module.__all__:
            thing = getattr(module, name)
            members = {f".{key}": member for key, member in vars(thing).items() if not key.startswith("_")}
            for suffix, member in ({"": thing} | members).items():
                yield f"python {module.__name__}.{name}{suffix}"
                if inspect.isfunction(member):
                    yield from parameters_of(f"{module.__name__}.{name}{suffix}", member)


def all_facts(folder):
    return [*header_facts(folder), *symbol_facts(), *flag_facts(), *json_facts(folder), *python_facts()]


def breaks(released, facts):
    """The released facts that no longer hold, and the new fields that an older program's struct would cover."""
    sizes = dict(re.findall(r"^struct (\w+) grows from (\d+)", "\n".join(released), re.M))
    lost = [fact for fact in released if fact not in facts and " grows from " not in fact]
    added = (re.match(r"field (\w+)\.\w+ at (\d+)", fact) for fact in facts if fact not in released)
    return lost + [new.string for new in added if new and int(new[2]) < int(sizes.get(new[1], 0))]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        now = all_facts(Path(scratch))
    if broken := breaks(RELEASED.read_text().splitlines(), now):
        raise SystemExit("\n".join(["These would break a program:", *broken]))
    RELEASED.write_text("".join(f"{fact}\n" for fact in now))
