"""gbrun history: what it finds, in which order, and what it does with odd files."""

import json
import os
import random
import re
import shutil
import subprocess

import pytest
from test_reports import NASTY, SAMPLE, value_in_page

import histories as h

SLOWED = [1e-5] * 5 + [1.1e-5] * 3


def history(gbrun, *args, folder="runs", code=None):
    done = gbrun("history", folder, *args, "--json", "-", code=code)
    data = json.loads(done.out)
    assert done.returncode == (1 if data["standing"] else 0)
    return data


def read(gbrun, series, *args, code=None):
    h.write(gbrun.folder / "runs", series)
    return {s["id"]: s for s in history(gbrun, *args, code=code)["series"]}


def changes(series):
    return [(c["kind"], c["after"]["index"], c["state"]) for c in series["changes"]]


def save(gbrun, name, *args, **header):
    gbrun.write(name, json.dumps(h.results(*args, **header)))


@pytest.mark.parametrize(
    "kind, least",
    [(h.flat, 0.991), (h.step, 0.95), (h.drift, 0.99), (h.two_steps, 0.9), (h.undone, 0.95)],
)
def test_rates_in_a_simulation(plain, kind, least):
    rate = h.success_rate(lambda f: history(plain, folder=f), plain.folder / "runs", kind, 1000, 7)
    assert rate >= least


def test_a_step_has_its_size_and_its_commits(gbrun):
    [change] = read(gbrun, {"a": SLOWED}, code=1)["a"]["changes"]
    assert change["change"] == pytest.approx(0.1)
    assert [change[end]["commit"] for end in ("before", "after")] == [
        h.commit_of(4),
        h.commit_of(5),
    ]
    out = gbrun("history", "runs", code=1).out
    assert re.search(rf"step +\+10.00 % .* {h.commit_of(4)[:12]} and {h.commit_of(5)[:12]} ", out)
    assert "+10.00 %" in gbrun("history", "runs", "-q", code=1).out
    assert gbrun("history", "runs", "-q", "--tolerance", "11").text == ""


def test_which_slowdowns_stand(gbrun):
    shapes = {
        "recent": h.stepped(60, (40, 1.05)),
        "larger": h.stepped(60, (58, 1.5)),
        "partly undone": h.stepped(60, (45, 1.1), (50, 0.95)),
        "old": h.stepped(60, (39, 1.05)),
        "gone": h.stepped(55, (45, 1.05)),
        "undone": h.stepped(60, (45, 1.1), (50, 1 / 1.1)),
        "just undone": h.stepped(60, (45, 1.05), (59, 1 / 1.05)),
        "faster": h.stepped(60, (50, 0.9)),
        "last only": h.stepped(60, (59, 1.2)),
        "small": h.stepped(60, (50, 1.01)),
        "spike": h.stepped(60, (50, 2), (51, 0.5)),
    }
    found = read(gbrun, shapes, code=1)
    assert list(found) == ["larger", "partly undone", "recent", *list(shapes)[3:]]
    states = ["stands"] * 3 + ["old", "gone", "undone", "undone", "faster"] + ["steady"] * 3
    assert [s["state"] for s in found.values()] == states
    assert found["last only"]["unconfirmed"] == pytest.approx(0.2)
    assert history(gbrun, "--recent", "21")["standing"] == 4
    assert history(gbrun, "--recent", "1", code=0)["standing"] == 0


def test_drifts_and_staircases(gbrun):
    shapes = {
        "drift": [1.001**run for run in range(80)],
        "stairs": h.stepped(80, *[(at, 1.015) for at in (20, 45, 70)]),
        "both": [1.001**run * (1.1 if run >= 30 else 1) for run in range(80)],
        "steep": [None] * 75 + [1.01**run for run in range(5)],
        "up and down": [1.002 ** min(run, 80 - run) for run in range(80)],
    }
    found = read(gbrun, shapes, code=1)
    assert changes(found["drift"]) == [("drift", 79, "stands")]
    assert found["drift"]["changes"][0]["change"] == pytest.approx(1.001**79 - 1)
    assert changes(found["steep"]) == [("drift", 4, "stands")]
    assert changes(found["stairs"]) == [("drift", 70, "stands")]
    assert changes(found["both"]) == [("step", 30, "old"), ("drift", 79, "stands")]
    assert [state for *_, state in changes(found["up and down"])] == ["undone", "faster"]


