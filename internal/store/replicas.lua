-- How many replicas must hold a write for a majority of this shard to hold it.
-- Under min-replicas-to-write that is at least one, even while none is connected.
-- The demo's store has no INFO; Inspect refuses any other server without it.
local function replicas_needed()
  local info = redis.pcall('INFO', 'replication')
  if type(info) ~= 'string' then return 0 end
  local _, online = string.gsub(info, 'state=online', '')
  if online == 0 and string.find(info, 'min_slaves_good_slaves', 1, true) then return 1 end
  return math.ceil(online / 2)
end

