-- Reading the queue. An entry is {id, ticket, version, text, milliseconds left}.

local function read_entry(id)
  local stored = call('HMGET', claims_key, id .. ':version', id)
  return {id, score(queue_key, id), tonumber(stored[1]) or 0, stored[2] or '',
    score(leases_key, id) - now - 1}
end

local function foreign_entries()
  return {foreign and {foreign, 0, 0, '', call('PTTL', lock_key)} or nil}
end

local function entries()
  local found = foreign_entries()
  for _, id in ipairs(call('ZRANGE', queue_key, 0, -1)) do
    found[#found + 1] = read_entry(id)
  end
  return found
end

-- For a claim behind `ahead`: the index of the nearest entry that it needs, and how many places of
-- the front.
local function needs_of(claim, limit, ahead)
  if claim.shares ~= '1' then
    return #ahead, limit
  end
  for index = #ahead, 1, -1 do
    if call('HGET', claims_key, ahead[index] .. ':shares') ~= '1' then
      local is_semaphore = string.find(read_entry(ahead[index])[4], '"limit":', 1, true)
      return index, is_semaphore and math.huge or 1
    end
  end
  return 0, 1
end

-- The View of core/backend.h. A run of unread entries is one string: 'unread' or 'shared', and ids.
local function view(claim, limit)
  -- A write, so that WAIT tells whether this server still has its replicas when it grants.
  expiry_is_stale = true
  local ticket = digits(claim.stored)
  -- Redlock's votes have the ticket 0, and hold nothing.
  local ahead = call('ZRANGEBYSCORE', queue_key, '(0', '(' .. ticket)
  local nearest, places = needs_of(claim, tonumber(limit) or 1, ahead)
  local found, done, last_ticket = foreign_entries(), 0, nil
  while done < #ahead do
    local entry = read_entry(ahead[done + 1])
    places = places - (entry[2] == last_ticket and 0 or 1)
    if places < 0 then
      break
    end
    found[#found + 1], done, last_ticket = entry, done + 1, entry[2]
  end
  if done < nearest - 1 then
    found[#found + 1] = 'unread ' .. table.concat(ahead, ' ', done + 1, nearest - 1)
  end
  if done < nearest then
    found[#found + 1], done = read_entry(ahead[nearest]), nearest
  end
  if done < #ahead then
    found[#found + 1] = 'shared ' .. table.concat(ahead, ' ', done + 1)
  end
  for _, id in ipairs(call('ZRANGEBYSCORE', queue_key, ticket, ticket)) do
    found[#found + 1] = read_entry(id)
  end
  return found
end
