import json
import os
import shutil
import socket
import subprocess

import pytest

from harness import statuses, wait_until

THREE_GPUS = {"STANDIN_GPUS": "3"}


def write_suite(gbrun):
    gbrun.script(
        """gb.bench { name = "plain", axes = { gb.axis("i", gb.range(1, 11)) }, run = function(p)
        if io.open("deadly") and p.i == 3 then os.execute "kill -9 $(awk '{print $4}' /proc/$PPID/stat)" end
        io.open("ran", "a"):write(p.i, " "):close()
        gb.record("x", gb.tensor("f32", 1):get(0)); gb.expect("i", p.i, "~=", 7) end }
      gb.bench { name = "whole", axes = { gb.axis("i", gb.range(1, 3)) }, run = function() end,
        after = function(results) gb.expect("count", #results, "==", 3) end }""",
        "d/a.lua",
    )
    gbrun.write("d/b.lua", "syntax error")
    gbrun.script('gb.bench { name = "last", run = function() gb.skip "no" end }', "d/c.lua")


def essence(cases):
    return [(c["script"], c["id"], c["status"], c["records"]) for c in cases]


def run_shards(gbrun, count, *args, **options):
    for shard in range(count):
        gbrun(
            "d", "--shard", f"{shard}/{count}", "--json", f"{shard}.json", *args, code=2, **options
        )
    return [f"{shard}.json" for shard in range(count)]


def test_four_shards_merge_into_the_whole(gbrun):
    write_suite(gbrun)
    parts = run_shards(gbrun, 4)
    merged = gbrun.results("merge", *reversed(parts), code=2)
    assert essence(merged["cases"]) == essence(gbrun.cases("d", code=2)) and "shard" not in merged
    for shard, part in enumerate(parts):
        ids = [case["id"] for case in gbrun.load(part)["cases"] if case["bench"]]
        assert 2 <= len(ids) <= 7 and ids == gbrun.ids("d", "--shard", f"{shard}/4", code=2)


def test_an_empty_shard_passes(gbrun):
    assert gbrun.cases(gbrun.script('gb.bench { name = "b", run = print }'), "--shard", "1/2") == []


def test_merge_refuses_by_name(gbrun):
    write_suite(gbrun)
    run_shards(gbrun, 3)

    def refusal(*parts):
        done = gbrun("merge", *parts, "--json", "all.json", code=2)
        assert not (gbrun.folder / "all.json").exists()
        return done.err

    assert "missing shards: 0/3, 2/3" in refusal("1.json")
    shutil.copy(gbrun.folder / "1.json", gbrun.folder / "copy.json")
    assert "shard 1/3 is repeated: 1.json and copy.json" in refusal(
        "0.json", "1.json", "2.json", "copy.json"
    )
    for args, says in [
        (["--shard", "2/3", "--seed", "1"], "options differ"),
        (["--shard", "2/4"], "of 4"),
        ([], "not a shard"),
    ]:
        gbrun("d", *args, "--json", "odd.json", code=2)
        message = refusal("0.json", "1.json", "odd.json")
        assert says in message and "odd.json" in message
    gbrun.write("d/a.lua", gbrun.read("d/a.lua") + " ")
    gbrun("d", "--shard", "2/3", "--json", "odd.json", code=2)
    assert "d/a.lua differs" in refusal("0.json", "1.json", "odd.json")


def test_every_case_on_each_device(standin):
    write_suite(standin)
    one = essence(standin.cases("d", code=2))
    results = standin.results("d", "-d", "all", env=THREE_GPUS, code=2)
    assert [device["ordinal"] for device in results["devices"]] == [0, 1, 2]
    assert essence(results["cases"]) == [case for case in one for _ in range(3)]
    assert [case["device"] for case in results["cases"]] == [0, 1, 2] * len(one)
    assert "no cuda:5" in standin("d", "-d", "0,5", env=THREE_GPUS, code=2).err


def test_spread_deals_the_cases_out(standin):
    write_suite(standin)
    one = essence(standin.cases("d", code=2))
    standin("d", "-d", "2,0", "--spread", "--json", "r.json", env=THREE_GPUS, code=2)
    cases = standin.load("r.json")["cases"]
    assert essence(cases) == one and [case["device"] for case in cases[:4]] == [0, 1, 0, 1]
    assert not list(standin.folder.glob("*journal*"))
    parts = run_shards(standin, 2, "-d", "all", "--spread", env=THREE_GPUS)
    assert essence(standin.cases("merge", *parts, code=2)) == one


def test_spread_needs_the_same_cases_on_each_device(standin):
    script = standin.script("""assert(os.execute "mkdir first 2>/dev/null")
      gb.bench { name = "b", axes = { gb.axis("i", gb.range(1, 4)) }, run = function() end }""")
    results = standin.results(script, "-d", "0,1", "--spread", env=THREE_GPUS, code=2)
    assert sorted(statuses(results["cases"])) == ["error", "pass", "pass"]
    assert "other cases on device 1" in results["problems"][0]


