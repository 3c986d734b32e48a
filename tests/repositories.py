"""Git repositories made for a test, and a way to run gbrun where it can mount nothing."""

import ctypes
import subprocess


def git(gbrun, *args, folder="."):
    settings = ["user.name=test", "user.email=test@example.com", "protocol.file.allow=always"]
    command = ["git", *(word for s in settings for word in ["-c", s]), *map(str, args)]
    done = subprocess.run(command, cwd=gbrun.folder / folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(gbrun, folder="."):
    git(gbrun, "init", "-q", folder=folder)
    git(gbrun, "add", "-A", folder=folder)
    git(gbrun, "commit", "-qm", "a step", folder=folder)


def without_mounts():
    """For preexec_fn. A process whose user has no id in its namespace can make no other."""
    new_user_namespace = 0x10000000
    ctypes.CDLL(None).unshare(new_user_namespace)


def can_mount():
    return subprocess.run(["unshare", "-Urm", "true"], capture_output=True).returncode == 0


def contents(folder):
    files = [p for p in folder.rglob("*") if p.is_file() and "__pycache__" not in p.parts]
    return {path: path.read_bytes() for path in files}
