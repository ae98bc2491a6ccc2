"""Check that each folder of C code includes only the folders that docs/architecture.md lets it use."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A room may also use itself, and whatever its rooms may use. "run" and "lower" are the halves of any backend,
# and "payload" is what lies in the backend's folder between them.
USES: dict[str, set[str]] = {
    "wick": set(),
    "base": {"wick"},
    "plan": {"base"},
    "ops": {"base"},
    "runtime": {"ops"},
    "host": {"runtime", "plan"},
    "graph": {"ops"},
    "import": {"passes", "host"},
    "passes": {"graph"},
    "partition": {"graph"},
    "emit": {"graph", "plan"},
    "payload": {"base"},
    "run": {"payload", "host"},
    "lower": {"payload", "import", "emit"},
    "compiler": {"import", "partition", "run", "lower"},
    "inspect": {"compiler"},
    "llm": {"host", "graph"},
    "cli": {"inspect", "llm"},
    "native": {"inspect", "llm"},
}
BACKEND_ROOMS = {"payload", "run", "lower"}
BUILDS_ON = {("ethos_u", "tosa")}
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"]+)"', re.MULTILINE)


def room_of(path: str) -> str:
    """The room of a path as an include spells it, from src/, include/ or python/."""
    parts = path.split("/")
    if parts[0] != "backends":
        return parts[0]
    return parts[2] if len(parts) > 3 else "payload"


def reach(room: str) -> set[str]:
    return {room}.union(*map(reach, USES[room]))


def may_include(path: str, header: str) -> bool:
    room, used = room_of(path), room_of(header)
    if {room, used} <= BACKEND_ROOMS:
        own, other = path.split("/")[1], header.split("/")[1]
        if own != other and (own, other) not in BUILDS_ON:
            return False
    return used in reach(room) and ".." not in header


def violations(top: Path) -> Iterator[str]:
    for file in sorted(top.rglob("*.[ch]")):
        path = file.relative_to(top).as_posix()
        if room_of(path) not in USES:
            yield f"{top.name}/{path}: is in no room that tools/check_rooms.py knows"
            continue
        for header in INCLUDE.findall(file.read_text(encoding="utf-8")):
            if not may_include(path, header):
                yield f'{top.name}/{path}: {room_of(path)} may not include "{header}"'


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent
    found = [line for top in ("include", "python", "src") for line in violations(root / top)]
    for line in found:
        print(line, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
