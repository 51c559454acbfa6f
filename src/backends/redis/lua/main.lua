-- What anyone may do with a claim, and the entry point.

function operations.read()
  is_closed() -- For the reply: until the guard ends, a claim that is missing may come back.
  -- While a Cluster moves the slot, a key that is missing is an error.
  local record = redis.pcall('GET', stem .. 'last-record')
  return {entries(), type(record) == 'string' and record}
end

function operations.read_record(key)
  return call('GET', stem .. 'record:' .. key)
end

-- A Redlock node that has missed an update takes the next one.
function operations.update(id, version, text)
  if (version_of(id) or math.huge) > tonumber(version) then
    return false
  end
  wake(id)
  wake_watchers(id)
  call('HSET', claims_key, id, text, id .. ':version', version + 1)
  return true
end

function operations.extend(id, ttl)
  if not is_detached(id) then
    return false
  end
  set_lease(id, tonumber(ttl))
  return true
end

function operations.remove(handle, remember)
  call('SET', stem .. 'removed:' .. handle, 1, 'PX', remember)
  if handle == foreign then
    call('DEL', lock_key)
    foreign = false
  elseif score(queue_key, handle) then
    wake(handle)
    drop(handle)
  else
    return false
  end
  announce_room()
  return true
end

if name ~= 'join' and name ~= 'vote' then
  -- A write that changes nothing. A replica refuses it, and a server that is out of memory lets a
  -- script go on once it has written, so holders can still renew and release.
  call('ZREM', leases_key, '')
end
open_lock()
local result = operations[name](unpack(ARGV, 5))
close_lock()
if type(result) == 'table' and result.err then
  return result
end
return reply(result)
