# What the checkout's commands share. The caller sets `root` to the checkout.

# need PACKAGE...: installs the Debian or Ubuntu packages that are missing. Elsewhere it leaves the
# build to name what it lacks.
need() {
  command -v apt-get >/dev/null || return 0
  missing=
  for package; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
      missing="$missing $package"
  done
  [ -n "$missing" ] || return 0
  echo "Installing with apt-get:$missing" >&2
  as_root=
  [ "$(id -u)" = 0 ] || as_root=sudo
  $as_root apt-get update -qq >&2
  # shellcheck disable=SC2086
  quietly $as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y --no-install-recommends $missing
}

need_libraries() {
  need gcc g++ make libc6-dev liblua5.4-dev libjansson-dev libxxhash-dev libffi-dev
}

# Shows a command's output only if it fails.
quietly() {
  output=$("$@" 2>&1) || {
    echo "$output" >&2
    exit 2
  }
}

# Reads a build's output, and shows each tenth that it reaches with work to do.
show_progress() {
  shown=
  while IFS= read -r line; do
    case $line in
    '['???'%] Building'* | '['???'%] Generating'*)
      tenths=${line%%?%]*}
      [ "$tenths" = "$shown" ] || echo "${line%%]*}]" >&2
      shown=$tenths
      ;;
    esac
  done
}

build_failed="The build failed."

# build TARGET [CMAKE OPTION...]: brings the target up to date in build/.
build() {
  target=$1
  shift
  need_libraries
  command -v cmake >/dev/null || need cmake
  command -v cmake >/dev/null || {
    echo "gbrun needs CMake 3.22, a C compiler, Lua 5.4, Jansson, xxHash and libffi" >&2
    exit 2
  }
  if [ $# -gt 0 ] || [ ! -x "$root/build/gbrun" ]; then
    echo "Building in $root/build; the first time takes about a minute" >&2
    [ -e "$root/build/CMakeCache.txt" ] || set -- -DGBRUN_ALL_KERNELS=OFF "$@"
    quietly cmake -S "$root" -B "$root/build" "$@"
    echo "$output" | sed -n 's/^-- \(.*CUDA Toolkit .*\)/\1/p' >&2
  fi
  log=$root/build/build.log
  { cmake --build "$root/build" --parallel "$(nproc)" --target "$target" 2>&1 || echo "$build_failed"; } |
    tee "$log" | show_progress
  ! grep -qx "$build_failed" "$log" || {
    cat "$log" >&2
    exit 2
  }
}
