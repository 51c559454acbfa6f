"""A Redis that is mostly used for other things."""

from support.stores.redis import RedisStore


def test_list_pages_through_a_million_other_keys(start, local):
    store = start(RedisStore)
    for batch in range(50):
        store.node.run("EVAL", "for i = 1, 20000 do redis.call('SET', ARGV[1] .. i, '') end", 0, f"other:{batch}:")
    dlock = local.via(store.url())
    dlock.hold("a", "b")
    assert dlock("list", "--names").expect(0).out == "a\nb\n"
    calls = store.node.admin.info("commandstats")
    assert "cmdstat_keys" not in calls and calls["cmdstat_scan"]["calls"] >= 100
