import shutil
import subprocess

import pytest

from harness import BUILD, ROOT, Gbrun


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    if not (BUILD / "CPackConfig.cmake").exists() or not shutil.which("dpkg-shlibdeps"):
        pytest.skip("packaging needs the build folder and dpkg-dev")
    folder = tmp_path_factory.mktemp("packages")
    run("cpack", "-B", folder, cwd=BUILD)
    return folder


@pytest.fixture(params=["deb", "tar.gz"])
def prefix(request, packages, tmp_path):
    [package] = packages.glob(f"*.{request.param}")
    (tmp_path / "é x").mkdir()
    run(
        *(["dpkg", "-x", package] if request.param == "deb" else ["tar", "xf", package, "-C"]),
        tmp_path / "é x",
    )
    return next((tmp_path / "é x").iterdir())


def test_an_unpacked_package_runs_from_an_empty_folder(prefix, tmp_path):
    gbrun = Gbrun(prefix / "bin/gbrun", tmp_path, CUDA_VISIBLE_DEVICES="")
    results = gbrun.results("matmul_sweep.lua", "matmul_contrast.lua", "--timeout", "0.01")
    assert len(results["files"]) >= 4 and all(
        path.startswith(str(prefix)) for path in results["files"]
    )
    assert "\\-\\-baseline FILE" in (prefix / "share/man/man1/gbrun.1").read_text()
    assert "---@meta gb" in (prefix / "share/gbrun/types/gb.lua").read_text()
    completion = f"""source '{prefix}/share/bash-completion/completions/gbrun'
      COMP_WORDS=(gbrun --min-); COMP_CWORD=1; _gbrun '{prefix}/bin/gbrun'; echo ${{COMPREPLY[@]}}"""
    assert run("bash", "-c", completion).split() == ["--min-time", "--min-r2", "--min-samples"]


def test_gbrun_add_tests(prefix, tmp_path):
    project = Gbrun("gbrun", tmp_path)
    project.write(
        "CMakeLists.txt",
        """cmake_minimum_required(VERSION 3.22)
      project(user NONE)
      find_package(gbrun REQUIRED)
      enable_testing()
      gbrun_add_tests(benches ARGS -d cpu)""",
    )
    for name, body in {
        "good": "",
        "sub/bad": "error 'x'",
        "skipped": "gb.skip 'x'",
        "lib/no": "",
        "_no": "",
    }.items():
        project.script(
            'gb.bench { name = "b", run = function() %s end }' % body, f"benches/{name}.lua"
        )
    run("cmake", "-S", tmp_path, "-B", tmp_path / "out", f"-DCMAKE_PREFIX_PATH={prefix}")
    out = subprocess.run(["ctest"], cwd=tmp_path / "out", capture_output=True, text=True).stdout
    assert "1 tests failed out of 3" in out
    assert "gbrun.sub/bad (Failed)" in out and "gbrun.skipped (Skipped)" in out


def test_a_build_with_no_toolkit(tmp_path):
    run(
        "cmake",
        "-S",
        ROOT,
        "-B",
        tmp_path,
        "-DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON",
        "-DGBRUN_WERROR=ON",
        "-DCMAKE_BUILD_TYPE=Debug",
    )
    run("cmake", "--build", tmp_path, "--parallel", "4")
    gbrun = Gbrun(tmp_path / "gbrun", tmp_path)
    assert "built without the CUDA Toolkit" in gbrun("matmul_sweep.lua", "--timeout", "0.01").out