def test_scripts_of_one_name_in_two_folders_are_not_mixed(gbrun):
    for folder in ["old", "new"]:
        gbrun.script(
            """gb.bench { name = "b", axes = { gb.axis("i", {1, 2}) }, run = function(p)
          if p.i == 2 and os.remove "deadly" then os.execute "kill -9 $(awk '{print $4}' /proc/$PPID/stat)" end
        end } -- """
            + folder,
            f"{folder}/s.lua",
        )
    gbrun("old", "--shard", "0/2", "--json", "0.json")
    gbrun("new", "--shard", "1/2", "--json", "1.json")
    assert "new/s.lua differs" in gbrun("merge", "0.json", "1.json", code=2).err
    gbrun.write("deadly", "")
    gbrun("old", "--json", "r.json", code=-9)
    assert "did not run new/s.lua" in gbrun("new", "--json", "r.json", "--resume", code=2).err
    assert len(gbrun("old", "--json", "r.json", "--resume").err) == 0


def test_several_devices_resume(standin):
    write_suite(standin)
    standin.write("deadly", "")
    args = ["d/a.lua", "-d", "all", "--spread", "--json", "r.json"]
    standin(*args, env=THREE_GPUS, code=4)
    os.remove(standin.folder / "deadly")
    standin(*args, "--resume", env=THREE_GPUS, code=1)
    assert [case["id"] for case in standin.load("r.json")["cases"]] == standin.ids("d/a.lua")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    """One node on loopback, with its own munge. Returns the environment that finds it."""
    path = os.environ["PATH"] + ":/usr/sbin"
    if not all(shutil.which(name, path=path) for name in ["slurmctld", "slurmd", "munged"]):
        pytest.skip("Slurm is not installed")
    home, user = tmp_path_factory.mktemp("slurm"), subprocess.getoutput("id -un")
    (home / "key").write_bytes(os.urandom(128))
    (home / "slurm.conf").write_text(f"""ClusterName=test
SlurmctldHost={socket.gethostname().split(".")[0]}(127.0.0.1)
SlurmctldPort={free_port()}
SlurmdPort={free_port()}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={home}/munge
StateSaveLocation={home}
SlurmdSpoolDir={home}
SlurmctldPidFile={home}/controller.pid
SlurmdPidFile={home}/node.pid
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=node NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=4
PartitionName=main Nodes=node Default=YES State=UP
""")
    env = {**os.environ, "PATH": path, "SLURM_CONF": str(home / "slurm.conf")}
    daemons = []

    def start(*command):
        daemons.append(subprocess.Popen(command, env=env, stdout=log, stderr=log))

    with open(home / "log", "w") as log:
        try:
            start(
                "munged",
                "-F",
                "--force",
                f"--socket={home}/munge",
                f"--key-file={home}/key",
                f"--pid-file={home}/munge.pid",
                f"--seed-file={home}/seed",
            )
            wait_until((home / "munge").exists)
            start("slurmctld", "-D")
            start("slurmd", "-D", "-N", "node")
            wait_until(
                lambda: (
                    "idle"
                    in subprocess.run(["sinfo"], env=env, capture_output=True, text=True).stdout
                )
            )
            yield {"SLURM_CONF": env["SLURM_CONF"]}
        finally:
            for daemon in reversed(daemons):
                daemon.terminate()
                daemon.wait()


def test_submit_equals_a_local_run(gbrun, slurm):
    write_suite(gbrun)
    done = gbrun(
        "submit",
        "--shards",
        4,
        "--partition",
        "main",
        "d",
        "--json",
        "100% 'it'/r.json",
        "--csv",
        "r.csv",
        env=slurm,
        code=2,
    )
    assert "4 of 4 shards ended" in done.out and os.listdir(gbrun.folder / "100% 'it'") == [
        "r.json"
    ]
    assert essence(gbrun.load("100% 'it'/r.json")["cases"]) == essence(gbrun.cases("d", code=2))
    assert "plain/i=11" in gbrun.read("r.csv")
    assert (
        "invalid partition"
        in gbrun("submit", "--shards", 1, "--partition", "no", "d", env=slurm, code=2).err
    )


def test_a_failed_task_is_named_and_resumed(plain, slurm):
    write_suite(plain)
    plain.write("deadly", "")
    args = ["submit", "--shards", 4, "d/a.lua", "--json", "r.json"]
    assert "_[2] failed" in plain(*args, env=slurm, code=4).err
    assert "options" in plain(*args, "--resume", "--seed", 1, env=slurm, code=2).err
    os.remove(plain.folder / "deadly")
    plain.write("ran", "")
    plain(*args, "--resume", env=slurm, code=1)
    assert plain.read("ran").split() == ["3", "7", "11"]
    assert statuses(json.loads(plain.read("r.json"))["cases"]).count("pass") == 14
