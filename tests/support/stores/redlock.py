"""Five independent Redis servers."""

from pathlib import Path

from support.stores.redis import PERMISSIONS, GuardedRedisStore, RedisFamily


class RedlockStore(RedisFamily):
    kind = "redlock"
    scheme = "redlock"
    ordered = False
    round_trips = 3
    spare_servers = 2

    def __init__(self, directory: Path):
        super().__init__(directory)
        for _ in range(5):
            self.add_node()


class GuardedRedlockStore(RedlockStore):
    """Its nodes can be killed and restarted under holders whose TTL is at most 3 s."""

    restart_guard = GuardedRedisStore.restart_guard
    config = GuardedRedisStore.config


class RedlockAuthStore(RedlockStore):
    permissions = PERMISSIONS


class RedlockTlsStore(RedlockStore):
    scheme = "redlocks"
    secure = True
