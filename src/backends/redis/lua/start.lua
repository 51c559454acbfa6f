-- The files of this folder are joined into one script, in the order of CMakeLists.txt. It stores
-- queues and leases; who holds is for the client to work out.
--
-- ARGV is the operation, three arguments for restart.lua, and then the operation's own. The reply
-- is {result, gate, milliseconds left of the restart guard, the server's run}.

local call = redis.call
local lock_key, queue_key, leases_key, claims_key = unpack(KEYS)
local stem = string.sub(queue_key, 1, -#'queue' - 1)

-- Most releases are of a lock's only claim, which no one waits for. Lua makes every function below
-- anew on each run, and that would be most of their cost.
if ARGV[1] == 'leave' then
  local id, server, seen_gate = ARGV[5], ARGV[6], ARGV[7]
  local stored = call('HMGET', claims_key, 'gate', id .. ':server')
  if stored[1] == seen_gate and stored[2] == server and redis.pcall('GET', lock_key) == seen_gate
      and call('ZCARD', queue_key) == 1 and call('EXISTS', stem .. 'wanted') == 0 then
    call('DEL', stem .. 'wake:' .. id, unpack(KEYS))
    return {true, '', -1, ''}
  end
end
