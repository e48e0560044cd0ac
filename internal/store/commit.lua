-- Commits a record if its version is still the one that was read.
--
-- KEYS: 1 the record, 2 its partition's guards, then whatever the writes name.
-- ARGV: 1 the version that was read (0: none), 2 the new version, 3 the same in
--       8 bytes, 4 a deadline in ms (0: none), 5 the number of the key of a
--       unique name (0: none), 6 the record's id, 7 the wake-up channel, 8 "1" to
--       publish only for a job, 9 the number of guards, the guards, and then the
--       writes. Each write is a command, the number of its key, the number of
--       its arguments, and those.
-- Returns {now, outcome, detail}. The detail of "ok" is how many replicas to wait for,
-- and that of "taken" is the owner, followed by the same.
--
-- An error does not undo a script's writes, so all checks come first.

local record, expected, operation, id = KEYS[1], ARGV[1], ARGV[3], ARGV[6]
local deadline, unique, guards = tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[9])

local stored = redis.call('HMGET', record, 'v', 'ops')
local version, operations = stored[1] or '0', stored[2] or ''
if version ~= expected then
  -- The client resends a script whose reply was lost.
  if string.find(operations, operation, 1, true) then return {now, 'ok', replicas_needed()} end
  return {now, 'conflict', ''}
end
if unique > 0 then
  local owner = redis.call('GET', KEYS[unique])
  if owner then return {now, 'taken', owner, replicas_needed()} end
end
if deadline > 0 and now >= deadline then
  return {now, 'conflict', ''}
end
if guards > 0 then
  for i, up in ipairs(redis.call('HMGET', KEYS[2], unpack(ARGV, 10, 9 + guards))) do
    if up then return {now, 'guarded', ARGV[9 + i]} end
  end
end

-- A full Redis refuses this first write, and lets a script finish once it has written.
redis.call('HSET', record, 'v', ARGV[2], 'ops', string.sub(operation .. operations, 1, 16 * 8))
if unique > 0 then redis.call('SET', KEYS[unique], id) end

local wake = id
local i = 10 + guards
while i <= #ARGV do
  local command, key, count = ARGV[i], tonumber(ARGV[i + 1]), tonumber(ARGV[i + 2])
  if command == 'JOB' then
    local kind, subject, due, keep = unpack(ARGV, i + 3, i + 6)
    if schedule(KEYS[key], KEYS[key + 1], subject, due, keep == '1') then wake = wake .. ' ' .. kind end
  else
    redis.call(command, KEYS[key], unpack(ARGV, i + 3, i + 2 + count))
  end
  i = i + 3 + count
end
if ARGV[8] ~= '1' or wake ~= id then redis.call('PUBLISH', ARGV[7], wake) end
return {now, 'ok', replicas_needed()}
