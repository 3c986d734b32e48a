"""`gbrun capture --into`, and the folders that it saves. The kernels are those of cases/captured,
which the stand-in driver runs on the host."""

import functools
import json
import os
import re
import shutil
import signal
import stat

import pytest

from harness import BUILD, ROOT, Gbrun, run

SOURCES = ROOT / "tests/cases/captured"


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    @functools.cache
    def build(arch):
        folder = tmp_path_factory.mktemp("captured")
        kernels = SOURCES / "kernels.cu"
        run("nvcc", "-cubin", f"-arch={arch}", kernels, "-o", "k.cubin", cwd=folder)
        run("c++", "-std=c++17", "-xc++", "-shared", "-fPIC", kernels, "-o", "k.so", cwd=folder)
        flags = ["-cudart=none", "-Xcompiler=-fPIE,-pie", "-ldl"]
        run("nvcc", SOURCES / "program.c", "-o", "program", *flags, cwd=folder)
        return folder

    return build


class Capturing(Gbrun):
    def command(self, *scenes, seed=1):
        return [self.built / "program", self.built / "k.cubin", seed, *scenes]

    def capture(self, *scenes, options=(), into="saved", seed=1, **more):
        """The rows of the launches."""
        command = self.command(*scenes, seed=seed)
        self("capture", "--into", into, "--json", "k.json", *options, "--", *command, **more)
        return self.load("k.json")["launches"]

    def tensors(self, folder="saved"):
        """What the script's comments say of each."""
        return set(re.findall(r"(?m)^--   (.*)", self.read(f"{folder}/replay.lua")))

    def files(self):
        return sorted((self.folder / "saved/data").iterdir())


def on_the_standin(program, tmp_path, built):
    if not (BUILD / "standin/libcuda.so.1").exists():
        pytest.skip("the build has no CUDA Toolkit")
    folder = built("sm_90")
    env = {"LD_LIBRARY_PATH": str(BUILD / "standin"), "STANDIN_KERNELS": str(folder / "k.so")}
    gbrun = Capturing(program, tmp_path, **env)
    gbrun.built, gbrun.arch = folder, "sm_90"
    return gbrun


@pytest.fixture
def standin(tmp_path, built):
    return on_the_standin("gbrun_sanitized", tmp_path, built)


@pytest.fixture(params=["standin", pytest.param("gpu", marks=pytest.mark.gpu)])
def either(request, tmp_path, built):
    if request.param == "standin":
        return on_the_standin("gbrun", tmp_path, built)
    gbrun = Capturing("gbrun", tmp_path)
    gbrun.built, gbrun.arch = built("native"), "native"
    return gbrun


def are_proved(cases):
    return cases and all(
        case["status"] == "pass" and all(m["proved"] for m in case["measurements"])
        for case in cases
    )


IN, OUT = "arg1: f32[1000], read", "arg2: f32[1000], written"
KEPT = {
    "scale": {IN, OUT},
    "in_place": {"arg1: f32[1000], updated"},
    "wavering": {IN, OUT},
    "by_initial_values": {IN, OUT},
    "largest": {IN, "arg2: f32[1], written"},
    "interleaved": {"arg1: f32[944], read", "arg3: f32[320], written"},
    "by_range": {IN, "arg3: f32[1000], written"},
    "optional": {IN, "arg3: f32[1000], written"},
    "gather": {IN, "arg2: i32[6], read", "arg3: f32[6], written"},
    "counts": {"arg1: i32[1], read", "total: i32[1], updated"},
    "by_struct": {
        "arg1_8: f32[1000], read",
        "arg1_24: f32[50], read",
        "arg1_32: f32[1000], written",
    },
    "by_constants": {
        IN,
        OUT,
        "weights: f32[4], read",
        "bias: u8[8], read",
        "indirect1: f32[8], read",
    },
    "by_table": {
        "arg1: u8[24], read",
        "indirect1: f32[1000], read",
        "indirect2: f32[1000], read",
        "indirect3: f32[1000], written",
    },
}


