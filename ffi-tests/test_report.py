"""`lop2 report` shows a profile's figures in each format, keeps names as text, and refuses what it cannot read."""

import csv
import io
import json
from itertools import groupby

from harness import ROOT, Case, require
from harness.browser import find_chromium, new_tab

SAMPLE = ROOT / "tests/formats/profile-1.json"
MARKUP = "</script><script>alert(1)</script><img src=x onerror=alert(2)>\"'&amp;"
FORMULA = "=1+1"


def report(context, *arguments):
    return context.run(context.build.folder / "bin/lop2", "report", *arguments)


def write_awkward(context):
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
    path = context.folder / "<b>.json"
    path.write_text(json.dumps(profile))
    return path


def table(context):
    result = report(context, SAMPLE).expect("LOP2_RENUMBER=1", "no hardware counters", "merged")
    rows = [line.split() for line in result.stdout.splitlines() if line.startswith(("flux ", "copy "))]
    # 79.2 MB in 6.1 ms, against two floors of 20 GB/s.
    result.require(" ".join(rows[0][:9]) == "flux 3 6.10 ms 91% 2.03 ms 13.0 32%", "expected flux's figures first")
    report(context, SAMPLE, "--top", 1).expect("and 1 quicker one")
    report(context, SAMPLE, write_awkward(context)).expect("<b>.json run 2.00", "task-clock is </script>")


def spreadsheet(context):
    result = report(context, SAMPLE, write_awkward(context), "--format", "csv").expect()
    rows = list(csv.DictReader(io.StringIO(result.stdout), strict=True))
    figures = [rows[0][column] for column in ("name", "rank", "calls", "bytes", "task-clock")]
    result.require(figures == ["flux", "0", "3", "36000000", "12100000"], "expected the sums of flux on rank 0")
    result.require({MARKUP, "'" + FORMULA} <= {row["name"] for row in rows}, "expected the names as text")
    result.require(not any(cell.startswith("=") for row in rows for cell in row.values()), "expected no formula")


def trace(context):
    report(context, SAMPLE, write_awkward(context), "-o", "trace.json").expect()
    events = json.loads((context.folder / "trace.json").read_text())["traceEvents"]
    slices = sorted((it["tid"], it["ts"], it["ts"] + it["dur"], it["name"]) for it in events if it["ph"] == "X")
    require(len(slices) == 10 + 14 and slices[0][1:] == (50_000, 150_000, "partition PARMETIS KWAY"), f"{slices}")
    require(sum(it["name"] == "process_name" for it in events) == 4, "expected a process for each rank of each run")
    for _, group in groupby(slices, lambda it: it[0]):
        track = list(group)
        require(all(a[2] <= b[1] for a, b in zip(track, track[1:])), f"Perfetto drops slices that overlap: {track}")


def refusals(context):
    text, page = SAMPLE.read_text(), context.folder / "page.html"
    page.write_text("an earlier report")
    for name, contents, problem in [
        ("cut.json", text[:1500], "is cut short: it ends at line"),
        ("foreign.json", '{"traceEvents":[]}', "is not a lop2 profile"),
        ("newer.json", text.replace('"version":1', '"version":2'), "use a newer lop2"),
    ]:
        (context.folder / name).write_text(contents)
        report(context, SAMPLE, name, "-o", page).expect_error(name, problem)
    require(page.read_text() == "an earlier report", "expected the earlier output whole")
    report(context, "absent.json").expect_error("absent.json", "No such file")
    report(context, SAMPLE, "-o", "page.pdf").expect_error("page.pdf", "--format")
    report(context, SAMPLE, "-o", "absent/page.html").expect_error("absent/page.html", "folder does not exist")
    report(context, SAMPLE, "-o", "newer.json").expect_error("newer.json", "would overwrite a profile")


def check_text_stays_text(tab):
    require({MARKUP, FORMULA} <= set(tab.texts("tbody th")), "expected the loops' names as they are")
    require(tab.texts("h1")[-1].endswith("<b>.json"), "expected the file's name as it is")
    require(len(tab.texts("script")) == 2 and not tab.texts("img, b"), "a name became an element")
    tab.mouse("#run-1 canvas", ("Moved", 0.87))
    require(MARKUP in tab.texts("#run-1 .tip")[0] and not tab.texts("img"), "expected the name in the timeline's tip")


def check_figures(tab):
    headings = {"Time by loop", "Bandwidth against the floor", "Imbalance between ranks", "Timeline", "Loop by loop"}
    require(headings <= set(tab.texts("h2")), f"sections are missing from {tab.texts('h2')}")
    require("LOP2_RENUMBER=1" in tab.texts("#run-0 .advice code"), "expected advice on the poor map")
    require(tab.texts("#side-by-side td")[1:3] == ["2.03 ms", "1.02 ms"], "expected flux in both runs")
    bars = "[...document.querySelectorAll('#run-0 td .bar span')].map(it => it.getBoundingClientRect().width)"
    flux, copy, *_ = tab.evaluate(bars)
    require(abs(copy / flux - 0.6 / 6.1) < 0.001, f"bars of {flux} and {copy} pixels are not to scale")
    for order in (["copy", "flux"], ["flux", "copy"]):
        tab.click("#run-0 th button")
        require(tab.texts("#run-0 tbody th")[:2] == order, f"expected the order {order}")


def check_timeline(tab):
    canvas = "#run-0 canvas"

    def painted():
        """How much of the first lane's bottom row has the first hue, that of flux."""
        pixels = tab.evaluate(
            f"[...document.querySelector('{canvas}').getContext('2d').getImageData(0, 90, 2e3, 1).data]"
        )
        return sum(pixels[at : at + 3] == [0x35, 0x72, 0xC6] for at in range(0, len(pixels), 4))

    whole = painted()
    tab.mouse(canvas, ("Moved", 0.4))
    require("partition PARMETIS KWAY: 100 ms" in tab.texts("#run-0 .tip")[0], f"{tab.texts('.tip')}")
    tab.mouse(canvas, ("Pressed", 0.75), ("Moved", 0.9), ("Released", 0.9))
    require(0 < 5 * whole < painted(), f"zooming took flux from {whole} to {painted()} pixels")
    tab.click("#run-0 [data-zoom=Infinity]")
    require(painted() == whole, "expected the whole run again")


def browser(context):
    page = context.folder / "page.html"
    report(context, SAMPLE, write_awkward(context), "-o", page).expect()
    with new_tab(find_chromium(), context.folder) as tab:
        tab.open(page)
        check_text_stays_text(tab)
        check_figures(tab)
        check_timeline(tab)
        tab.open(page, width=360)
        require(tab.evaluate("document.documentElement.scrollWidth") <= 360, "the page is too wide for a phone")
        require(set(tab.requests) <= {page.as_uri(), "data:,"}, f"the page asked for {tab.requests}")


def cases(_):
    for body in (table, spreadsheet, trace, refusals):
        yield Case(f"report/{body.__name__}", body)
    yield Case("report/browser", browser, skip=None if find_chromium() else "no Chromium on PATH or in $CHROMIUM")
