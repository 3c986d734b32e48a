"""gbrun serve."""

import json
import os
import random
import signal
from pathlib import Path

import pytest

from harness import Serve, descendants, run, wait_until
from judging import PROBLEM, python_with, solution
from test_sol_execbench import DEFINITION


def script(body):
    return f'local gb = require "gb"\ngb.bench {{ name = "b", run = function(p) {body} end }}'


COPY = script(
    'local x, y = gb.tensor("f32", 4096), gb.tensor("f32", 4096)\n'
    "gb.measure(function() gb.ops.copy { src = x, dst = y } end, { check = { [y] = x } })"
)
KERNEL = script(
    'local k, x = gb.kernel { file = "src/k.cu", name = "k" }, gb.tensor("f32", 64)\n'
    "gb.measure(function() k:launch({ grid = 1, block = 64 }, x) end)"
)
QUICK = "--timeout", "0.02"


def test_the_official_client_drives_it(plain):
    python, problem = python_with("mcp"), PROBLEM % "x.relu()"
    calls = [
        ["judge", {"problem": problem, "solution": solution("x.clamp(min=0)")}],
        ["judge", {"problem": problem, "solution": solution("x.clone()")}],
        ["run", {"script": COPY}],
        ["explain", {"script": COPY}],
        ["check", {"script": COPY}],
        ["judge", {"problem": problem}],
    ]
    server = plain.program, "serve", "--python", python_with("torch"), *QUICK
    client, env = Path(__file__).with_name("mcp_client.py"), os.environ | plain.env
    got = json.loads(run(python, client, *server, input=json.dumps(calls), env=env))
    *answers, refused = got["results"]
    right, wrong, *scripts = (answer["structuredContent"] for answer in answers)
    assert got["tools"] == ["judge", "run", "explain", "check"] and "importing" in got["progress"]
    assert right["correct"] and right["speedup"] == pytest.approx(
        right["reference_seconds"] / right["seconds"]
    )
    assert (wrong["status"], wrong["correct"], wrong["upstream"]) == ("wrong", False, True)
    assert not {"seconds", "speedup"} & set(wrong) and not wrong["cases"][0]["measurements"]
    assert [each["status"] for each in scripts] == ["pass"] * 3
    assert scripts[0]["cases"][0]["measurements"][0]["proved"]
    assert refused["isError"] and "'solution'" in refused["content"][0]["text"]


def test_a_warm_worker_judges_text_and_paths_and_survives_its_solutions(judge):
    judge.write("é/p.py", PROBLEM % "2 * x")
    judge.write("é/s.py", solution("helper.factor * x", "from lib import helper"))
    judge.write("é/lib/__init__.py", "")
    with Serve(judge.gbrun, *QUICK) as server:

        def text_of(body, prelude=""):
            return server.call("judge", problem="é/p.py", solution=solution(body, prelude))["text"]

        for factor in 2, 3:
            judge.write("é/lib/helper.py", f"factor = {factor}")
            result = server.call("judge", problem=PROBLEM % "2 * x", solution="é/s.py")
            assert result["status"] == ("pass" if factor == 2 else "wrong"), result["text"]
        assert "1.5" in result["text"] and "pattern" in result["text"]
        loose = server.call(
            "judge", problem="é/p.py", solution=solution("2.001 * x"), tolerance=0.01
        )
        assert loose["status"] == "pass" and not loose["upstream"]
        server.progress.clear()
        assert text_of("x.missing", "print('hello')").startswith("error: AttributeError")
        assert "at solution.py:12: return 1 / 0\nsolution: hi" in text_of("1 / 0", "print('hi')")
        assert "Aborted" in text_of("x", "import os; os.abort()")
        assert "SyntaxError" in text_of("x +")
        assert "PermissionError" in text_of("x", f"open({str(judge.folder / 'new')!r}, 'w')")
        assert text_of("x + x").startswith("right: ")
        assert "starting the worker" not in [each["message"] for each in server.progress]
    assert not os.listdir(judge.folder / "tmp")


def test_a_warm_worker_keeps_nothing_of_a_call(judge):
    count = "sum(getattr(m, '__name__', '') == 'gbrun_judge' for m in modules)"
    problem = (
        "import gc\ngc.collect()\nmodules = [m for m in gc.get_objects() if type(m) is type(gc)]"
    )
    with Serve(judge.gbrun) as server:
        for _ in range(3):
            result = server.call(
                "judge", problem=f"{problem}\nraise KeyError({count})", solution="\n"
            )
            assert result["message"].startswith("KeyError: 1"), result["text"]