def test_short_histories(gbrun):
    rng = random.Random(1)
    shapes = {
        (runs, at): h.stepped(runs, (at, 1.03))
        for runs in range(5, 11)
        for at in range(2, runs - 1)
    }
    series = {
        str(key): h.noisy(rng, levels, noise=0.001, outliers=0) for key, levels in shapes.items()
    }
    found = read(gbrun, {**series, "one": [1], "two": [1, 2], "three": [1, 5, 1]})
    for runs, at in shapes:
        assert [c[:2] for c in changes(found[str((runs, at))])] == [("step", at)]
    assert [found[id]["changes"] for id in ("one", "two", "three")] == [[]] * 3


def test_a_slightly_slow_run_does_not_hide_the_slower_ones_after_it(gbrun):
    rng = random.Random(1)
    tails = {"climb": [1.015, 1.5, 2, 2.5, 3], "last": [1.015, 3]}
    steady = h.noisy(rng, [1] * 55, noise=0.002, outliers=0)
    found = read(
        gbrun,
        {id: steady[len(t) :] + [steady[0] * v for v in t] for id, t in tails.items()},
        code=1,
    )
    assert found["climb"]["state"] == "stands" and found["last"]["unconfirmed"] > 1.9


def test_wild_values_give_finite_answers(gbrun):
    rng = random.Random(1)
    levels = [1, 1, 1, 1.03, 2, 1e-300, 1e300]
    series = {
        f"c{i}": [
            v for _ in range(rng.randint(1, 20)) for v in [rng.choice(levels)] * rng.randint(1, 4)
        ]
        for i in range(300)
    }
    for found in read(gbrun, series, "--tolerance", "0").values():
        covered = [i for line in found["trend"] for i in range(line["first"], line["last"] + 1)]
        assert covered == list(range(len(series[found["id"]]))) and found["noise"] > 0


def test_cases_that_come_and_go(gbrun):
    weekly = [level if run % 7 == 0 else None for run, level in enumerate(h.stepped(75, (60, 1.1)))]
    found = read(gbrun, {"always": [1] * 75, "weekly": weekly, "new": [None] * 70 + [3] * 5})
    assert changes(found["weekly"]) == [("step", 9, "stands")]
    assert found["weekly"]["changes"][0]["before"]["commit"] == h.commit_of(56)
    assert found["new"]["changes"] == [] and found["new"]["files"] == list(range(70, 75))


