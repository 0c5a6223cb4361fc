"""The pages' links, and the files that they name, exist."""

import re

import pytest
from manual import FENCED, PAGES, ROOT, part

each_page = pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)


def links(text):
    return re.findall(r"\]\(([^)\s]+)\)", FENCED.sub("", text))


def anchors(path):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", path.read_text()), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_to_a_file_and_a_heading(path):
    for link in links(path.read_text()):
        file, _, anchor = link.partition("#")
        if "://" not in file:
            target = path.parent / (file or path.name)
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link


@each_page
def test_the_files_that_a_page_names_exist(path):
    named = re.findall(r"(?<![\w/$])(?:cfg|docs|examples|mk|scripts|src|tests)/[\w/.-]*\w\.[a-z]+\b", path.read_text())
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_readme_lists_every_page():
    listed = {ROOT / link for link in links(part(PAGES[0].read_text(), "Pages"))}
    assert set(PAGES[1:]) <= listed
