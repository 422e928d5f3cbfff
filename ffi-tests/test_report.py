"""`lop2 report` shows a profile's figures in each format, keeps names as text, and refuses what it cannot read."""

import csv
import io
import json
from importlib import import_module
from itertools import groupby
from pathlib import Path

import pytest

from harness import FORMATS, LOP2, run

SAMPLE = FORMATS / "profile-1.json"
MARKUP = "</script><script>alert(1)</script><img src=x onerror=alert(2)>\"'&amp;"
FORMULA = "=1+1"


def report(*arguments):
    return run(LOP2, "report", *arguments)


def write_awkward():
    """The sample at twice the speed, with markup or a formula for every text, the file's name included."""
    profile = json.loads(SAMPLE.read_text())
    profile.update(command=[MARKUP], notes=[MARKUP], back_end=MARKUP)
    for rank in profile["ranks"]:
        rank.update(host=MARKUP, cpu=MARKUP)
    profile["counters"][0]["event"] = MARKUP
    profile["counters"][1].update(name=MARKUP, unavailable=MARKUP)
    profile["activities"][0]["name"] = MARKUP
    copy, flux = profile["kernels"]
    for launch in flux["launches"]:
        launch["seconds"] /= 2
    flux["maps"][0]["name"] = MARKUP
    profile["kernels"] = [flux, {**flux, "name": MARKUP, "set": FORMULA}, {**copy, "name": FORMULA, "set": MARKUP}]
    path = Path("<b>.json")
    path.write_text(json.dumps(profile))
    return path


def test_table():
    result = report(SAMPLE).expect("LOP2_RENUMBER=1", "no hardware counters", "merged")
    rows = [line.split() for line in result.stdout.splitlines() if line.startswith(("flux ", "copy "))]
    # 79.2 MB in 6.1 ms, against two floors of 20 GB/s.
    assert " ".join(rows[0][:9]) == "flux 3 6.10 ms 91% 2.03 ms 13.0 32%"
    report(SAMPLE, "--top", 1).expect("and 1 quicker one")
    report(SAMPLE, write_awkward()).expect("<b>.json run 2.00", "task-clock is </script>")


def test_spreadsheet():
    result = report(SAMPLE, write_awkward(), "--format", "csv").expect()
    rows = list(csv.DictReader(io.StringIO(result.stdout), strict=True))
    figures = [rows[0][column] for column in ("name", "rank", "calls", "bytes", "task-clock")]
    assert figures == ["flux", "0", "3", "36000000", "12100000"]
    assert {MARKUP, "'" + FORMULA} <= {row["name"] for row in rows}
    assert not any(cell.startswith("=") for row in rows for cell in row.values())


def test_trace():
    report(SAMPLE, write_awkward(), "-o", "trace.json").expect()
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    slices = sorted((it["tid"], it["ts"], it["ts"] + it["dur"], it["name"]) for it in events if it["ph"] == "X")
    assert len(slices) == 10 + 14
    assert slices[0][1:] == (50_000, 150_000, "partition PARMETIS KWAY")
    assert sum(it["name"] == "process_name" for it in events) == 4, "expected a process for each rank of each run"
    for _, group in groupby(slices, lambda it: it[0]):
        track = list(group)
        assert all(a[2] <= b[1] for a, b in zip(track, track[1:])), "Perfetto drops slices that overlap"


def test_refusals():
    text = SAMPLE.read_text()
    page = Path("page.html")
    page.write_text("an earlier report")
    for name, contents, problem in [
        ("cut.json", text[:1500], "is cut short: it ends at line"),
        ("foreign.json", '{"traceEvents":[]}', "is not a lop2 profile"),
        ("newer.json", text.replace('"version":1', '"version":2'), "use a newer lop2"),
    ]:
        Path(name).write_text(contents)
        report(SAMPLE, name, "-o", page).expect_error(name, problem)
    assert page.read_text() == "an earlier report"
    report("absent.json").expect_error("absent.json", "No such file")
    report(SAMPLE, "-o", "page.pdf").expect_error("page.pdf", "--format")
    report(SAMPLE, "-o", "absent/page.html").expect_error("absent/page.html", "folder does not exist")
    report(SAMPLE, "-o", "newer.json").expect_error("newer.json", "would overwrite a profile")


@pytest.fixture(scope="module")
def browser():
    chromium = import_module("harness.browser").Browser()
    yield chromium
    chromium.driver.quit()


@pytest.mark.xdist_group("browser")
class TestPage:
    @pytest.fixture
    def page(self, browser, tmp_path):
        report(SAMPLE, write_awkward(), "-o", "page.html").expect()
        browser.open(tmp_path / "page.html")
        yield browser
        assert not browser.errors()

    def test_text_stays_text(self, page):
        assert {MARKUP, FORMULA} <= set(page.texts("tbody th"))
        assert page.texts("h1")[-1].endswith("<b>.json")
        assert len(page.texts("script")) == 2
        page.point_at("#run-1 canvas", 0.87).perform()
        assert MARKUP in page.texts("#run-1 .tip")[0]
        assert not page.texts("img, b")

    def test_figures(self, page):
        headings = {
            "Time by loop",
            "Bandwidth against the floor",
            "Imbalance between ranks",
            "Timeline",
            "Loop by loop",
        }
        assert headings <= set(page.texts("h2"))
        assert "LOP2_RENUMBER=1" in page.texts("#run-0 .advice code")
        assert page.texts("#side-by-side td")[1:3] == ["2.03 ms", "1.02 ms"]
        flux, copy, *_ = page.each("#run-0 td .bar span", "it.getBoundingClientRect().width")
        assert copy / flux == pytest.approx(0.6 / 6.1, abs=0.001)
        for order in (["copy", "flux"], ["flux", "copy"]):
            page.click("#run-0 th button")
            assert page.texts("#run-0 tbody th")[:2] == order

    def test_timeline(self, page):
        canvas = "#run-0 canvas"

        def painted():
            """How much of the first lane's bottom row has the first hue, that of flux."""
            [pixels] = page.each(canvas, "[...it.getContext('2d').getImageData(0, 90, 2e3, 1).data]")
            return sum(pixels[at : at + 3] == [0x35, 0x72, 0xC6] for at in range(0, len(pixels), 4))

        whole = painted()
        page.point_at(canvas, 0.4).perform()
        assert "partition PARMETIS KWAY: 100 ms" in page.texts("#run-0 .tip")[0]
        page.point_at(canvas, 0.75).click_and_hold().perform()
        page.point_at(canvas, 0.9).release().perform()
        assert 0 < 5 * whole < painted()
        page.click("#run-0 [data-zoom=Infinity]")
        assert painted() == whole

    def test_stands_alone_and_fits_a_phone(self, page, tmp_path):
        page.requests()
        page.open(tmp_path / "page.html", width=360)
        assert page.each("html", "it.scrollWidth")[0] <= 360
        assert page.requests() - {"data:,"} == {(tmp_path / "page.html").as_uri()}
