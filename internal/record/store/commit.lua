-- Commits a record if its version is still the one that was read.
--
-- KEYS: 1 the record, 2 its partition's guards, 3 its log; a unique name, if one is
--       taken or freed, and the record that has it by the database; the indexes to
--       leave; those to join; three for each job.
-- ARGV: 1 the version that was read (0: none), 2 the new version, 3 the same in
--       8 bytes, 4 a deadline in ms (0: none), 5 the record's id, 6 the wake-up
--       channel, 7 "1" to publish only for a job, 8 "take", "free" or "" for the
--       name, 9 to 13 the numbers of guards, fields, log entries, indexes to
--       leave and indexes to join, 14 the config that must be in force ("": any),
--       15 the name to take, 16 its owner by the database, 17 the token "moved"
--       from before that was asked, or "any", 18 the database's id, 19 a Witness
--       or "if copied", 20 a token for the journal, 21 "1" to write even to a full Redis,
--       22 "1" to refuse a record that an older release has made since the upgrade.
--       Then the guards, each field and its value, the entries, the scores, and
--       four values for each job.
-- Returns {now, outcome, detail}. The detail of "ok" is how many replicas to wait for,
-- and the journal's entry or "". After a new entry come the one before it, and
-- the record's fields that are not sealed. That of "taken" is the owner, and how many replicas.
--
-- An error does not undo a script's writes, so all checks come first.

local record, expected, history_entry, deadline, id, naming = KEYS[1], ARGV[1], ARGV[3], ARGV[4], ARGV[5], ARGV[8]
local guards = 23
local fields = guards + ARGV[9]
local entries = fields + 2 * ARGV[10]
local scores = entries + ARGV[11]

local state = redis.call('HMGET', KEYS[2], 'config', 'database', 'moved', 'identity', unpack(ARGV, guards, fields - 1))
if not journal_mark(state[4] or '') then return behind() end
local awaited = 'await:' .. ARGV[18]
local stored = redis.call('HMGET', record, 'v', 'ops', 'lineage', awaited, 'format', 'name')
local version, history = stored[1] or '0', stored[2] or ''
if version ~= expected then
  -- The client resends a script whose reply was lost.
  if string.find(history, history_entry, 1, true) then return {now, 'ok', replicas_needed(), stored[4] or ''} end
  return {now, stored[1] and 'conflict' or 'absent', ''}
end
-- The upgrade gave a lineage to each record with parts, and this release gives a format to each that it writes.
if ARGV[22] == '1' and stored[1] and not stored[3] and not stored[5] and redis.call('HLEN', record) > 3 then
  return {now, 'older', id}
end
if state[2] and state[2] ~= ARGV[18] and not step then return {now, 'database', ''} end
if ARGV[17] ~= 'any' and (state[3] or '') ~= ARGV[17] then return {now, 'moved', state[3] or ''} end
if naming == 'take' then
  if ARGV[16] ~= '' and still_has_name(KEYS[5], ARGV[15]) then return {now, 'taken', ARGV[16], 0} end
  local owner = redis.call('GET', KEYS[4])
  if owner then return {now, 'taken', owner, replicas_needed()} end
end
if deadline ~= '0' and now >= tonumber(deadline) then
  return {now, 'conflict', ''}
end
if ARGV[14] ~= '' and state[1] ~= ARGV[14] then
  return {now, 'config', ''}
end
for i = 5, #state do
  if state[i] and state[i] ~= 'older releases' then return {now, 'guarded', ARGV[guards + i - 5]} end
end

-- A full Redis refuses the first write, and lets a script finish once it has written.
if ARGV[21] == '1' then even_if_full() end
history = string.sub(history_entry .. history, 1, 16 * 8)
local values = {'v', ARGV[2], 'ops', history, 'format', '2'}
local function set(field, value)
  values[#values + 1] = field
  values[#values + 1] = value
end
for i = fields, entries - 1, 2 do set(ARGV[i], ARGV[i + 1]) end
if naming == 'take' then set('name', ARGV[15]) end
local witness, entry, previous, unsealed = ARGV[19], '', nil, nil
if known ~= '' and witness ~= '' and (witness ~= 'if copied' or stored[3]) then
  entry = append(ARGV[20] .. (witness == 'claim' and ' claim ' or ' copy ') .. id)
  previous = redis.call('HGET', journal, string.format('%.0f', string.match(entry, '%d+') - 1)) or ''
  local lineage, name = (stored[3] or '') .. ARGV[20], naming == 'take' and ARGV[15] or naming == '' and stored[6]
  unsealed = {'v', ARGV[2], 'ops', history, 'format', '2', 'lineage', lineage, name and 'name' or nil, name or nil}
  set('lineage', lineage)
  if witness == 'copy' or witness == 'claim' then set(awaited, entry) end
end
-- Lua unpacks only some thousands of values at once.
for i = 1, #values, 1000 do
  redis.call('HSET', record, unpack(values, i, math.min(i + 999, #values)))
end
for i = entries, scores - 1, 1000 do
  redis.call('RPUSH', KEYS[3], unpack(ARGV, i, math.min(i + 1000, scores) - 1))
end
if naming == 'take' then
  redis.call('SET', KEYS[4], id)
elseif naming == 'free' then
  redis.call('DEL', KEYS[4])
  redis.call('HDEL', record, 'name')
end

local key, arg = naming == '' and 4 or 6, scores
for _ = 1, ARGV[12] + 0 do
  redis.call('ZREM', KEYS[key], id)
  key = key + 1
end
for _ = 1, ARGV[13] + 0 do
  redis.call('ZADD', KEYS[key], ARGV[arg], id)
  key, arg = key + 1, arg + 1
end
local wake = id
for i = arg, #ARGV, 4 do
  if schedule(key, ARGV[i + 1], ARGV[i + 2], ARGV[i + 3] == '1') then wake = wake .. ' ' .. ARGV[i] end
  key = key + 3
end
if ARGV[7] ~= '1' or wake ~= id then redis.call('PUBLISH', ARGV[6], wake) end
return {now, 'ok', replicas_needed(), entry, previous, unsealed}