@pytest.mark.parametrize("scene", KEPT)
def test_a_launch_keeps_what_it_needs_of_the_pool(either, scene):
    [row] = either.capture(scene, seed=len(scene))
    assert (row["name"], row["saved"], row["count"]) == (scene, True, 1)
    assert either.tensors() == KEPT[scene]
    assert are_proved(either.cases("saved"))


@pytest.mark.parametrize("seed", [2, 3])
def test_kernels_that_share_their_memory_all_replay(standin, seed):
    scenes = [*KEPT, "with_halo"]
    assert [row["saved"] for row in standin.capture(*scenes, seed=seed)] == [True] * len(scenes)
    cases = standin.cases("saved")
    assert are_proved(cases) and sorted(case["bench"] for case in cases) == sorted(scenes)
    standin("check", "saved")


@pytest.mark.parametrize(
    ("scene", "reason"),
    [
        ("from_host", "a pointer to the host's memory"),
        ("hidden_address", "an address that is not a plain pointer"),
        ("of_the_clock", "other results than the program got"),
        ("idle", "it changed nothing"),
        ("graph", "only in CUDA graphs"),
    ],
)
def test_a_launch_that_cannot_be_replayed_is_not_saved(either, scene, reason):
    rows = {row["saved"]: row for row in either.capture(scene, "scale")}
    assert reason in rows[False]["reason"] and rows[True]["name"] == "scale"
    assert [case["bench"] for case in either.cases("saved")] == ["scale"]
    assert len(either.files()) == 3


def test_nothing_is_left_if_nothing_is_saved(standin):
    [row] = standin.capture("idle", code=2)
    assert not row["saved"] and not (standin.folder / "saved").exists()
    command = ["--kernel", "scael", "--into", "saved", "--", *standin.command("scale")]
    said = standin("capture", *command, code=2).err
    assert "no kernel that --kernel matches" in said and re.search(r"\d  scale\n", said)


def test_launches_are_distinct_by_their_work_and_the_costliest_come_first(standin):
    rows = standin.capture("scale", "lasting", options=["--kernel", "last*", "--max-launches", "2"])
    assert [(r["median"], r["count"], r["grid"][0]) for r in rows] == [
        (50e-6, 10, 1),
        (20e-6, 10, 2),
    ]
    assert standin.load("k.json")["left_out"] == 1
    cases = standin.cases("saved")
    assert [case["records"]["in program"] for case in cases] == [50e-6, 20e-6]
    assert [case["measurements"][0]["median"] for case in cases] == pytest.approx([50e-6, 20e-6])


@pytest.mark.parametrize("seed", [1, 2])
def test_memory_that_is_read_is_kept_though_it_changes_nothing(either, seed):
    either.capture("masked", seed=seed)
    [hidden] = re.findall(r"arg2: f32\[(\d+)\]", either.read("saved/replay.lua"))
    assert 1000 <= int(hidden) <= 1064 and are_proved(either.cases("saved"))


def test_a_kernel_comes_from_its_own_module(either):
    flags = ["-cubin", f"-arch={either.arch}", "-lineinfo", "-o", "twin.cubin"]
    run("nvcc", SOURCES / "kernels.cu", *flags, cwd=either.folder)
    either.capture("scale", env={"ALSO_LOAD": "twin.cubin"})
    assert b".debug_line" in (either.folder / "twin.cubin").read_bytes()
    assert b".debug_line" not in first(either.folder / "saved", "*.cubin").read_bytes()


def test_a_launch_stands_only_for_those_that_are_like_it(standin):
    assert sum(row["count"] for row in standin.capture("growing") if row["saved"]) == 200
    for case in standin.cases("saved"):
        alone = case["measurements"][0]["median"]
        assert case["records"]["in program"] == pytest.approx(alone, rel=0.25, abs=3e-6)
    rows = standin.capture("one_unlike", into="other")
    assert [(row["median"], row["saved"]) for row in rows] == [(90e-6, False), (5e-6, True)]


