-- Grants of a lock that no one else has or wants. They do what session.lua and votes.lua would.

local function reply(result)
  return {result or false, gate or '', life and life.closed_for or -1, life and life.run or ''}
end

if unused and (name == 'join' or name == 'vote') and not is_closed() then
  local claim = own_claim()
  local token = token_after(0)
  if name == 'vote' then
    keep_lock(add(claim, 0, tonumber(claim.rest[1])))
  else
    set_last_token(token)
    keep_lock(add(claim, token, claim.ttl))
  end
  return reply(token)
end

-- The reply need not name the server's run: it was open at the vote, so a holder that later finds
-- it closed knows that it has restarted.
if name == 'confirm' then
  local claim = own_claim()
  gate = gate_if_alone(claim)
  if gate and claim.restore == 'where-free' and call('ZSCORE', queue_key, claim.id) == '0' then
    set_last_token(math.max(last_token(), claim.ticket))
    call('ZADD', queue_key, digits(claim.ticket), claim.id)
    keep_lock(set_lease(claim.id, claim.ttl))
    return reply(claim.ticket)
  end
  gate = false
end
