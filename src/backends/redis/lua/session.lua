-- What a process does with its own claim. Each operation returns false if the claim is not intact.

local operations = {}

-- A request on a connection that the caller has given up can arrive after any that it sent later.
-- So each names its try, and a later try replaces an earlier one whichever comes first.
local function own_operation(operation)
  return function()
    local claim = own_claim()
    local stored_by = not unused and call('HGET', claims_key, claim.id .. ':server')
    if stored_by and stored_by ~= claim.server then
      return redis.error_reply('TWIN ' .. stored_by)
    end
    local stored_try = stored_by and try_of(claim.id)
    if stored_try and stored_try > tonumber(claim.try) then
      return false
    elseif stored_try and stored_try < tonumber(claim.try) then
      drop(claim.id)
    end
    claim.stored = stored_by and score(queue_key, claim.id)
    return operation(claim, unpack(claim.rest))
  end
end

-- A Redlock node has holders only, all of one kind, so the first speaks for the rest.
local function has_room_for(claim)
  local first, ticket = at_rank(queue_key, 0)
  return not foreign and (not first or (ticket > 0 and ticket == claim.ticket)
    or (claim.shares == '1' and call('HGET', claims_key, first .. ':shares') == '1'))
end

local function place(claim)
  add(claim, claim.ticket, claim.ttl)
  claim.stored = claim.ticket
end

-- A request that comes after the claim was detached must leave its new lease alone.
local function prolong(claim)
  if not is_detached(claim.id) then
    set_lease(claim.id, claim.ttl)
  end
end

-- A holder that has not heard of its claim's removal yet must not undo it.
local function was_removed(claim)
  return call('EXISTS', stem .. 'removed:' .. claim.id) == 1
end

-- Gives a Redlock node a claim that a majority has, or the token that a vote there still lacks.
local function spread(claim)
  local latest = last_token()
  if claim.stored or (has_room_for(claim) and (claim.shares == '1' or latest <= claim.ticket)) then
    place(claim)
    set_last_token(math.max(latest, claim.ticket))
  end
end

-- Whether a claim that was last seen during `run` is missing only because of a restart, and no
-- one has been let in since.
local function was_forgotten(run, ticket)
  if not is_closed() or life.run == run or foreign then
    return false
  end
  local latest = last_token()
  return latest <= ticket or latest < life.started_us
end

-- Puts the claim back first, where the caller allows that and it is safe.
local function find_or_restore(claim)
  if claim.restore == 'where-free' and (claim.stored or 0) == 0 and not was_removed(claim) then
    spread(claim)
  end
  -- A waiter has seen no gate, and a holder has not seen that of every Redlock node.
  if claim.stored and (claim.gate == gate or claim.gate == 'none'
      or (claim.gate == '' and not foreign)) then
    return true
  end
  if claim.restore ~= 'after-restart' or not was_forgotten(claim.run, claim.ticket)
      or was_removed(claim) then
    return false
  end
  if not claim.stored then
    place(claim)
  end
  return true
end

-- All that was ahead of an exclusive holder had gone when it was granted, so what is there after a
-- restart has come back from a snapshot.
local function drop_revived(claim)
  for _, id in ipairs(call('ZRANGEBYSCORE', queue_key, '(0', '(' .. digits(claim.ticket))) do
    drop(id)
  end
end

local function is_intact(claim)
  local restarted = is_closed() -- Always asked: the caller keeps the server's run for next time.
  local intact = find_or_restore(claim)
  if intact and restarted and claim.holds_alone then
    drop_revived(claim)
  end
  return intact
end

local function renew(claim)
  local intact = is_intact(claim)
  if claim.stored then
    prolong(claim)
  end
  return intact
end

operations.join = own_operation(function(claim, limit)
  if is_closed() and not claim.stored then
    return false
  end
  if claim.stored then
    prolong(claim)
  else
    claim.ticket = next_token()
    set_last_token(claim.ticket)
    place(claim)
  end
  return view(claim, limit)
end)

operations.reenter = own_operation(function(claim, outer)
  is_closed()
  if not gate or not (claim.stored or version_of(outer)) then
    return false
  end
  if claim.stored then
    prolong(claim)
  else
    place(claim)
  end
  return true
end)

operations.look = own_operation(function(claim, limit)
  return is_intact(claim) and view(claim, limit)
end)

operations.renew = own_operation(function(claim)
  return renew(claim) and version_of(claim.id)
end)

operations.detach = own_operation(function(claim, ttl)
  if not is_intact(claim) then
    return false
  end
  call('HSET', claims_key, claim.id .. ':detached', 1)
  set_lease(claim.id, tonumber(ttl))
  return true
end)

operations.write_record = own_operation(function(claim, key, record, keep)
  if not is_intact(claim) then
    return false
  end
  call('SET', stem .. 'record:' .. key, record, 'PX', keep)
  call('SET', stem .. 'last-record', record, 'PX', keep)
  return true
end)

-- Redlock's waiters are not stored. They leave word that they want a notice, which wakes one.
local function announce_room()
  if call('EXISTS', stem .. 'wanted') == 1 then
    signal(stem .. 'room')
  end
end

operations.leave = own_operation(function(claim)
  local intact = is_intact(claim)
  call('DEL', stem .. 'wake:' .. claim.id)
  if drop(claim.id) then
    announce_room()
  end
  return intact
end)

-- `listed` is "HANDLE=VERSION ...", where an empty version stands for any. Returns the ids among
-- them and the milliseconds until the first can expire, or nothing if they are not as listed.
local function check_blockers(listed)
  local ids, soonest = {}, math.huge
  for handle, version in string.gmatch(listed, '(%S+)=(%d*)') do
    if handle == foreign then
      soonest = 0
    else
      local expiry = score(leases_key, handle)
      if not expiry or (version ~= '' and tonumber(version) ~= version_of(handle)) then
        return nil
      end
      ids[#ids + 1] = handle
      soonest = math.min(soonest, expiry - now)
    end
  end
  return ids, soonest
end

-- Sent ahead of a BLPOP.
operations.watch = own_operation(function(claim, blockers)
  local ids = claim.stored and check_blockers(blockers)
  if ids then
    start_watching(claim.id, ids)
  else
    wake(claim.id)
  end
  return true
end)

-- Sent behind it. Returns a view, or if nothing has changed, when to ask again.
operations.turn = own_operation(function(claim, blockers, limit)
  local unchanged, soonest = check_blockers(blockers)
  if unchanged and claim.stored then
    return soonest
  end
  return is_intact(claim) and view(claim, limit)
end)
