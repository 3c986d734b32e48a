"""The lines that an explanation names, from a made-up disassembly and profile."""

import pytest

from test_reports import in_chromium

SOURCE = "\ufeff// é\r\n  float v = x[i * 32];\r\n  out[i] = v; // </script>\x1b[2J\r\n"
# The load is in a header of the toolkit's, which the user's line 2 calls.
LISTING = """\t//## File "/no/such/header.h", line 99 inlined at "{path}", line 2
\t//## File "{path}", line 2
/*0000*/ LDG.E R1, [R2] ;
/* 0x0000800000000000 */
\t//## File "{path}", line 3
/*0010*/ STG.E [R4], R1 ;
/* 0x0041c00000000000 */
"""
# Here the store is in a header too, which is called through another.
INLINED = LISTING.replace(
    '\t//## File "{path}", line 3',
    """\t//## File "/no/such/store.h", line 7 inlined at "/no/such/header.h", line 50
\t//## File "/no/such/header.h", line 50 inlined at "{path}", line 3
\t//## File "{path}", line 3""",
)
STALLED, COUNTED = "smsp__pcsamp_warps_issue_stalled_", "smsp__sass_"
PROFILE = f"""10 {STALLED}long_scoreboard 90  0 {STALLED}selected 10
  0 {COUNTED}inst_executed 10000  0 {COUNTED}thread_inst_executed_pred_on 320000
  0 {COUNTED}sectors_mem_global 320000  0 {COUNTED}sectors_mem_global_ideal 40000
  10 {COUNTED}inst_executed 10000"""
# The stand-in runs a kernel of this name for as many nanoseconds as it is given.
SCRIPT = """gb.bench { name = "b", axes = { gb.axis("n", { 1, 2 }) }, run = function()
  local k = gb.kernel { name = "gb_sleep", source = 'extern "C" __global__ void gb_sleep(long ns) {}' }
  gb.measure(function() k:launch({ grid = 64, block = 256 }, 1e5) end, { bytes = 1e7 }) end }"""


@pytest.fixture
def explain(standin):
    def run(name, listing=LISTING):
        path = standin.folder / standin.write(name, SOURCE)
        standin.write("listing", listing.format(path=str(path).replace("é", r"\303\251")))
        tool = standin.write("kit/bin/nvdisasm", f"#!/bin/sh\ncat '{standin.folder}/listing'\n")
        (standin.folder / tool).chmod(0o755)
        env = {"CUDA_HOME": "kit", "STANDIN_LACKS": "sm__", "STANDIN_PROFILE": PROFILE}
        text = standin("explain", standin.script(SCRIPT), "--json", "r.json", env=env).out
        return text, [c["measurements"][0]["explanation"] for c in standin.load("r.json")["cases"]]

    return run


def finding(explanation, cause):
    return next(each for each in explanation["findings"] if each["cause"] == cause)


def test_the_line_that_waits_and_its_load_are_named_in_each_case(explain):
    text, explanations = explain("a é/k.cu")
    for explanation in explanations:
        [line] = explanation["kernels"][0]["lines"]
        assert (line["line"], line["share"], line["stall"]) == (3, 0.9, "long_scoreboard")
        assert (line["awaited"]["line"], line["awaited"]["text"]) == (2, "float v = x[i * 32];")
        assert "inlined" not in line
        assert [at["line"] for at in finding(explanation, "uncoalesced access")["lines"]] == [2]
    assert "waits for a load from global memory, at k.cu:2  float v = x[i * 32];\n" in text
    assert "90 %  k.cu:3  out[i] = v;" in text and "\x1b" not in text
    assert text.count("could be gained") == 2 and "if the declared bytes moved once" in text


def test_the_inlined_lines_that_hold_the_samples_are_named_below_the_users(explain):
    text, [explanation, _] = explain("k.cu", INLINED)
    [line] = explanation["kernels"][0]["lines"]
    assert (line["line"], line["share"]) == (3, 0.9)
    assert [(part["file"], part["line"], part["share"]) for part in line["inlined"]] == [
        ("/no/such/header.h", 50, 0.9),
        ("/no/such/store.h", 7, 0.9),
    ]
    assert "90 % in the inlined store.h:7  STG.E [R4], R1\n" in text


def test_a_line_that_is_inlined_once_is_named_once(explain):
    direct = "".join(line for line in INLINED.splitlines(True) if "store.h" not in line)
    text, _ = explain("k.cu", direct)
    assert text.count("in the inlined") == text.count("in the inlined header.h:50") == 2


def test_a_kernel_from_python_gets_tritons_remedies(explain):
    _, [explanation, _] = explain("k.py")
    assert "tl.multiple_of" in finding(explanation, "uncoalesced access")["remedy"]


def test_without_lines_the_machine_code_is_shown(explain):
    bare = "".join(line for line in LISTING.splitlines(True) if "File" not in line)
    text, [explanation, _] = explain("k.cu", bare)
    assert "90 %  0010  STG.E [R4], R1\n" in text and "at 0000  LDG.E R1, [R2]\n" in text
    assert "source" not in explanation["kernels"][0]


def test_the_page_shades_the_source(explain, standin):
    explain("k.cu", INLINED)
    rows = in_chromium(
        standin,
        "r.json",
        """[...all("table.source")].slice(0, 2).flatMap((t) => [...t.rows].slice(1)).map((row) =>
      [row.style.getPropertyValue("--cost"), ...[...row.cells].map((cell) => cell.textContent)])""",
    )
    assert rows == [
        ["0%", "", "", "1", "// é"],
        ["66%", "10 %", "90 %", "2", "  float v = x[i * 32];"],
        ["66%", "90 %", "", "3", "  out[i] = v; // </script>\x1b[2J"],
        ["66%", "90 %", "", "header.h:50", "STG.E [R4], R1"],
        ["66%", "90 %", "", "store.h:7", "STG.E [R4], R1"],
    ]
