-- How a Redlock node grants: a vote, which has no ticket yet, and then its confirmation.

-- Returns the least token that this node accepts, the entries that refuse the claim, or false
-- while the restart guard lasts.
operations.vote = own_operation(function(claim, ttl)
  if (claim.stored or 0) > 0 then
    return false -- Its own confirmation has overtaken it.
  end
  if not claim.stored and not has_room_for(claim) then
    call('SET', stem .. 'wanted', 1, 'PX', 5000)
    return entries()
  end
  if is_closed() then
    return false
  end
  add(claim, 0, tonumber(ttl))
  return next_token()
end)

operations.confirm = own_operation(function(claim)
  if claim.shares == '1' then
    -- Readers that vote together can pick one token. Two majorities meet, so one must try again.
    local ticket = digits(claim.ticket)
    if (call('ZRANGEBYSCORE', queue_key, ticket, ticket)[1] or claim.id) ~= claim.id then
      return false
    end
    announce_room() -- The next waiter may be a reader too.
  end
  return renew(claim) and view(claim)
end)

-- With no notice: waiters that woke each other with their failures would never rest.
function operations.withdraw(id, try)
  return (try_of(id) or 0) <= tonumber(try) and drop(id)
end