def test_allocations_that_lie_end_to_end_are_read_apart(either):
    either.capture("neighbours")
    assert either.tensors() == {IN, OUT}


def test_an_output_that_was_right_already_is_still_an_output(standin):
    standin.capture("rewrite", options=["--kernel", "scale"])
    assert standin.tensors() == {IN, OUT}


def test_child_processes_are_captured_and_equal_data_is_stored_once(standin):
    both = '"$0" "$1" 1 scale && cd / && "$0" "$1" 1 in_place'
    standin("capture", "--into", "a é/b c", "--", "sh", "-c", both, *standin.command()[:2])
    assert are_proved(standin.cases("a é/b c")) and len(standin.tensors("a é/b c")) == 3
    assert len(list((standin.folder / "a é/b c/data").glob("*.safetensors"))) == 3


def test_only_the_command_is_recorded(standin):
    standin.capture("scale", env={"STANDIN_INJECTED": "names"})
    assert set(standin.read("names").split()) == {"program"}


def test_the_folder_is_private_and_holds_only_what_was_saved(standin):
    standin.capture("scale")
    folder = standin.folder / "saved"
    assert sorted(os.listdir(folder)) == ["capture.json", "data", "replay.lua"]
    assert {stat.S_IMODE(p.stat().st_mode) for p in [folder, *folder.rglob("*")]} == {0o700, 0o600}


@pytest.mark.parametrize("scene", ["large", "huge"])
def test_data_past_the_limit_is_refused(standin, scene):
    """Each tensor of the first would fit by itself."""
    rows = standin.capture(scene, "in_place", options=["--max-mib", "1"])
    assert {row["name"]: row["saved"] for row in rows} == {"in_place": True, "scale": False}
    assert "--max-mib" in rows[1]["reason"] and len(standin.files()) == 3


def test_a_launch_that_hangs_alone_is_not_saved(standin):
    [row] = standin.capture("stalls_alone", code=2)
    assert "faults or hangs" in row["reason"]


def test_an_interrupt_leaves_what_was_saved(standin):
    command = ["capture", "--into", "saved", "--", *standin.command("lasting", "stalls_alone")]
    with standin.start(*command) as process:
        next(line for line in process.stderr if " yes " in line)
        process.send_signal(signal.SIGTERM)
        process.stderr.read()
    assert process.returncode == -signal.SIGTERM
    assert sorted(os.listdir(standin.folder / "saved")) == ["capture.json", "data", "replay.lua"]
    assert are_proved(standin.cases("saved"))


def with_own_kernel(gbrun, name):
    """Does what the marked lines say."""
    script = gbrun.read("saved/replay.lua").replace("  gb.measure(launch.run, options)\n", "")
    start = script.index("\n", script.index("YOUR KERNEL"))
    marked = script[start:].replace("\n  -- ", "\n  ").replace('name = "mine"', f'name = "{name}"')
    gbrun.write("saved/replay.lua", script[:start] + marked)
    shutil.copy(SOURCES / "kernels.cu", gbrun.folder / "saved/mine.cu")
    shutil.copy(SOURCES / "types.h", gbrun.folder / "saved")
    [case] = gbrun.cases("saved", code=None)
    return case


@pytest.mark.parametrize(
    ("scene", "name"), [("scale", "mine"), ("optional", "mine_optional"), ("gather", "mine_gather")]
)
def test_the_marked_lines_contrast_a_kernel_of_your_own(either, scene, name):
    either.capture(scene)
    case = with_own_kernel(either, name)
    assert are_proved([case]) and {m["name"] for m in case["measurements"]} == {"captured", "mine"}


@pytest.mark.parametrize(
    ("name", "status", "message"),
    [
        ("mine_short", "wrong", "1 of 1000"),
        ("mine_in_doubles", "error", 'give gb.captured dtypes = { arg2 = "f64" }'),
        ("in_place", "error", "in_place has 2 parameters, but the captured kernel has 4"),
        ("gather", "error", "parameter 3 of gather has 8 bytes, but the captured one has 4"),
    ],
)
def test_a_kernel_of_your_own_must_fit_and_be_right(standin, name, status, message):
    standin.capture("scale")
    case = with_own_kernel(standin, name)
    assert case["status"] == status and message in case["message"]


