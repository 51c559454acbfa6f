-- The clock, the token counter, and the writes that store a claim.

local time = call('TIME')
local now_us = time[1] * 1000000 + time[2]
local now = math.floor(now_us / 1000)

-- Whether there was nothing at all when this run began.
local unused = call('EXISTS', unpack(KEYS)) == 0

local expiry_is_stale = false

-- Lua would round a large number on its way into a string.
local function digits(number)
  return string.format('%.0f', number)
end

local function last_token()
  return tonumber(call('GET', stem .. 'token')) or 0
end

local function token_after(last_ticket)
  return math.max(last_token() + 1, last_ticket + 1, now_us)
end

-- The counter may go once the clock is well past it: from then on the clock keeps tokens rising.
local function set_last_token(token)
  local ahead = math.max(token - now_us, 0) / 1000
  call('SET', stem .. 'token', digits(token), 'PX', digits(ahead + 600000))
end

-- Returns when it ends.
local function set_lease(id, ttl)
  -- `now` is rounded down, and a lease must not be short.
  local expiry = digits(now + 1 + ttl)
  call('ZADD', leases_key, expiry, id)
  expiry_is_stale = true
  return expiry
end

-- Returns when its lease ends.
local function add(claim, ticket, ttl)
  local id = claim.id
  call('ZADD', queue_key, digits(ticket), id)
  call('HSET', claims_key, id, claim.text, id .. ':version', claim.version,
    id .. ':server', claim.server, id .. ':shares', claim.shares, id .. ':try', claim.try)
  return set_lease(id, ttl)
end

-- Makes the lock's keys last until `expiry`. Shuts the gate, unless another client has the key.
local function keep_lock(expiry, foreign)
  if not gate and not foreign then
    gate = 'dlock:' .. digits(now_us)
    call('SET', lock_key, gate)
    call('HSET', claims_key, 'gate', gate)
  end
  for index = gate and 1 or 2, #KEYS do
    call('PEXPIREAT', KEYS[index], expiry)
  end
end
