"""Mistakes get 64, a cause and a remedy, before anything is locked or run."""

import re
import shlex

import pytest

from support.dlock import BINARY, IO, USAGE
from support.waiting import wait_for

JOB = "-- touch ran"

MISTAKES = {
    "": "--help",
    f"rnu {JOB}": "dlock run",
    f"RUN {JOB}": "dlock run",
    "stauts a": "dlock status",
    "unlock a": "dlock release",
    f"-n run {JOB}": "the command is first",
    "run touch ran": "'--' is required",
    "run a ls -l": "'--' is required",
    "run backup du -sh /tmp": "'--' is required",
    "run backup ssh -V": "'--' is required",
    "run backup curl -E": "'--' is required",
    "fence --token 1 f df -h": "'--' is required",
    "acquire a --owner --no-keeper": "--owner has no value",
    "run a --note --once-per=1d -- true": "--note has no value before --once-per",
    "run a --note -w5 -- true": "--note has no value before --wait",
    "run a -nE --ttl=5 -- true": "-nE has no value before --ttl",
    f"acquire a {JOB}": "'dlock run' does",
    f"run -b file://~/locks {JOB}": "three slashes",
    "run a --": "no command after",
    f"run --timeout 5 {JOB}": "--wait",
    f"run --tll 5 {JOB}": "--ttl",
    f"run --ttl {JOB}": "--ttl",
    f"run --shared=no {JOB}": "shared",
    f"run '' {JOB}": "name is empty",
    f"run {'n' * 201} {JOB}": "at most 200",
    f"run 'a\r' {JOB}": "Windows line endings",
    f"run \udcff {JOB}": "UTF-8",
    f"run {' '.join(map(str, range(33)))} {JOB}": "at most 32",
    f"run -b '' {JOB}": "--backend is empty",
    f"run -b host:6379 {JOB}": "redis://host:6379",
    f"run -b /var/locks {JOB}": "file:///DIR",
    f"run -b file://locks {JOB}": "three slashes",
    f"run -b mysql://host {JOB}": "unknown scheme",
    f"run -b file:///tmp?x=1 {JOB}": "unknown option",
    f"run --ttl 5x {JOB}": "500ms",
    f"run --ttl 999ms {JOB}": "at least 1s",
    f"run --ttl 8d {JOB}": "at most 7d",
    f"run -w -1 {JOB}": "not a duration",
    f"run -n -w 5 {JOB}": "cannot be used with",
    f"run -E 256 {JOB}": "0 to 255",
    f"run --max-time 0 {JOB}": "too short",
    f"run --note {'n' * 1025} {JOB}": "at most 1024",
    f"run --owner \udcff {JOB}": "UTF-8",
    f"run --limit 0 a {JOB}": "--limit",
    f"run -s --limit 2 a {JOB}": "cannot be used with",
    f"run --once-per 1d {JOB}": "needs a lock name",
    f"run --once-per 7h a {JOB}": "a day",
    f"run --once-per 2d a {JOB}": "a day",
    f"run --once-per 1d -s a {JOB}": "cannot be used with",
    f"run --no-retry a {JOB}": "needs --once-per",
    "acquire": "too few",
    "acquire a b": "too many",
    "acquire a -E 0": "as if it had the lock",
    "acquire a --no-keeper": "needs --ttl",
    "acquire a --no-keeper --ttl 1m --pid 1": "cannot be used with",
    "acquire a --pid 2147483647": "no process",
    "acquire a --format yaml": "token, env or json",
    "acquire 'a b' --format env": "quoting",
    "release": "which claim",
    "release a --token ''": "--token is empty",
    "release --token= a": "--token is empty",
    "release a --owner ''": "--owner is empty",
    "release '' --token 1": "name is empty",
    "check --token 1": "name is missing",
    "check a --token 0": "not a token",
    "renew a --token 1 --owner b": "cannot be used with",
    "status ''": "name is empty",
    "break a": "--token N or --all",
    "fence f touch ran": "'--' is required",
}


@pytest.mark.parametrize("line", MISTAKES, ids=lambda line: ascii(line[:40]))
def test_mistake(local, tmp_path, line):
    result = local(*shlex.split(line)).expect(USAGE, MISTAKES[line])
    assert re.fullmatch(r"dlock: .+\n(hint: .+\n)?", result.err) and result.out == ""
    assert not (tmp_path / "ran").exists() and not (tmp_path / "locks").exists()


@pytest.mark.parametrize("variable", ["DLOCK_BACKEND", "DLOCK_TTL"])
def test_empty_variable_never_falls_back_to_a_default(local, variable):
    local.with_env(**{variable: ""})("run", "--", "true").expect(USAGE, f"{variable} is empty")


def test_input_as_people_type_it_works(local, tmp_path):
    local.hold("a")
    for url in (f"FILE://{tmp_path}/locks", f"file://{tmp_path}/locks/", f" file://{tmp_path}/locks\r"):
        assert local.via(url).status("a")["held"]
    local("run", "b", "--ttl=5min", "-w1", "--wait", "2 S", "--note=--help", "--", "false").expect(1)
    local("status", "--", "-name").expect(0)


def test_usage_error_is_json_too(local):
    assert local("status", "--json", "--nope").expect(USAGE).json["error"]["kind"] == "usage"


def test_help_leads_with_examples(local):
    for arguments in (["--help"], ["run", "--help"], ["help", "break"]):
        assert local(*arguments).expect(0).out.splitlines()[2] == "Examples:"
    assert re.fullmatch(r"dlock \d+\.\d+\.\d+\n", local("--version").expect(0).out)


@pytest.mark.parametrize(
    "content, complaint",
    [(b"", "empty"), (b"a\nb\n", "more than one line"), ("pw".encode("utf-16"), "UTF-16"), (b"x" * 65537, "64 KiB")],
    ids=["empty", "lines", "utf-16", "large"],
)
def test_password_file_that_cannot_be_right(local, tmp_path, content, complaint):
    (tmp_path / "password").write_bytes(content)
    local("status", "a", "--password-file", "password").expect(USAGE, complaint)


def test_password_file_that_is_missing_or_endless(local):
    local("status", "a", "--password-file", "missing").expect(IO, "No such file")
    local("status", "a", "--password-file", "/dev/zero").expect(USAGE, "64 KiB")


@pytest.mark.parametrize(
    "line",
    [
        "run -b redis://:MARKER/x@127.0.0.1:1 -- true",
        "run -b redis://user:MARKER -- true",
        "run -b user:MARKER@127.0.0.1:1 -- true",
        "status a --json -b other://:MARKER@127.0.0.1:1",
        "status a --bakend=redis://:MARKER@127.0.0.1:1",
        "status a --password=MARKER",
        "status a --password MARKER",
        "status a -pMARKER",
        "run redis://:MARKER@127.0.0.1:1 a -- true",
        "status redis://:MARKER@127.0.0.1:1",
        "status a redis://:MARKER@127.0.0.1:1",
        "--backend=redis://:MARKER@127.0.0.1:1 status",
        "redis://:MARKER@127.0.0.1:1",
    ],
)
def test_password_is_not_repeated_in_a_usage_error(local, line):
    result = local(*line.split()).expect(USAGE)
    assert "marker" not in (result.out + result.err).lower()


def test_password_of_a_nested_command_is_not_in_dlocks_process_list(local):
    run = local.spawn(BINARY, "run", "--", "sh", "-c", "echo; read line", "redis://:MARKER@127.0.0.1:1")
    wait_for(lambda: run.out, "the job")
    with open(f"/proc/{run.pid}/cmdline") as line:
        assert "redis://:******@" in line.read()
