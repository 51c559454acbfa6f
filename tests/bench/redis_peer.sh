#!/bin/sh
# The usual hand-made lock. Usage: redis_peer.sh PORT NAME COMMAND...
port=$1 name=$2
shift 2
until [ "$(redis-cli -h 127.0.0.1 -p "$port" SET "$name" $$ NX PX 30000)" = OK ]; do
  sleep 0.1
done
"$@"
status=$?
redis-cli -h 127.0.0.1 -p "$port" EVAL \
  'if redis.call("GET", KEYS[1]) == ARGV[1] then return redis.call("DEL", KEYS[1]) end' \
  1 "$name" $$ > /dev/null
exit $status
