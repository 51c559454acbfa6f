-- The rest of the stored form of one lock: wake-ups, dropping claims, and whose the gate is.

local foreign = false -- Or the handle of what another client has put in the plain key.

local function score(key, id)
  return tonumber(call('ZSCORE', key, id))
end

-- The member at that rank, and its score.
local function at_rank(key, rank)
  local found = call('ZRANGE', key, rank, rank, 'WITHSCORES')
  return found[1], tonumber(found[2])
end

-- Lets one BLPOP on `key` return, now or within five seconds.
local function signal(key)
  if call('RPUSH', key, 1) > 1 then
    call('RPOP', key)
  end
  call('PEXPIRE', key, 5000)
end

local function wake(id)
  signal(stem .. 'wake:' .. id)
end

-- A field of the hash that lists ids.
local function each_id(field)
  return string.gmatch(call('HGET', claims_key, field) or '', '%S+')
end

local function wake_watchers(id)
  for watcher in each_id(id .. ':watchers') do
    wake(watcher)
  end
end

local function stop_watching(id)
  for blocker in each_id(id .. ':watching') do
    local field = blocker .. ':watchers'
    local watchers = call('HGET', claims_key, field)
    if watchers then
      call('HSET', claims_key, field, (string.gsub(watchers, id .. ' ', '')))
    end
  end
end

local function start_watching(id, blockers)
  local listed = table.concat(blockers, ' ')
  if call('HGET', claims_key, id .. ':watching') == listed then
    return
  end
  stop_watching(id)
  call('HSET', claims_key, id .. ':watching', listed)
  for _, blocker in ipairs(blockers) do
    local field = blocker .. ':watchers'
    call('HSET', claims_key, field, (call('HGET', claims_key, field) or '') .. id .. ' ')
  end
end

-- Returns whether it was there.
local function drop(id)
  wake_watchers(id)
  stop_watching(id)
  call('HDEL', claims_key, id, id .. ':version', id .. ':server', id .. ':shares', id .. ':try',
    id .. ':detached', id .. ':watchers', id .. ':watching')
  call('ZREM', leases_key, id)
  expiry_is_stale = true
  return call('ZREM', queue_key, id) == 1
end

-- Nil if there is no such claim.
local function version_of(id)
  return tonumber(call('HGET', claims_key, id .. ':version'))
end

-- Which of its owner's tries stored the claim. Nil if there is no such claim.
local function try_of(id)
  return tonumber(call('HGET', claims_key, id .. ':try'))
end

local function is_detached(id)
  return call('HEXISTS', claims_key, id .. ':detached') == 1
end

-- Someone has deleted or overwritten the gate. A holder with a job keeps its place until it has
-- stopped that job; a detached claim has no one to tell.
local function breach()
  for _, id in ipairs(call('ZRANGE', queue_key, 0, -1)) do
    if is_detached(id) then
      drop(id)
    else
      wake(id)
    end
  end
  call('HDEL', claims_key, 'gate')
end

-- Before every operation: drops what has expired, and finds out whose the gate is.
local function open_lock()
  if unused then
    return
  end
  -- With part of the lock evicted, a claim might never expire. The gate stays, as a foreign holder.
  if call('ZCARD', queue_key) ~= call('ZCARD', leases_key) then
    call('DEL', queue_key, leases_key, claims_key)
  end
  for _, id in ipairs(call('ZRANGEBYSCORE', leases_key, '-inf', digits(now))) do
    drop(id)
  end
  local kind = call('TYPE', lock_key).ok
  local value = kind == 'string' and call('GET', lock_key) or kind
  gate = call('HGET', claims_key, 'gate')
  if value ~= gate then
    if gate then
      breach()
    end
    gate = false
    foreign = kind ~= 'none' and 'foreign:' .. redis.sha1hex(value)
    expiry_is_stale = true
  end
end

-- After every operation: makes the gate and the other keys last as long as the longest lease.
local function close_lock()
  if not expiry_is_stale then
    return
  end
  local _, last_expiry = at_rank(leases_key, -1)
  if not last_expiry then
    call('DEL', claims_key, gate and lock_key or claims_key)
    gate = false
    return
  end
  keep_lock(digits(last_expiry), foreign)
end

local function next_token()
  return token_after(select(2, at_rank(queue_key, -1)) or 0)
end