def test_what_is_kept_apart_and_left_out(gbrun):
    for run in range(8):
        cases = [h.case("a", 1), h.case("a", 2, mode="warm"), h.case("a", 3, timer="events")]
        cases += [h.case("b", 1, "error"), h.case("c", 1, stop="profile"), h.case("d", 1, "miss")]
        devices = [{"name": "H100" if run < 4 else "H200"}] * 2
        twins = [h.case("twins", run // 4 + 1), h.case("twins", run // 4 + 3, device=1)]
        save(gbrun, f"runs/{run}.json", run, cases + twins, devices=devices)
    series = history(gbrun, code=0)["series"]
    assert [(s["id"], s["medians"]) for s in series if s["device"] == "H200"] == [
        (id, [median] * 4) for id, median in [("a", 1), ("a", 3), ("a", 2), ("d", 1), ("twins", 3)]
    ]
    assert len(series) == 10 and not any(s["changes"] for s in series)


def test_shards_count_as_one_run_and_copies_as_none(gbrun):
    for run, median in enumerate(SLOWED):
        cases = [h.case(f"c{i}", median) for i in range(3)]
        save(gbrun, f"runs/{run}/all.json", run, cases)
        for i, case in enumerate(cases):
            header = {
                "started": h.results(run, [])["started"].replace("0Z", f"{i}Z"),
                "shard": {"index": i},
            }
            save(gbrun, f"runs/{run}/{i}.json", run, [case], **header)
    shutil.copy(gbrun.folder / "runs/7/all.json", gbrun.folder / "runs/latest.json")
    assert [s["medians"] for s in history(gbrun, "--recent", "3", code=1)["series"]] == [SLOWED] * 3
    history(gbrun, "--recent", "2", code=0)


def test_a_step_between_repeats_of_one_commit_names_the_files(gbrun):
    h.write(gbrun.folder / "runs", {"a": SLOWED}, commit="abcdef012345")
    assert "(runs/4.json) and abcdef012345 (runs/5.json)" in gbrun("history", "runs", code=1).out


@pytest.mark.parametrize("repository", [".", "runs"])
def test_git_orders_the_commits_that_it_knows(gbrun, repository):
    def git(*args):
        command = [
            "git",
            "-C",
            gbrun.folder / repository,
            "-c",
            "user.name=a",
            "-c",
            "user.email=a@b",
        ]
        return subprocess.run(
            [*command, *args], check=True, capture_output=True, text=True
        ).stdout.strip()

    (gbrun.folder / "runs").mkdir()
    git("init")
    commits = []
    for run, median in enumerate(SLOWED):
        git("commit", "--allow-empty", "-m", str(run))
        commits.append(git("rev-parse", "HEAD")[: 40 if run % 2 else 9])
        save(gbrun, f"runs/{9 - run}.json", 20 - run, [h.case("a", median)], commit=commits[-1])
    save(gbrun, "runs/first.json", 0, [h.case("a", SLOWED[0])], commit="--all")
    save(gbrun, "runs/last.json", 30, [h.case("a", SLOWED[-1])])
    data = history(gbrun, code=1)
    assert [f["commit"] for f in data["files"]] == ["--all", *commits, h.commit_of(30)]
    assert [f["in_git"] for f in data["files"]] == [False, *[True] * 8, False]


def test_without_git_the_order_is_by_time(gbrun):
    times = ["2025-01-01T12:00:00+02:00", "2025-01-01T11:00:00Z", "2025-01-01T11:00:00.5Z", None]
    for name, started in zip("dcba", times):
        save(gbrun, f"runs/{name}.json", 0, [h.case("a", 1)], started=started, commit=None)
    os.utime(gbrun.folder / "runs/a.json", (2e9, 2e9))
    data = json.loads(gbrun("history", "runs", "--json", "-", env={"PATH": "/nowhere"}).out)
    assert [f["path"] for f in data["files"]] == [f"runs/{name}.json" for name in "dcba"]


def test_any_layout_of_a_real_file(gbrun):
    sample = json.loads(SAMPLE.read_text())
    sample["cases"][0]["id"] = 'é "[{\\ \U0001f600' * 9000
    sample["cases"][0]["message"] = '\\"]}' * 40000
    layouts = [
        json.dumps(sample, ensure_ascii=False, separators=",:"),
        "\ufeff" + json.dumps(sample, indent="\t", sort_keys=True).replace("\n", "\r\n"),
    ]
    wanted = {
        (c["id"], m["name"], m["mode"], m["median"])
        for c in sample["cases"]
        for m in c["measurements"]
    }
    for layout in layouts:
        gbrun.write("mes résultats/a b.json", layout)
        series = history(gbrun, folder="mes résultats")["series"]
        assert {(s["id"], s["name"], s["mode"], *s["medians"]) for s in series} == wanted


def test_it_reads_what_gbrun_writes(gbrun):
    script = gbrun.script(
        'gb.bench { name = "b", run = function() gb.measure(function() end) end }'
    )
    gbrun(script, "--timeout", "0.01", "--json", "runs/1.json")
    [measurement] = gbrun.load("runs/1.json")["cases"][0]["measurements"]
    assert history(gbrun, code=0)["series"][0]["medians"] == [measurement["median"]]


def test_bad_files_are_named_and_passed_over(gbrun):
    h.write(gbrun.folder / "runs", {"a": SLOWED})
    good = json.dumps(h.results(9, [h.case("a", 1, times=[1, 2])]))
    bad = {f"cut{n}": good[:n] for n in range(len(good))}
    bad.update(
        later=good.replace('"format": 1', '"format": 2'),
        device=good.replace('"device": 0', '"device": 1'),
        median=good.replace('"median": 1', '"median": null'),
        status=good.replace("pass", "fine"),
        brackets=good.replace("[1, 2]", "[1, 2}"),
        deep=good.replace("[1, 2]", "[" * 9999 + "]" * 9999),
        zeros=good.replace("[1, 2]", "[1,\0 2]"),
        twice=good + good,
        other='{"benchmarks": []}',
        array="[]",
    )
    for name, text in bad.items():
        gbrun.write(f"runs/{name}.json", text)
    os.mkfifo(gbrun.folder / "runs/pipe.json")
    os.symlink("nothing", gbrun.folder / "runs/link.json")
    os.symlink(".", gbrun.folder / "runs/loop")
    for ignored in ["0.json.journal", "notes.txt", ".git/x.json"]:
        gbrun.write(f"runs/{ignored}", "?")
    done = gbrun("history", "runs", "--json", "-", code=1)
    data, named = json.loads(done.out), {f"runs/{name}.json" for name in [*bad, "pipe", "link"]}
    assert set(re.findall(r"passed over (\S+): ", done.err)) == named
    assert {f["path"] for f in data["passed_over"]} == named
    assert [s["medians"] for s in data["series"]] == [SLOWED]


def test_nothing_to_read(gbrun):
    assert "cannot read the folder runs" in gbrun("history", "runs", code=2).err
    (gbrun.folder / "runs").mkdir()
    assert "no results files in runs" in gbrun("history", "runs", code=2).err
    save(gbrun, "runs/1.json", 0, [])
    assert "no measurements in runs" in gbrun("history", "runs", code=2).err


def test_outputs_never_replace_results(gbrun):
    h.write(gbrun.folder / "runs", {"a": SLOWED})
    before = gbrun.read("runs/3.json")
    os.symlink("runs/3.json", gbrun.folder / "soft.html")
    os.link(gbrun.folder / "runs/3.json", gbrun.folder / "hard.html")
    for path in ["runs/3.json", "new/../runs//3.json", "soft.html", "hard.html"]:
        for option in ["--json", "--html"]:
            assert "would overwrite" in gbrun("history", "runs", option, path, code=2).err
    assert gbrun.read("runs/3.json") == before
    for _ in range(2):
        assert gbrun("history", "runs", "--json", "runs/history.json", code=1).err == ""
    assert len(gbrun.load("runs/history.json")["files"]) == 8


def write_nasty(gbrun):
    for run, median in enumerate(SLOWED):
        cases = [h.case(NASTY, median, name=NASTY + "\x9b")]
        save(gbrun, f"runs/{run}.json", run, cases, device=NASTY, commit=f"<img>\x1b{run}")
    gbrun.write("runs/<img src=x>\x1b[2J.json", "?")


def test_names_stay_text_in_the_terminal(gbrun):
    write_nasty(gbrun)
    text = gbrun("history", "runs", code=1).text
    assert "</script>" in text and not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", text)


def test_names_stay_text_in_the_page(plain):
    write_nasty(plain)
    page = plain("history", "runs", "--html", "-", code=1).out
    images, titles, cells = value_in_page(
        plain, page, '[all("img").length, texts("h3"), texts("td")]'
    )
    assert images == 0 and titles == [f"s.lua › {NASTY}"] and NASTY in cells


def test_the_page_draws_every_series_worst_first(plain):
    shapes = {f"flat{i}": [1] * 40 for i in range(70)}
    shapes.update(one=[1], step=h.stepped(40, (30, 1.05)), drift=[1.003**run for run in range(40)])
    h.write(plain.folder / "runs", shapes)
    verdict, titles, marks, count, broken, pointed, filtered = value_in_page(
        plain,
        plain("history", "runs", "--html", "-", code=1).out,
        """[texts("h1")[0], texts("h3").slice(0, 3), all("rect").map((e) => e.classList[0]),
        (all("#series button")[0].click(), all("figure").length),
        all("svg").some((svg) => svg.outerHTML.includes("NaN")),
        (all("svg")[0].dispatchEvent(new PointerEvent("pointermove")), texts("svg > text:last-child")[0]),
        all("#series input").map((e) => (e.value = "flat69", e.dispatchEvent(new Event("input")), texts("h3")))]""",
    )
    assert verdict == "A recent slowdown still stands in 2 series"
    assert titles == ["s.lua › drift", "s.lua › step", "s.lua › flat0"] and marks == [
        "drift",
        "step",
    ]
    assert pointed == f"{h.commit_of(0)[:12]}: 1 s"
    assert count == 73 and not broken and filtered == [["s.lua › flat69"]]


QUICK_RUNS = {
    "other benchmarks": {"selected": "benchmarks", "options": "-b quick"},
    "another folder": {"folders": ["quick"], "scripts": ["quick.lua"]},
    "another -D": {"defines": {"size": "small"}},
    "a shard": {"shard": {"index": 0, "count": 2}},
}


@pytest.mark.parametrize("request_", QUICK_RUNS.values(), ids=QUICK_RUNS)
def test_runs_that_did_not_ask_for_a_case_clear_nothing(gbrun, request_):
    whole, runs = {"folders": ["all"], "scripts": ["s.lua"]}, iter(range(1000))

    def add(cases, **header):
        run = next(runs)
        save(gbrun, f"runs/{run}.json", run, [h.case("quick", 1), *cases], **{**whole, **header})

    for median in SLOWED:
        add([h.case("nightly", median)])
    for _ in range(25):
        add([], **request_)
    assert history(gbrun, code=1)["series"][0]["state"] == "stands"
    for _ in range(3):
        add([], scripts=["renamed.lua"])
    assert history(gbrun, code=0)["series"][0]["state"] == "gone"


def test_a_nightly_case_has_its_own_recent_runs(gbrun):
    nights = [level for level in [1] * 8 + [2] * 2 for level in [level] + [None] * 25]
    found = read(gbrun, {"quick": [1] * (len(nights) + 10), "nightly": nights}, code=1)
    assert changes(found["nightly"]) == [("step", 8, "stands")]
