"""Reading .data files, and the lists that they name."""

import re
from pathlib import Path


def locate(path: str, named_in: Path) -> Path:
    """As darknet does: from the working folder, else from the folder of the file that names it."""
    return (Path(path) if Path(path).exists() else named_in.parent / path).absolute()


def named_file(data: Path, key: str) -> Path | None:
    entry = re.search(rf"^\s*{key}\s*=(.*)", data.read_text(encoding="utf-8-sig"), re.MULTILINE)
    return locate(entry[1].strip(), data) if entry else None


def filled_lines(path: Path) -> list[str]:
    return [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]


def listed(data: Path, key: str) -> tuple[Path, ...]:
    listing = named_file(data, key)
    return tuple(locate(line, listing) for line in filled_lines(listing)) if listing else ()


def label_file(picture: Path) -> Path:
    """Beside the picture, or with its last `images` or `JPEGImages` folder as `labels`."""
    beside = picture.with_suffix(".txt")
    return beside if beside.exists() else Path(re.sub(r"(.*)/(images|JPEGImages)/", r"\1/labels/", str(beside)))
