"""The manual's links resolve, it has every setting, it quotes its programs truly, and its tutorial runs as written."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import BUILD, ROOT, needs_checkout, needs_hdf5, needs_tools, run

pytestmark = needs_checkout
DOCS = ROOT / "docs"


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """Those that GitHub gives its headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def text_of(folder, pattern):
    return "".join(file.read_text() for file in (ROOT / folder).rglob(pattern))


def test_links_resolve():
    broken = []
    for page in [*ROOT.glob("*.md"), *DOCS.glob("*.md")]:
        for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []


def test_source_names_pages_that_exist():
    named = set(re.findall(r"docs/([\w-]+\.md)", text_of("src", "*.rs")))
    assert named
    assert named - {page.name for page in DOCS.glob("*.md")} == set()


def test_reference_has_every_setting():
    """A string in the source that is spelt like a setting is one, unless the headers define it as a macro."""
    spelling = r"(?:LOP2|OP|G?OMP|HDF5)_[A-Z0-9_]*[A-Z0-9]|[A-Z_]+_(?:PATH|HOME)"
    quoted = set(re.findall(rf'"({spelling})"', text_of("src", "*.rs")))
    macros = set(re.findall(r"#define (\w+)", text_of("include", "*.h") + text_of("src", "*.cuh")))
    settings = quoted - macros
    assert {"LOP2_CHECK", "OP_JIT_DEBUG", "ROCM_PATH"} <= settings
    documented = set(re.findall(r"\w+", (DOCS / "reference.md").read_text()))
    assert settings - documented == set()


@pytest.mark.parametrize(("page", "program"), [("tutorial.md", "heat"), ("blocks.md", "three_blocks")])
def test_quotes_the_program(page, program):
    source = " ".join((ROOT / "c-apps" / program / f"{program}.cpp").read_text().split())
    quotations = code_blocks(page, "cpp")
    assert quotations
    for quotation in quotations:
        assert " ".join(quotation.split()) in source


@pytest.mark.long
@pytest.mark.timeout(600)
@pytest.mark.needs(BUILD / "bin/airfoil_openmp")
@needs_hdf5
@needs_tools("gmsh", "pvpython", "xvfb-run", "pkg-config")
def test_tutorial():
    shutil.copytree(DOCS / "tutorial", ".", ignore=shutil.ignore_patterns("*.png"), dirs_exist_ok=True)
    shutil.copy(ROOT / "c-apps/heat/heat.cpp", ".")
    env = {"PATH": f"{BUILD / 'bin'}{os.pathsep}{os.environ['PATH']}", "PKG_CONFIG_PATH": str(BUILD / "lib/pkgconfig")}
    result = run("xvfb-run", "--auto-servernum", "sh", "-ec", "".join(code_blocks("tutorial.md", "sh")), env=env)
    result.expect("total heat 100.000, hottest node 2.500", "quadrilaterals", "no faults", "Maps have poor locality")
    advice = Path("profile.html").read_text().count("Maps have poor locality")
    assert advice == 1, "expected the advice for Gmsh's order, and not for the renumbered mesh"
    assert Path("flow.png").stat().st_size > 10_000, "the picture is blank"
