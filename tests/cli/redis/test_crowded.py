"""A Redis that is mostly used for other things."""

from support.stores.redis import RedisStore


def test_list_pages_through_a_million_other_keys(start, local):
    store = start(RedisStore)
    store.node.run("EVAL", "for i = 1, 1000000 do redis.call('SET', 'other:' .. i, '') end", 0)
    dlock = local.via(store.url())
    dlock.hold("a", "b")
    assert dlock("list", "--names").expect(0).out == "a\nb\n"
    calls = store.node.admin.info("commandstats")
    assert "cmdstat_keys" not in calls and calls["cmdstat_scan"]["calls"] >= 100