def test_a_script_elsewhere_can_read_it_with_other_dtypes(standin):
    standin.capture("scale")
    body = """gb.bench { name = "b", run = function()
      local launch = gb.captured(1, { folder = "saved", dtypes = { %s } })
      local _, _, n, by = launch.arguments()
      print(launch.tensors.arg1.dtype, launch.tensors.arg1.count, n, by, launch.config.grid[1])
    end }"""
    assert "bf16\t2000\t1000\t2.5\t4" in standin(standin.script(body % 'arg1 = "bf16"')).out
    assert "did you mean 'arg1'" in standin(standin.script(body % 'agr1 = "f16"'), code=2).text


def test_an_ordinary_script_is_gated_against_its_baseline(standin):
    standin.capture("in_place")
    standin("saved", "--json", "old.json")
    assert are_proved(standin.cases("saved", "--baseline", "old.json"))


def flip_last_byte(path):
    data = path.read_bytes()
    path.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))


def edit_manifest(folder, old, new):
    path = folder / "capture.json"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def first(folder, pattern):
    return min((folder / "data").glob(pattern))


DAMAGE = {
    "changed data": (lambda f: flip_last_byte(first(f, "*.safetensors")), "safetensors is damaged"),
    "short data": (lambda f: os.truncate(first(f, "*.safetensors"), 500), "cannot load"),
    "missing data": (lambda f: first(f, "*.safetensors").unlink(), "No such file"),
    "changed code": (lambda f: flip_last_byte(first(f, "*.cubin")), "cubin is damaged"),
    "a changed size": (lambda f: edit_manifest(f, "4000", "4004"), "not as it was saved"),
    "a short list": (lambda f: os.truncate(f / "capture.json", 300), "is damaged"),
    "another's list": (lambda f: (f / "capture.json").write_text("[1]"), "not written by gbrun"),
    "no list": (lambda f: (f / "capture.json").unlink(), "capture.json"),
    "a later format": (lambda f: edit_manifest(f, '"format": 1', '"format": 2'), "a later gbrun"),
    "another rank": (lambda f: edit_manifest(f, '"rank": 1', '"rank": 2'), "has no launch 1"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_a_clear_error(standin, damage):
    standin.capture("scale")
    spoil, message = DAMAGE[damage]
    spoil(standin.folder / "saved")
    [case] = standin.cases("saved", code=2)
    assert case["status"] == "error" and message in case["message"]


def test_another_architecture_is_a_clear_error(standin):
    standin.capture("scale")
    [case] = standin.cases("saved", env={"STANDIN_SM": "80"}, code=2)
    assert "captured on Stand-in GPU, and its code for sm_90 cannot run on sm_80" in case["message"]


def test_a_list_that_an_editor_saved_again_still_opens(standin):
    standin.capture("scale")
    text = json.dumps(standin.load("saved/capture.json"), indent=4, sort_keys=True)
    standin.write("saved/capture.json", "\ufeff" + text.replace("\n", "\r\n"))
    assert are_proved(standin.cases("saved"))


def test_the_first_format_still_replays(standin):
    cases = standin.cases(ROOT / "tests/samples/capture-1")
    assert are_proved(cases) and len(cases) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--kernel", "k"], "--kernel needs --into"),
        (["--into", "."], "a new or empty folder"),
        (["--into", "mine.txt"], "a new or empty folder"),
        (["--into", "new", "--max-mib", "0"], "--max-mib"),
    ],
)
def test_bad_options_are_refused_before_the_command_runs(standin, options, message):
    standin.write("mine.txt", "mine")
    assert message in standin("capture", *options, "--", "touch", "ran", code=2).err
    assert os.listdir(standin.folder) == ["mine.txt"]
