-- The restart guard. A server that has just started may have forgotten a holder.

local guard, connection_age, connection_id = tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]

-- {closed_for: what is left of the guard, run: differs after a restart, started_us: or earlier}
local life

-- A plain search is several times as fast as a pattern's.
local function field_of(info, label)
  local _, last = string.find(info, label, 1, true)
  return last and string.match(info, '^%x+', last + 1)
end

local function life_from_info()
  local info = redis.pcall('INFO', 'server')
  local uptime = type(info) == 'string' and field_of(info, '\nuptime_in_seconds:')
  if not uptime then
    return nil
  end
  -- The uptime is a difference of whole seconds, so the start may be up to a second later.
  local clock_us = tonumber(field_of(info, '\nserver_time_usec:')) or now_us
  local started = (math.floor(clock_us / 1000000) - uptime) * 1000
  return {
    closed_for = math.max(started + 1000 + guard - now, 0),
    run = field_of(info, '\nrun_id:') or connection_id,
    started_us = started * 1000,
  }
end

-- Where INFO is denied. There are two copies of this script, and clients load the one that sets
-- `past_guard` only into a server that they have seen outlast the guard. A restart unloads it.
local function life_from_script_cache()
  return {
    closed_for = past_guard and 0 or math.max(guard - connection_age, 0),
    run = connection_id,
    started_us = 0,
  }
end

local function is_closed()
  if guard == 0 then
    return false
  end
  life = life or life_from_info() or life_from_script_cache()
  return life.closed_for > 0
end
