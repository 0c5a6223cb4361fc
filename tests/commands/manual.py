"""Reading the Markdown pages, and the program's help, for the tests that compare them."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```.*?^```$", re.M | re.S)


def page(name):
    return (ROOT / "docs" / name).read_text()


def part(text, heading):
    """From a heading to the next of its level."""
    return re.search(rf"^## {re.escape(heading)}\n(.*?)(?=^## |\Z)", text, re.M | re.S)[1]


def tables(text):
    """Each table's rows of cells, without its head."""
    return [
        [[cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines[2:]]
        for lines in map(str.splitlines, re.findall(r"(?:^\|.*\n)+", text, re.M))
    ]


def quoted(text):
    """What stands in backticks."""
    return re.findall(r"`([^`]+)`", FENCED.sub("", text))


def quoted_words(text):
    return " ".join(quoted(text)).split()


def commands_of_help(darknet):
    """Each command's name, and its operands."""
    listed = re.findall(r"^  ([a-z]+(?: [a-z_]+)?)((?: [A-Z[]\S*)*)", darknet("help").stdout, re.M)
    return {name: operands.strip() for name, operands in listed}


def flags_of_help(darknet, command):
    """Each flag's name, with its value's name and its default, either of which may be empty."""
    rows = re.findall(r"^  (-\w+) (\S*) .*?(?:\(default (\S+)\))?$", darknet("help", *command.split()).stdout, re.M)
    return {name: (value, default) for name, value, default in rows}
