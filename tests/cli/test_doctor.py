"""What doctor does on every store. Each store's own findings are tested in its folder."""


def test_it_describes_the_store(dlock, store):
    result = dlock("doctor", "--json")
    report = result.json
    assert list(report) == "backend version class members round_trip_ms trial_lock_ms findings safe".split()
    assert report["class"] in ("one-host", "efficiency", "correctness")
    assert len(report["members"]) == max(len(store.servers), 1) and report["trial_lock_ms"] > 0
    risks = [finding for finding in report["findings"] if finding["level"] == "risk"]
    assert result.status == (1 if risks else 0) and report["safe"] == (not risks)
    assert all(risk["remedy"] for risk in risks)

    text = dlock("doctor").expect(result.status).out
    assert "trial lock" in text and ("RISK" in text) == bool(risks)
