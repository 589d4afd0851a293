"""Each guide runs as it is printed, and must print what its `output` blocks say."""

import re

import pytest

from tests.support.docs import ROOT, run_shell

GUIDES = [ROOT / "docs/tutorial.md", *sorted((ROOT / "docs/guides").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(python|sh|output)\n(.*?)^```", page.read_text(), re.M | re.S)


def pattern(stated):
    """Lines may wrap anywhere, and … stands for what is left out."""
    parts = [r"\s+".join(map(re.escape, part.split())) for part in stated.split("…")]
    return re.compile(".*".join(parts), re.S)


@pytest.mark.slow
@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.stem)
def test_a_guide_finds_what_it_states(page, embedded, request, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in {"adult.csv", "compas.csv"} & set(re.findall(r"\w+\.csv", page.read_text())):
        (tmp_path / name).symlink_to(request.getfixturevalue("public_data") / "data" / name)
    names, printed, checked = {}, "", 0
    for language, text in blocks(page):
        if language == "python":
            exec(text, names)
            printed = capsys.readouterr().out
        elif language == "sh":
            printed = run_shell(text, embedded, tmp_path)
        else:
            assert text.strip("…\n ") and pattern(text).search(printed), printed
            checked += 1
    assert checked
