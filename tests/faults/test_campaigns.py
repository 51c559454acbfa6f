"""A short, seeded run on each set-up."""

import pytest

from faults.campaign import Plan, run_campaign
from support.dlock import BUILD
from support.stores import CLUSTERS


@pytest.mark.parametrize("seed, setup", enumerate(CLUSTERS, start=1))
def test_promises_hold_under_faults(tmp_path, setup, seed):
    verdict, report = run_campaign(Plan(setup, seed, faults=6, grants=100), tmp_path)
    assert not verdict.violations and verdict.grants >= 100, report


def test_build_with_a_late_deadline_is_caught(tmp_path):
    plan = Plan("redis", 1, faults=4, grants=0, binary=BUILD / "dlock_with_late_deadline", only_fault="stop dlock")
    verdict, report = run_campaign(plan, tmp_path)
    assert "overlap" in {violation.rule for violation in verdict.violations}, report
    assert "seed 1" in report and "last beat" in report