def test_it_judges_sol_execbench(judge):
    inputs = {name: {"type": "random"} for name in DEFINITION["inputs"]}
    judge.write("p/definition.json", json.dumps(DEFINITION))
    spec = {
        "languages": ["pytorch"],
        "entry_point": "k.py::run",
        "destination_passing_style": False,
    }
    text = json.dumps(
        {"spec": spec, "sources": [{"path": "k.py", "content": DEFINITION["reference"]}]}
    )
    with Serve(judge.gbrun, *QUICK) as server:
        for sizes in [3], [3, 5]:
            workloads = (json.dumps({"axes": {"n": n}, "inputs": inputs}) for n in sizes)
            judge.write("p/workload.jsonl", "\n".join(workloads))
            result = server.call("judge", problem="p", solution=text)
            assert result["upstream"] and len(result["cases"]) == len(sizes), result["text"]


def test_scripts_as_text_and_by_path(gbrun):
    sized = script('gb.record("sum", p.n + gb.param("more", 0) + require "lib.one")')
    sized = sized.replace("run =", 'axes = { gb.axis("n", { 1 }) }, run =')
    with Serve(gbrun, *QUICK) as server:
        given = {"files": {"lib/one.lua": "return 1"}, "defines": {"more": 10}, "axes": ["n=2,3"]}
        result = server.call("run", script=sized, **given)
        assert [case["records"]["sum"] for case in result["cases"]] == [13, 14], result["text"]
        assert "unknown parameter 'more'" in server.call("run", script=COPY, **given)["text"]
        for value in 1, 2:
            (gbrun.folder / "s.lua").unlink(missing_ok=True)
            gbrun.write("s.lua", script(f'gb.record("v", {value})'))
            assert server.call("run", script="s.lua")["cases"][0]["records"] == {"v": value}
        failed = server.call("run", script=script("error 'no'"))
        assert (failed["status"], failed["message"][:16]) == ("error", "script.lua:2: no")
        noisy = server.call("run", script=script("for i = 1, 1e5 do print(i) end"))["text"]
        assert len(noisy) < 33000 and "1 passed" in noisy


@pytest.mark.toolkit
def test_check_gives_the_compilers_error(plain):
    with Serve(plain) as server:
        for body, status in ("x[0] = 1;", "pass"), ("x[0] = nothing;", "error"):
            files = {"src/k.cu": f"__global__ void k(float *x) {{ {body} }}"}
            result = server.call("check", script=KERNEL, files=files)
            assert result["status"] == status, result["text"]
        assert '"nothing" is undefined' in result["text"] and "/jobs/" not in json.dumps(result)


def test_a_client_cannot_have_other_files_read_or_written(plain):
    secret = str(plain.folder / plain.write("private/key", "SECRET"))
    reads = script('print(assert(io.open(gb.param("path", ""))):read "a")')
    asks = reads.replace("run =", f"sandbox = {{ read = '{secret}' }}, run =")
    with Serve(plain) as server:
        results = [
            server.call("run", script=reads, defines={"path": secret}),
            server.call("run", script=asks, defines={"path": secret}),
            server.call("run", script=secret),
            server.call("judge", problem=secret, solution=secret),
            *(
                server.call("run", script=COPY, files={name: ""})
                for name in [secret, "a/../../b", ".."]
            ),
        ]
    assert not any("SECRET" in each["text"] or each.get("status") == "pass" for each in results)
    assert plain.read("private/key") == "SECRET"


def test_it_survives_a_crash_a_hang_and_the_loss_of_a_runner(gbrun):
    with Serve(gbrun, "--case-timeout", 1, *QUICK) as server:
        assert (
            server.call("run", script=script("os.execute 'kill -KILL $PPID'"))["status"] == "crash"
        )
        assert server.call("run", script=script("while true do end"))["status"] == "hang"
        server.begin("run", script=script("os.execute 'sleep 60'"))
        server.read()
        parent = server.process.pid
        [runner] = [p for p, fields in descendants(parent).items() if int(fields[1]) == parent]
        os.kill(runner, signal.SIGKILL)
        assert server.response()["result"]["isError"]
        assert server.call("run", script=COPY)["status"] == "pass"


