-- Returns nil where scripts may not read it, as in the demo's store and some managed services. Inspect warns of that.
local function replication_info()
  local info = redis.pcall('INFO', 'replication')
  return type(info) == 'string' and string.find(info, 'role:', 1, true) and info or nil
end

-- How many replicas must hold a write for a majority of this shard to hold it.
-- Under min-replicas-to-write that is at least one, even while none is connected.
local function replicas_needed()
  local info = replication_info()
  if not info then return 0 end
  if string.find(info, 'state=online', 1, true) then
    local _, online = string.gsub(info, 'state=online', '')
    return math.ceil(online / 2)
  end
  return string.find(info, 'min_slaves_good_slaves', 1, true) and 1 or 0
end

