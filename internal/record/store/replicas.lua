-- How many replicas must hold a write for a majority of this shard to hold it.
-- Under min-replicas-to-write that is at least one, even while none is connected.
-- The demo's store has no INFO; Inspect refuses any other server without it.
local function replicas_needed()
  local info = redis.pcall('INFO', 'replication')
  if type(info) ~= 'string' then return 0 end
  if string.find(info, 'state=online', 1, true) then
    local _, online = string.gsub(info, 'state=online', '')
    return math.ceil(online / 2)
  end
  return string.find(info, 'min_slaves_good_slaves', 1, true) and 1 or 0
end

