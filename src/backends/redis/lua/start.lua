-- The files of this folder are joined into one script, in the order of CMakeLists.txt. It stores
-- queues and leases; who holds is for the client to work out.
--
-- Lua makes every function anew on each run, and that costs more than the commands do. So the order
-- matters: the uncontended cases, here and in alone.lua, return before most functions are made.
--
-- ARGV is the operation, three arguments for restart.lua, and then the operation's own. The reply
-- is {result, gate, milliseconds left of the restart guard, the server's run}.

local call = redis.call
local name = ARGV[1]
local lock_key, queue_key, leases_key, claims_key = unpack(KEYS)
local stem = string.sub(queue_key, 1, -#'queue' - 1)

-- The plain lock key is a gate that keeps other clients out while there is any claim. Its value is
-- new each time that it is set, so a holder can tell that it has been open in between.
local gate = false

-- In an operation on the caller's own claim: that claim, with the further arguments in `rest`.
local function own_claim()
  local id, server, seen_gate, seen_run, restore, ticket, ttl, text, version, shares, holds_alone,
    try = unpack(ARGV, 5)
  return {
    id = id, ttl = tonumber(ttl), text = text, version = version, shares = shares,
    server = server, ticket = tonumber(ticket), gate = seen_gate, run = seen_run,
    restore = restore, holds_alone = holds_alone == '1', try = try, rest = {unpack(ARGV, 17)},
  }
end

-- The gate, if it is shut on this try of this claim and no other, and no one waits.
local function gate_if_alone(claim)
  local stored = call('HMGET', claims_key, 'gate', claim.id .. ':server', claim.id .. ':try')
  return stored[2] == claim.server and stored[3] == claim.try
    and redis.pcall('GET', lock_key) == stored[1] and call('ZCARD', queue_key) == 1
    and call('EXISTS', stem .. 'wanted') == 0 and stored[1]
end

if name == 'leave' then
  local claim = own_claim()
  local found = gate_if_alone(claim)
  -- A holder has not seen the gate of every Redlock node.
  if found and (claim.gate == found or claim.gate == '') then
    call('DEL', stem .. 'wake:' .. claim.id, unpack(KEYS))
    return {true, '', -1, ''}
  end
end
