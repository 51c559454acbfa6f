"""Runs the GoogleTest program of this folder against each store."""

import subprocess

import pytest

from support.dlock import BUILD
from support.stores import STORES

PROGRAM = BUILD / "conformance_tests"


def run_suite(store, pattern):
    done = subprocess.run(
        [PROGRAM, f"--gtest_filter={pattern}", store.url()], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0 and "[       OK ]" in done.stdout, done.stdout + done.stderr


def test_every_registered_backend_has_a_store():
    registered = subprocess.check_output([PROGRAM, "--backends"], text=True).split()
    assert sorted(registered) == sorted(store.kind for store in STORES)


def test_contract(store):
    run_suite(store, "Every.*")


@pytest.mark.needs("ordered")
def test_contract_of_queues(store):
    run_suite(store, "Queued.*")


@pytest.mark.needs("leased")
def test_contract_of_leases(store):
    run_suite(store, "Leased.*")


def test_random_histories_follow_the_rule(store):
    run_suite(store, "Seeds/*")
