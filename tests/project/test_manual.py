"""The manual and the completions know every command, option and URL scheme."""

import re
import subprocess

import pytest

from support.dlock import BINARY, BUILD, ROOT
from support.manual import page
from support.stores import STORES
from support.terminal import Terminal
from support.waiting import wait_for

HOSTILE_NAME = "evil $(touch pwned) `touch pwned`;'\"*"


def help_section(heading, *command):
    text = subprocess.check_output([BINARY, *command, "--help"], text=True)
    return [line.strip() for line in text.split(f"\n{heading}")[1].split("\n\n")[0].splitlines()[1:]]


def commands():
    return [line.split()[0] for line in help_section("Commands")]


def options(command):
    lines = help_section("Options", command)
    return [word for line in lines for word in re.match(r"(?:(-.), )?(--\S+)", line).groups() if word]


def schemes():
    return [f"{scheme}://" for line in help_section("URL") for scheme in line.split()[1:]]


def test_manual_has_every_command_option_and_scheme():
    manual = page("dlock.1")
    assert len(commands()) == 10
    for command in commands():
        assert f"\ndlock {command} " in manual and re.search(rf"^## .*\b{command}\b", manual, re.MULTILINE)
        for option in options(command):
            assert f"**{option}**" in manual
    for scheme in schemes():
        assert scheme in page("dlock-backends.7")


@pytest.mark.parametrize("kind", [store.kind for store in STORES])
def test_backend_pages_have_the_same_headings(kind):
    def headings(name):
        return re.findall(r"^# .*", page(name), re.MULTILINE)

    assert headings(f"dlock-{kind}.7") == headings("dlock-file.7")


def test_install_honours_prefix_and_destdir_and_man_finds_the_pages(local, tmp_path):
    installer = local.with_env(DESTDIR=str(tmp_path / "stage"))
    installer.spawn("cmake", "--install", BUILD, "--prefix", "/opt/x").wait().expect(0)
    prefix = tmp_path / "stage/opt/x"
    for file in ("bin/dlock", "lib/tmpfiles.d/dlock.conf", "share/doc/dlock/notices/libcli11/copyright"):
        assert (prefix / file).is_file()
    for source in (ROOT / "man").glob("*.md"):
        shown = local.spawn("man", "-M", prefix / "share/man", source.name.split(".")[0]).wait().expect(0)
        assert "SEE ALSO" in shown.out


class Shell:
    """An interactive shell with dlock's completion loaded."""

    def __init__(self, dlock, kind):
        completions = ROOT / "completions"
        (dlock.directory / "functions").mkdir()
        (dlock.directory / "functions/_dlock").symlink_to(completions / "dlock.zsh")
        start, setup = {
            "bash": (
                ["bash", "--norc", "--noprofile", "-i"],
                f". /usr/share/bash-completion/bash_completion; . {completions}/dlock.bash; "
                "bind 'set show-all-if-ambiguous on'; bind 'set page-completions off'",
            ),
            "zsh": (["zsh", "-f", "-i"], "fpath=($PWD/functions $fpath); autoload compinit; compinit -u -D"),
            "fish": (["fish", "--no-config", "--private", "-i"], f"source {completions}/dlock.fish"),
        }[kind]
        self.kind, self.dlock = kind, dlock.with_env(HOME=str(dlock.directory), LANG="C.UTF-8")
        self.terminal = Terminal(self.dlock, "sh", "-c", 'stty rows 100 cols 200; exec "$@"', "sh", *start)
        self.terminal.type(f"{setup}; printf %s-%s all set\n")
        self.terminal.expect("all-set")

    def offers(self, line, expected):
        """Presses Tab, and waits until each of `expected` has appeared."""
        if self.kind == "fish":
            # Its pager hides what does not fit, so the same engine is asked directly.
            script = f"source {ROOT}/completions/dlock.fish; complete --do-complete $argv[1]"
            offered = self.dlock.spawn("fish", "--no-config", "-c", script, line).wait().out
            assert all(word in offered for word in expected), offered
            return
        start = len(self.terminal.screen)
        self.terminal.type(line + "\t")
        try:
            wait_for(lambda: all(word in self.terminal.screen[start:] for word in expected), str(expected))
        except AssertionError as error:
            raise AssertionError(f"{error}: {self.terminal.screen[start:]!r}") from None
        self.terminal.type("\x15")


@pytest.fixture(params=["bash", "zsh", "fish"])
def shell(request, local):
    return Shell(local, request.param)


def test_completion_of_commands_options_and_schemes(shell):
    shell.offers("dlock ", commands())
    for command in commands():
        shell.offers(f"dlock {command} --", [option for option in options(command) if option.startswith("--")])
    shell.offers("dlock run -b ", schemes())
    shell.offers("dlock acquire --format ", ["token", "env", "json"])


def test_completion_of_the_wrapped_command(shell):
    shell.offers("dlock run a -- sha256su", ["sha256sum"])
    shell.offers("dlock run a -- dlock doct", ["doctor"])


def test_lock_name_is_completed_and_never_evaluated(shell, local, tmp_path):
    url = f"file://{tmp_path}/other"
    local.via(url).hold(HOSTILE_NAME)
    shell.terminal.type(f"dlock status -b {url} ev\t")
    shell.terminal.expect("pwned")
    shell.terminal.type("\n")
    shell.terminal.expect("is held")
    assert not (tmp_path / "pwned").exists()


def test_name_is_completed_after_an_equals_sign(shell, local):
    local.hold("env=prod")
    shell.terminal.type("dlock status env=\t")
    shell.terminal.expect("prod")
    shell.terminal.type("\n")
    shell.terminal.expect("is held")
