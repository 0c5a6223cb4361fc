"""Reading and writing cfg files."""

from pathlib import Path

Section = dict[str, str]  # its keys, and its name under "type"


def read_cfg(path: Path) -> list[Section]:
    sections: list[Section] = []
    for raw in path.read_text(encoding="utf-8-sig").splitlines():
        line = "".join(raw.split("#")[0].split())
        if line.startswith("["):
            sections.append({"type": line.strip("[]")})
        elif "=" in line and not line.startswith(";"):
            key, value = line.split("=", 1)
            sections[-1].setdefault(key, value)
    return sections


def write_cfg(path: Path, sections: list[Section]) -> None:
    lines = (f"[{value}]" if key == "type" else f"{key}={value}" for s in sections for key, value in s.items())
    path.write_text("\n".join(lines) + "\n")
