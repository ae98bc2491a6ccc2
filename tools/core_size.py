"""Measure the runtime's core on a Cortex-M4, and fail if it is over its limits.

It links a WICK_SMALL libwick_runtime.a with nothing but the calls that firmware makes, and adds up the map.
Code is all that the archive puts in flash: instructions, constants and the first values of variables.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

MOST_CODE, MOST_RAM = 12 * 1024, 256
CORE = ["wick_program_load", "wick_registry_load", "wick_method_load", "wick_run", "wick_output"]
ADDITIONS = [
    "wick_registry_add_backend",
    "wick_dynamic_sizes",
    "wick_control_flow",
    "wick_written_inputs",
    "wick_initial_state",
    "wick_program_add_weights",
]
PROCESSOR = "-mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mthumb -mfloat-abi=hard"
LINK = f"arm-none-eabi-gcc {PROCESSOR} --specs=nano.specs -nostartfiles"
SECTION = re.compile(r"^ (\.\S+|COMMON)\s+0x[0-9a-f]+\s+(0x[0-9a-f]+) (\S.*)$", re.MULTILINE)
NOT_LOADED = (".debug", ".comment", ".ARM.attributes")


class Size(NamedTuple):
    code: int
    ram: int
    library_code: int  # of the C library and libgcc


def measure(archive: Path, roots: list[str]) -> Size:
    with tempfile.TemporaryDirectory() as folder:
        keep = [f"-Wl,--require-defined={root}" for root in roots]
        flags = [f"-Wl,--gc-sections,--entry={roots[0]},-Map={folder}/map", "-o", f"{folder}/core.elf"]
        subprocess.run([*LINK.split(), *keep, *flags, archive, "-lm"], check=True)
        placed = Path(folder, "map").read_text().split("Linker script and memory map")[1]
    code = ram = library_code = 0
    for section, size, source in SECTION.findall(placed):
        if section.startswith(NOT_LOADED):
            continue
        zeroed = section.startswith((".bss", "COMMON"))
        in_flash = 0 if zeroed else int(size, 16)
        if f"{archive.name}(" in source:
            code += in_flash
            ram += int(size, 16) if zeroed or section.startswith(".data") else 0
        else:
            library_code += in_flash
    return Size(code, ram, library_code)


def main() -> int:
    archive = Path(sys.argv[1])
    core = measure(archive, CORE)
    print(f"core: {core.code} bytes of code (limit {MOST_CODE}), {core.ram} of static RAM (limit {MOST_RAM})")
    print(f"  it calls {core.library_code} of the C library and libgcc")
    for addition in ADDITIONS:
        print(f"  {addition} adds {measure(archive, [*CORE, addition]).code - core.code}")
    print(f"  with all of them: {measure(archive, CORE + ADDITIONS).code}")
    return 0 if 0 < core.code <= MOST_CODE and core.ram <= MOST_RAM else 1


if __name__ == "__main__":
    sys.exit(main())
