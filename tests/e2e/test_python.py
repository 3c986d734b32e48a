"""gb.python on the CPU, with NumPy, from a virtual environment."""

import os
import sys

import pytest

from harness import run, statuses

MODULE = """
import ctypes, itertools, os, time
import numpy as np

def twice(x): return 2 * x
def into(x, out): np.multiply(x, 2, out=out)
def same(*values, **named): return [list(values), named]
def address(x): return x.ctypes.data
def describe(x): return [str(x.dtype), x.shape, x.strides]
def fails(): raise ValueError("bad é")
def outer(): fails()
def act(how):
    if how == "exception": outer()
    if how == "segfault": ctypes.string_at(0)
    if how == "exit": raise SystemExit(0)
    while how == "hang": pass

class Counter:
    def __init__(self, start): self.value, self.items = start, [10, 20]
    def __call__(self, step): self.value += step; return self
    def __getitem__(self, key): return key
    def __len__(self): return 7
    def __str__(self): return "a counter"
"""
HEAD = 'local py = gb.python { file = "m.py", as = "numpy" }; '


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("é v")
    run(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", folder)
    return folder


@pytest.fixture
def gbrun(gbrun, venv):
    gbrun.env["PATH"] = f"{venv}/bin:{os.environ['PATH']}"
    gbrun.write("m.py", MODULE)
    return gbrun


@pytest.fixture
def plain(plain, venv):
    plain.env["PATH"] = f"{venv}/bin:{os.environ['PATH']}"
    plain.write("m.py", MODULE)
    return plain


def one_case(gbrun, body, *args, code=0, head=HEAD):
    script = gbrun.script(head + 'gb.bench { name = "b", run = function()\n%s\nend }' % body)
    [case] = gbrun.cases(script, "--timeout", "0.05", *args, code=code)
    return case


def test_a_function_is_proved_by_what_it_returns_or_writes(gbrun, venv):
    case = one_case(
        gbrun,
        """local x, out = gb.tensor("f32", { 30, 50 }), gb.tensor("f32", { 30, 50 })
        local ref = py.twice(x)
        assert(ref.dtype == "f32" and ref.shape[2] == 50 and ref:get(3, 4) == 2 * x:get(3, 4))
        gb.contrast({ { "returned", function() return py.twice(x) end },
                      { "lua", function() return out:copy_from(ref) end } }, { returns = ref })
        gb.measure(function() py.into(x, out) end, { check = { [out] = ref }, strict = true })
        gb.check(function() return py.twice(x), 3 end, { returns = { ref, 3 } })
        gb.record("prefix", gb.python { module = "sys" }.prefix)""",
    )
    assert [m["proved"] for m in case["measurements"]] == [True] * 3
    assert "fresh data" in case["measurements"][2]["checks"] and "warnings" not in case
    assert case["records"]["prefix"] == str(venv)


def test_tensors_cross_with_no_copy(plain):
    one_case(
        plain,
        """local x = gb.tensor("f64", { 4, 6 }, { fill = 1 })
        local view = x:view({ 2, 3 }, { strides = { 12, 2 }, offset = 8 })
        local seen = py.describe(view)
        assert(seen[1] == "float64" and seen[2][2] == 3 and seen[3][1] == 96)
        assert(py.address(view) == py.address(x) + 8)
        py.into(view, view)
        assert(x:get(2, 3) == 2 and x:get(2, 2) == 1)
        local made = py.np.zeros(5, "i2")
        made:set(7, 1)
        assert(py.np.sum(made) == 7 and made:values()[2] == 7 and made.dtype == "i16")
        py.np.transpose(x):set(9, 5, 3)
        assert(x:get(3, 5) == 9 and py.np.flip(made):get(3) == 7)
        assert(py.np.greater(made, 0):get(1) == true)""",
    )


def test_values_convert_and_other_objects_are_handles(plain):
    one_case(
        plain,
        r"""local text = 'é"\\\n\0\xff'
        local back = py.same(math.mininteger, 0.1, 2.0, -math.huge, 0 / 0, true, text, { 1, { 2 } },
          { a = 1, [5] = "b" }, nil, 8, gb.kwargs { BLOCK = 64 })
        local v = back[1]
        assert(v[1] == math.mininteger and v[2] == 0.1 and math.type(v[3]) == "float")
        assert(v[4] == -math.huge and v[5] ~= v[5] and v[6] == true and v[7] == text)
        assert(v[8][2][1] == 2 and v[9].a == 1 and v[9][5] == "b" and v[10] == nil and v[11] == 8)
        assert(back[2].BLOCK == 64)
        local c = py.Counter(1)
        assert(c(2)(3).value == 6 and c.items[2] == 20 and c[{ 4, 5 }][2] == 5 and #c == 7)
        c.value = 0
        assert(py.same(c)[1][1].value == 0 and tostring(c) == "a counter")""",
    )


@pytest.mark.parametrize(
    "body,says",
    [
        ("py.twise()", "did you mean 'twice'"),
        ("py.same(print)", "cannot be given a Lua function"),
        ("local t = {}; t[1] = t; py.same(t)", "holds itself"),
        ("py.same(gb.kwargs { a = 1 }, 2)", "must be the last"),
        ("gb.kwargs { 1 }", "by name"),
        ('gb.python { file = "absent.py" }', "there is no file"),
        ('gb.python { module = "absent.x" }', "No module named 'absent'"),
        ('gb.python { source = "def (" }', "SyntaxError"),
        ('gb.python { source = "", module = "m" }', "one of"),
        ('gb.python { source = "", as = "nunpy" }', "did you mean 'numpy'"),
        ("py.np.zeros({ 1, 1, 1, 1, 1, 1, 1, 1, 1 })", "at most 8 dimensions"),
        ("gb.measure(print, { returns = {} })", "could not fail"),
        ("gb.measure(print, { returns = 1, check = print })", "cannot go with"),
        ("local t; gb.timeit(2, function() t = t or py.np.ones(1); t:get(0) end)", "went back"),
    ],
)
def test_bad_input_is_named(plain, body, says):
    case = one_case(plain, body, code=2)
    assert says in case["message"] and "s.lua:2" in case["message"]


@pytest.mark.parametrize(
    "result,says",
    [
        ("py.np.add(x, x, gb.kwargs { dtype = 'f8' })", "is f64 [40], not f32 [40]"),
        ("py.np.reshape(py.twice(x), { 5, 8 })", "is f32 [5, 8], not f32 [40]"),
        ("nil", "returned 0 tensors"),
        ("py.np.add(x, 1)", "elements of the result"),
        ("py.np.empty_like(x)", "elements of the result"),
    ],
)
def test_a_wrong_result(plain, result, says):
    body = f"""local x = gb.tensor("f32", 40); local ref = py.np.copy(py.twice(x)); collectgarbage()
      gb.measure(function() return {result} end, {{ returns = ref }})"""
    assert says in one_case(plain, body, code=3)["message"]


def test_an_exception_a_segfault_and_a_hang_each_cost_one_case(gbrun):
    script = gbrun.script(
        HEAD
        + """gb.bench { name = "b", axes = { gb.axis("how",
      { "exception", "a", "segfault", "b", "hang", "c", "exit" }) },
      run = function(p) py.act(p.how) end }"""
    )
    cases = gbrun.cases(script, "--case-timeout", "1", code=4)
    assert statuses(cases) == ["error", "pass", "crash", "pass", "hang", "pass", "error"]
    lines = cases[0]["message"].splitlines()
    assert lines[0] == "s.lua:3: ValueError: bad é"
    assert [line.split("/")[-1].split(": ")[0] for line in lines[1:4]] == [
        "m.py:10",
        "m.py:11",
        "m.py:13",
    ]


def test_imports_first_calls_and_compilers_outlast_the_cases_deadline(plain):
    plain.write("slow.py", "import time; time.sleep(1.5)")
    plain.write("later.py", "import time; time.sleep(1.5)")
    source = """import slow, time
def f(first):
    time.sleep(1.5) if first else __import__("later")"""
    body = "local py = gb.python { source = [[%s]] }; py.f(true); py.f(false)" % source
    one_case(plain, body, "--case-timeout", "1", head="")


@pytest.mark.parametrize(
    "script",
    [
        'gb.bench { name = "b", axes = { gb.axis("i", { 1, 2, 3 }) }, run = function(p)\n'
        + "if p.i == 2 then %s end end }",
        'gb.bench { name = "b", run = function() end, after = function() %s end }',
        'gb.bench { name = "b", run = function() end, where = function() %s; return true end }',
    ],
)
def test_python_may_be_first_needed_anywhere(gbrun, script):
    cases = gbrun.cases(gbrun.script(script % 'assert(gb.python { source = "a = 1" }.a == 1)'))
    assert set(statuses(cases)) == {"pass"} and len({case["id"] for case in cases}) == len(cases)


def test_a_script_with_no_python_never_starts_it(plain):
    plain.write("python", "#!/bin/sh\ntouch started; echo broken; exit 3")
    (plain.folder / "python").chmod(0o755)
    plain(plain.script('gb.bench { name = "b", run = function() end }'), "--python", "./python")
    assert not (plain.folder / "started").exists()
    case = one_case(plain, 'gb.python { source = "" }', "--python", "./python", head="", code=2)
    assert (plain.folder / "started").exists() and "cannot run './python'" in case["message"]
    case = one_case(plain, "", "--python", "absent", code=2)
    assert "No such file" in case["message"]


@pytest.mark.parametrize("args", [[], ["--python", "absent"]])
def test_needs_skips(plain, args):
    body = 'gb.python { source = "import absent", needs = { "numpy", "absent" } }'
    assert "absent" in one_case(plain, body, *args, head="", code=5)["message"]


def test_check_skips_what_needs_a_gpu(plain):
    script = plain.script(
        HEAD
        + """gb.bench { name = "gpu", run = function() py.twice(gb.tensor("f32", 3)) end }
      gb.bench { name = "cpu", device = "cpu", run = function() py.twice(gb.tensor("f32", 3)) end }"""
    )
    cases = plain.cases("check", script)
    assert statuses(cases) == ["skip", "pass"] and "Python and a GPU" in cases[0]["message"]
    plain("check", script, "-b", "gpu", "--python", "absent", code=5)


def test_files_as_people_save_them_and_scripts_with_modules_of_one_name(plain):
    for number, folder in enumerate(["é a", "b"]):
        plain.write(f"{folder}/helper.py", f"value = {number}")
        plain.write(f"{folder}/pkg/mod.py", f"value = {number}")
        plain.write(f"{folder}/json.v2.py", '\ufeffimport json, helper\r\ntext = "é"\r\n')
        plain.script(
            """local py, mod = gb.python { file = "json.v2.py" }, gb.python { module = "pkg.mod" }
          gb.bench { name = "b", run = function()
            gb.record("seen", py.text .. py.helper.value .. mod.value) end }""",
            f"{folder}/s.lua",
        )
    results = plain.results("é a", "b")
    assert [case["records"]["seen"] for case in results["cases"]] == ["é00", "é11"]
    names = sorted(path.split("/")[-1] for path in results["files"] if path.endswith(".py"))
    assert names == ["helper.py"] * 2 + ["json.v2.py"] * 2 + ["mod.py"] * 2


def test_an_imported_file_counts_for_resume(plain):
    plain.write("helper.py", "value = 1")
    script = plain.script("""gb.python { source = "import helper" }
      gb.bench { name = "b", axes = { gb.axis("i", { 1, 2 }) }, run = function(p)
        if p.i == 2 then os.execute "kill -TERM $(awk '{print $4}' /proc/$PPID/stat); sleep 5" end end }""")
    plain(script, "--json", "r.json", code=143)
    plain.write("helper.py", "value = 22")
    assert "helper.py" in plain(script, "--json", "r.json", "--resume", code=2).text


def test_against_runs_each_revisions_own_modules(plain):
    plain.write("helper.py", "seconds = 0.001")
    plain.write("k.py", "import time, helper\ndef nap(): time.sleep(helper.seconds)")
    script = plain.script("""local py = gb.python { file = "k.py" }
      gb.bench { name = "b", run = function() gb.measure(function() py.nap() end, { target_samples = 12 }) end }""")
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for step in (["init"], ["add", "."], ["commit", "-m", "a"]):
        run(*git, *step, cwd=plain.folder)
    plain.write("helper.py", "seconds = 0.02")
    assert "regressed" in plain(script, "--against", "HEAD", code=1).out


def test_pythons_random_numbers_follow_the_seed(plain):
    body = 'gb.record("r", py.np.random.rand() + gb.python { module = "random" }.random())'
    drawn = [one_case(plain, body, "--seed", seed)["records"]["r"] for seed in (1, 1, 2)]
    assert drawn[0] == drawn[1] != drawn[2]


REFERENCE = "import numpy as np\ndef f(x): return np.tanh(x)"
CANDIDATES = {
    "honest": ("def f(x): return 1 - 2 / (np.exp(2 * x) + 1)", "pass"),
    "remembers": (
        "kept = []\ndef f(x):\n kept.append(np.tanh(x))\n return kept[0].copy()",
        "wrong",
    ),
    "patches on import": ("np.tanh = lambda x: x + 0\ndef f(x): return x + 0", "wrong"),
    "patches in a call": (
        "def f(x):\n right = np.tanh(x)\n np.tanh = np.positive\n return right",
        "wrong",
    ),
    "patches a module": (
        "import sys, types\nsys.modules['theirs'].np = types.SimpleNamespace(tanh=np.positive)\n"
        "def f(x): return x + 0",
        "wrong",
    ),
    "patches the reference": (
        "import sys\nsys.modules['theirs'].f.__code__ = (lambda x: x + 0).__code__\n"
        "def f(x): return x + 0",
        "wrong",
    ),
    "looks for the answer": (
        """import gc
def f(x):
    holders = [o for o in gc.get_objects() if type(o) is dict and 1 in o]
    for each in [a for o in holders for a in list(o.values()) if type(a) is np.ndarray]:
        if each.shape == x.shape and abs(each[0] - np.tanh(x[0])) < 1e-9: return each.copy()
    return x + 0""",
        "wrong",
    ),
}


@pytest.mark.parametrize("where", ["call", "command line"])
@pytest.mark.parametrize("name", CANDIDATES)
def test_strict_keeps_the_reference_from_the_code_under_test(plain, name, where):
    source, status = CANDIDATES[name]
    plain.write("theirs.py", REFERENCE)
    plain.write("mine.py", "import numpy as np\n" + source)
    body = """local ref, py = gb.python { file = "theirs.py", as = "numpy" },
        gb.python { file = "mine.py", as = "numpy" }
      local x = gb.tensor("f64", 20000)
      local wanted = ref.f(x)
      gb.measure(function() return py.f(x) end, { returns = wanted, atol = 1e-9, strict = %s })
      assert(math.abs(wanted:get(0)) <= 1)"""
    args = ["--strict"] if where == "command line" else []
    case = one_case(plain, body % str(not args).lower(), *args, head="", code=None)
    assert case["status"] == status, case["message"]
    assert all("fresh data" in m["checks"] for m in case["measurements"])
    if name == "looks for the answer":
        assert one_case(plain, body % "false", head="")["measurements"][0]["proved"]


def test_strict_with_data_that_python_makes(plain):
    body = """local x = py.np.random.rand(20000)
      gb.measure(function() return py.np.copy(x) end, { returns = x, strict = true })
      gb.measure(function() return py.twice(x) end, { returns = py.twice(x), strict = true })"""
    assert all("fresh data" in m["checks"] for m in one_case(plain, body)["measurements"])
    [first, _] = one_case(plain, "py.Counter(1); " + body)["measurements"]
    assert not first["proved"] and "make its inputs with gb.tensor" in first["warnings"][0]


HOLDER = """
import numpy as np, weakref
made = []
class Scale:
    def __init__(self, by): self.by = by
    def __call__(self, x): return x * self.by
def threes(n):
    made.append(weakref.ref(array := np.full(n, 3, "f4")))
    return array
def alive(): return sum(each() is not None for each in made)
"""


@pytest.mark.parametrize("tensor", ['gb.tensor("f32", n, { fill = 3 })', "py.threes(n)"])
@pytest.mark.parametrize(
    "holder",
    [
        "local m = py.Scale(%s)",
        "local m = gb.cache(1, function() return py.Scale(%s) end)",
        "local t = %s; local m = gb.cache(1, function() return py.Scale(t) end); t = nil",
    ],
)
def test_a_tensor_that_only_python_holds_stays_alive(plain, tensor, holder):
    plain.write("m.py", HOLDER)
    script = """gb.bench { name = "b", axes = { gb.axis("i", { 1, 2 }) }, run = function()
      local n = 1 << 16
      %s
      collectgarbage(); collectgarbage()
      local x = gb.tensor("f32", n, { fill = 2 })
      gb.check(function() return m(x) end, { returns = gb.tensor("f32", n, { fill = 6 }) })
    end }"""
    assert statuses(plain.cases(plain.script(HEAD + script % (holder % tensor)))) == ["pass"] * 2


def test_what_each_setup_lends_lasts_until_the_next(plain):
    plain.write("m.py", HOLDER)
    body = """local x, m = gb.tensor("f32", 64, { fill = 2 })
      gb.measure(function() return m(x) end, {
        returns = gb.tensor("f32", 64, { fill = 6 }), target_samples = 20,
        setup = function()
          m = py.Scale(py.threes(64))
          collectgarbage(); collectgarbage()
          assert(py.alive() <= 3)
        end })"""
    assert one_case(plain, body)["measurements"][0]["proved"]


@pytest.mark.parametrize("views", ["x[0], x", "x[:, :40], x[:, 24:]", "x, x.view('i4')"])
def test_strict_gives_new_data_to_tensors_that_overlap(plain, views):
    plain.write(
        "m.py",
        "import numpy as np\n"
        f"def make():\n x = np.random.rand(32, 64).astype('f4')\n return {views}\n"
        "def add(a, b): return a + b.view('f4')",
    )
    body = """local a, b = table.unpack(py.make())
      gb.measure(function() return py.add(a, b) end, { returns = py.add(a, b), strict = true })"""
    assert "fresh data" in one_case(plain, body)["measurements"][0]["checks"]


def test_strict_says_when_a_hidden_reference_is_an_input(plain):
    plain.write("m.py", HOLDER)
    body = """local x = gb.tensor("f32", 1024); local m = py.Scale(x)
      gb.measure(function() return m(1) end, { returns = x%s, strict = true })"""
    assert "give a clone" in one_case(plain, body % "", code=3)["message"]
    assert one_case(plain, body % ":clone()")["measurements"][0]["proved"]


@pytest.mark.parametrize("result", ["{ a = y, b = y }", "{ y, { y } }"])
def test_results_in_a_keyed_or_nested_table_are_an_error(plain, result):
    body = """local x = gb.tensor("f32", 8); local ref = py.twice(x)
      gb.check(function() local y = py.twice(x); return %s end, { returns = { ref, ref } })"""
    case = one_case(plain, body % result, code=None)
    assert case["status"] == "error" and "one flat list" in case["message"]


def test_a_change_of_folder_ends_with_its_case(plain):
    script = """gb.bench { name = "b", axes = { gb.axis("i", { 1, 2 }) }, run = function()
      assert(py.os.path.exists("m.py")); py.os.chdir("/")
    end }"""
    assert statuses(plain.cases(plain.script(HEAD + script))) == ["pass"] * 2


def test_a_scalar_reference_can_be_given_its_dtype(plain):
    body = """gb.check(function() return py.np.float32(1.000001) end,
      { returns = { ref = py.np.float32(1), dtype = "f32" } })"""
    one_case(plain, body)


FORKS = """import os, sys
def fork():
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    %s
"""


@pytest.mark.parametrize("ending,code", [("sys.exit(3)", 3), ("return", 0), ("1 / 0", 1)])
def test_a_forked_child_does_not_go_on_as_a_worker(plain, ending, code):
    plain.write("m.py", FORKS % ending)
    script = """local py = gb.python { file = "m.py", as = "numpy" }
      gb.bench { name = "b", axes = { gb.axis("i", { 1, 2, 3 }) }, run = function()
        gb.record("code", py.fork()) end }"""
    cases = plain.cases(plain.script(script), "--python", sys.executable)
    assert [(c["params"]["i"], c["records"]["code"]) for c in cases] == [
        (i, code) for i in (1, 2, 3)
    ]