def test_calls_that_run_or_wait_can_be_cancelled(gbrun):
    with Serve(gbrun, "-j", 1, *QUICK) as server:
        numbers = [server.begin("run", script=script("os.execute 'sleep 600'")) for _ in range(2)]
        wait_until(lambda: len(descendants(server.process.pid)) > 3)
        server.send("ping", id="still there")
        assert server.response() == {"jsonrpc": "2.0", "id": "still there", "result": {}}
        running = set(descendants(server.process.pid)) - {server.process.pid}
        for number in reversed(numbers):
            server.send("notifications/cancelled", params={"requestId": number})
        assert server.call("check", script=COPY)["status"] == "pass"
        assert not running & set(descendants(server.process.pid))
        assert [each["progress"] for each in server.progress][:1] == [1]


def test_calls_overlap_and_are_all_answered_after_the_input_ends(plain):
    with Serve(plain, "-j", 2) as server:
        slow = server.begin("run", script=script("os.execute 'sleep 3'"))
        quick = [server.begin(tool, script=script("")) for tool in ("run", "check", "explain")]
        server.process.stdin.close()
        server.process.stdin = None
        answered = [server.response()["id"] for _ in range(4)]
        assert answered[0] != slow and sorted(answered) == [slow, *quick]


def test_runs_on_a_gpu_take_turns(standin):
    held = script(
        'gb.record("from", os.time()); os.execute "sleep 1.1"; gb.record("to", os.time())'
    )
    standin.env["TMPDIR"] = str(standin.folder)
    with Serve(standin, "-j", 2) as server:
        for _ in range(2):
            server.begin("run", script=held)
        first, second = (server.response()["result"]["structuredContent"] for _ in range(2))
    assert first["cases"][0]["records"]["to"] <= second["cases"][0]["records"]["from"]
    assert not os.listdir(standin.folder)


def call_of(name, arguments):
    params = {"name": name, "arguments": arguments}
    return json.dumps({"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": params})


def test_bad_requests_are_refused_by_their_cause(gbrun):
    errors = [
        ("{", None, -32700),
        ("[" * 100000, None, -32700),
        ("[]", None, -32600),
        ('{"jsonrpc": "2.0", "id": {}, "method": "ping"}', None, -32600),
        ('{"id": 1, "method": "ping"}', 1, -32600),
        ('\ufeff{"jsonrpc": "2.0", "id": 2, "method": "resources/list"}\r', 2, -32601),
        (call_of("juge", {}), 7, -32602),
        (call_of("run", {"script": "a\0b"}), 7, -32602),
        (call_of("run", {"script": " " * (4 << 20)}), 7, -32600),
        (call_of("run", {"script": " " * (65 << 20)}), None, -32600),
    ]
    refusals = [
        ({"script": 1}, "'script' has to be of type string"),
        ({"scrip": ""}, "did you mean 'script'"),
        ({"script": COPY, "language": "c"}, "unknown language 'c'"),
        ({"script": COPY, "files": {"a": None}}, "files: 'a' has to be"),
        ({"script": COPY, "axes": ["n"]}, "axes: "),
        ({"script": "absent.lua"}, "no script or folder 'absent.lua'"),
    ]
    with Serve(gbrun) as server:
        for line, number, code in errors:
            server.write(f"\n{line}")
            response = server.response()
            assert (response["id"], response["error"]["code"]) == (number, code)
        for arguments, cause in refusals:
            assert cause in server.call("run", **arguments)["text"]
        server.send("initialize", id=0, params={"protocolVersion": "2025-03-26"})
        assert server.response()["result"]["protocolVersion"] == "2025-03-26"


def test_every_request_of_random_values_gets_one_response(gbrun):
    draw = random.Random(1)
    keys = ["script", "files", "defines", "axes", "benchmark", "problem", "solution", "language"]

    def value(depth):
        plain = draw.choice([None, 1.5, -1, True, "", "x", "/", "=", "a.lua", "é\n", "n=1", ".py"])
        if depth > 1 or draw.random() < 0.7:
            return plain
        return draw.choice([[value(depth + 1)], {str(plain): value(depth + 1)}])

    with Serve(gbrun) as server:
        for _ in range(400):
            arguments = {"script": "return "} | {draw.choice(keys): value(0)}
            tool = draw.choice(["run", "check", "judge"])
            server.write(call_of(tool, arguments if draw.random() < 0.9 else value(0)))
            response = server.response()
            assert response["id"] == 7 and "has ended" not in json.dumps(response)
