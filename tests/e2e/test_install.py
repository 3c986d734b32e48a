import os
import re
import shutil
import subprocess

import pytest

from harness import BUILD, ROOT, Gbrun, run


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


def test_the_library_links_by_pkg_config_and_by_cmake(prefix, tmp_path):
    example = prefix / "share/gbrun/scripts/examples/library.c"
    [library] = prefix.rglob("libgbrun.so")
    env = {**os.environ, "PKG_CONFIG_PATH": f"{library.parent}/pkgconfig"}
    flags = run("pkg-config", "--cflags", "--libs", "gbrun", env=env, errors="surrogateescape")
    run("bash", "-c", f"cc -Wall -Werror '{example}' {flags}", cwd=tmp_path)
    assert run(tmp_path / "a.out", env={"LD_LIBRARY_PATH": library.parent}).startswith("proved: ")
    (tmp_path / "CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.22)
      project(user C)
      find_package(gbrun REQUIRED)
      add_executable(user "{example}")
      target_link_libraries(user gbrun::libgbrun)""")
    run("cmake", "-S", tmp_path, "-B", tmp_path / "out", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path / "out")
    assert run(tmp_path / "out/user").startswith("proved: ")
    exported = run("nm", "-D", "--defined-only", "--format=just-symbols", library).split()
    declared = re.findall(r"\b(gbrun_\w+)\(", (prefix / "include/gbrun.h").read_text())
    assert set(exported) == set(declared) - {"gbrun_callback"}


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


@pytest.mark.slow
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
