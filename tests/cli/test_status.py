"""status and list."""

import getpass
import re
import socket
import time

import pytest

from support.dlock import BUSY
from support.waiting import stays, wait_for

ENTRY_KEYS = "token mode limit slot owner user host pid program note link since expires_in_ms foreign".split()


def test_json_has_the_documented_keys(dlock, store, name):
    backend = dlock.url.partition("?")[0]
    free = {"name": name, "backend": backend, "held": False, "holders": [], "last_done": None}
    assert dlock.status(name) == free | {"waiters": [] if store.ordered else None}

    holder = dlock.hold(name, "--owner", "me", "--note", "nightly")
    dlock.queue(name, "-s")
    lock = dlock.status(name)
    [entry] = lock["holders"]
    assert lock["held"] and list(entry) == ENTRY_KEYS
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", entry.pop("since"))
    assert (entry.pop("expires_in_ms") or 0) <= 30_000
    assert entry == {
        **{"token": holder.token, "mode": "exclusive", "limit": 1, "slot": None, "owner": "me"},
        **{"user": getpass.getuser(), "host": socket.gethostname(), "pid": holder.pid, "program": "sh"},
        **{"note": "nightly", "link": None, "foreign": False},
    }
    if store.ordered:
        assert [(list(waiter), waiter["mode"]) for waiter in lock["waiters"]] == [(ENTRY_KEYS, "shared")]
    assert dlock.shell('dlock status "$1" --json | jq ".holders[0].token"', name).out == f"{holder.token}\n"


def hand_over_late(holder, waiter):
    """Returns the time of the release."""
    stays(lambda: waiter.running and not waiter.out, "it waits", 2.1)
    released = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time()))
    holder.finish()
    return released


def test_since_is_the_grant_and_not_the_start_of_the_wait(dlock, name):
    holder, waiter = dlock.hold(name), dlock.queue(name)
    released = hand_over_late(holder, waiter)
    waiter.wait_granted()
    wait_for(lambda: dlock.status(name)["holders"][0]["since"] >= released, "the time of the grant")
    waiter.finish().expect(0)


@pytest.mark.parametrize("kind", [[], ["--no-keeper", "--ttl", "1m"]], ids=["keeper", "no-keeper"])
def test_acquire_prints_the_same_since(dlock, name, kind):
    holder = dlock.hold(name)
    waiter = dlock.until_waiting(dlock.start("acquire", "-v", "--json", name, *kind))
    released = hand_over_late(holder, waiter)
    since = waiter.wait().expect(0).json["since"]
    assert since >= released
    wait_for(lambda: dlock.status(name)["holders"][0]["since"] == since, "the store to agree")


def test_tables_show_who_where_and_why(dlock, store, name):
    assert "is free" in dlock("status", name).expect(0).out
    holder = dlock.with_env(CI_JOB_URL="https://ci.invalid/7").hold(name, "--note", "nightly")
    dlock.queue(name)
    for table in (dlock("status", name).out, dlock("list", name).out):
        for expected in (holder.token, holder.pid, socket.gethostname(), "ago", "nightly", "https://ci.invalid/7"):
            assert str(expected) in table
        assert ("waiting" in table.lower()) == store.ordered


def test_users_text_stays_text(dlock, name):
    name += " \"'$(touch pwned)`"
    note = 'line\n"two" \x1b[2J\u009b\\ é $(touch pwned)'
    dlock.hold(name, "--note", note, "--owner", note)
    assert [dlock.status(name)["holders"][0][key] for key in ("note", "owner")] == [note, note]
    for shown in (dlock("status", name).out, dlock("list", name).out, dlock("run", "-n", name, "--", "true").err):
        assert "\\x1b[2J" in shown and not re.search("[\x00-\x09\x0b-\x1f\u009b]", shown)


def test_list_is_sorted_and_takes_a_prefix(dlock, name):
    dlock.hold(f"{name}/b", f"{name}/a", f"{name}-other")
    dlock("run", f"{name}/idle", "--", "true").expect(0)
    assert [lock["name"] for lock in dlock("list", f"{name}/", "--json").json] == [f"{name}/a", f"{name}/b"]
    assert dlock("list", name, "--names").out == f"{name}-other\n{name}/a\n{name}/b\n"
    assert dlock("list", f"{name}*", "--json").expect(0).json == []


def test_arguments_never_reach_the_store(dlock, store, name):
    run = dlock.start("run", "--", "sh", "-c", f"echo $DLOCK_NAME; read line # {name}-secret")
    unnamed = wait_for(lambda: run.out, "the job").strip()
    assert unnamed.encode() in store.dump() and b"-secret" not in store.dump()
    assert "secret" not in dlock("status", unnamed, "--json").out


def test_claim_that_cannot_be_parsed_is_foreign_and_blocks(dlock, store, name):
    store.plant_garbage(name)
    [entry] = dlock.status(name)["holders"]
    assert entry["foreign"] and entry["user"] is None and list(entry) == ENTRY_KEYS
    dlock("run", "-n", "-s", name, "--", "true").expect(BUSY, "another client")
    waiter = dlock.queue(name)
    dlock("break", name, "--all").expect(BUSY, "--now")
    dlock("break", name, "--all", "--now").expect(0)
    waiter.wait_granted()


@pytest.mark.parametrize(
    "variables, link",
    [
        (
            {"GITHUB_SERVER_URL": "https://gh.invalid", "GITHUB_REPOSITORY": "a/b", "GITHUB_RUN_ID": "7"},
            "https://gh.invalid/a/b/actions/runs/7",
        ),
        ({"BUILD_URL": "https://jenkins.invalid/job/7/"}, "https://jenkins.invalid/job/7/"),
        ({"BUILDKITE_BUILD_URL": "https://bk.invalid/7", "BUILDKITE_JOB_ID": "j"}, "https://bk.invalid/7#j"),
        ({"BUILD_URL": "https://user:secret@jenkins.invalid/"}, None),
    ],
)
def test_link_is_the_ci_jobs_page(local, name, variables, link):
    local.with_env(**variables).hold(name)
    assert local.status(name)["holders"][0]["link"] == link
