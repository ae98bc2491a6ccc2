"""Check that an archive needs only libm and string.h, so no heap and no stdio, and has no global state."""

import re
import subprocess
import sys
from typing import NamedTuple

# string.h without its locale or heap, and what compilers call on their own.
ALLOWED = re.compile(
    r"mem(chr|cmp|cpy|move|set)|str(r?chr|n?cmp|c?spn|len|n?cpy|str)|bcmp"
    r"|__(mul|div)[sd]c3|__u?(div|mod)ti3|__stack_chk_fail|__(mem|str)[a-z]+_chk|_GLOBAL_OFFSET_TABLE_"
    r"|__cpu_model|getauxval"  # whether the processor has a CRC instruction
    r"|ethosu_\w+"  # weak: Arm's driver, where there is one
)
WRITABLE = re.compile(r"\*COM\*|\.t?bss|\.t?data(?!\.rel\.ro)")


class Symbol(NamedTuple):
    name: str
    section: str


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def symbols(*arguments: str) -> list[Symbol]:
    rows = (line.split("|") for line in output_of("nm", "--format=sysv", *arguments).splitlines())
    return [Symbol(row[0].strip().split("@")[0], row[-1].strip()) for row in rows if len(row) > 1]


def main() -> int:
    own = symbols(sys.argv[1])
    libm = symbols("--dynamic", output_of("cc", "-print-file-name=libm.so.6"))
    defined = {name for name, section in own + libm if section != "*UND*"}
    faults = {f"needs {name}" for name, _ in own if name not in defined and not ALLOWED.fullmatch(name)}
    faults |= {f"has the global variable {name}" for name, section in own if WRITABLE.match(section)}
    for fault in sorted(faults):
        print(f"{sys.argv[1]} {fault}", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
