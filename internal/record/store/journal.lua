-- A partition's journal lists what the database is to have, in order. It is a hash.
-- Each entry is "TOKEN@TIME KIND SUBJECT [NAME]" under its number. The other fields are:
--
--   last     the newest number
--   mark     a number that the database is known to have reached
--   start    the number at which the last rebuild began the journal anew
--   guards   the "identity" of the partition's guards, which changes if Redis evicts them
--   evicted  set once a record turns out to have been evicted
--   closed, lease, steps, written   set during a rebuild; see rebuild.go
--
-- A script that begins with this file takes the guards and the journal as its last keys, and
-- the caller's latest mark as its last two arguments: a number, which is "" where there is no
-- database, and that entry. If the journal lacks the mark, Redis has lost writes.

local journal = table.remove(KEYS)
local guards_key = table.remove(KEYS)
local known_entry = table.remove(ARGV)
local known = table.remove(ARGV)

local function behind() return redis.error_reply('BEHIND the database') end

-- A full Redis lets a script go on once it has written, and takes this for a write.
local function even_if_full() redis.call('PERSIST', journal) end

-- Whoever rebuilds the partition gives "step N" and the value of "closed" in place of a mark.
-- The steps are counted, since Redis can lose some of them too.
local step = string.match(known, '^step (%d+)')
if step then
  local state = redis.call('HMGET', journal, 'closed', 'steps')
  if state[1] ~= known_entry or tonumber(state[2] or 0) < tonumber(step) then return behind() end
  even_if_full()
  redis.call('HSET', journal, 'steps', math.max(step + 1, tonumber(state[2] or 0)))
end

-- Returns the journal's own mark, or nil if Redis is behind the database.
-- A script that has read the guards' identity can pass it, or "" if they have none.
local function journal_mark(identity)
  if known == '' then return 0 end
  local state = redis.call('HMGET', journal, 'closed', 'mark', known, 'guards', 'evicted')
  local closed, mark, entry = state[1], tonumber(state[2] or 0), state[3]
  if state[5] or state[4] and state[4] ~= (identity or redis.call('HGET', guards_key, 'identity')) then return nil end
  if closed then return step and mark end
  if known == '0' or entry == known_entry or (not entry and tonumber(known) < mark) then return mark end
  return nil
end

-- From now on, the partition is behind if it loses its guards.
local function watch_guards()
  redis.call('HSETNX', guards_key, 'identity', time[1] .. '.' .. time[2])
  redis.call('HSET', journal, 'guards', redis.call('HGET', guards_key, 'identity'))
end

-- Appends an entry, and returns "NUMBER ENTRY". The entry gets the time, since a script that is resent
-- after a failover could otherwise put the database's mark back into a journal that has lost what came before it.
local function append(entry)
  entry = string.gsub(entry, '^(%w+)%S*', '%1@' .. time[1] .. '.' .. time[2], 1)
  local number = string.format('%.0f', redis.call('HINCRBY', journal, 'last', 1))
  redis.call('HSET', journal, number, entry)
  return number .. ' ' .. entry
end

-- A record's "lineage" has the token of each of its entries. Of two states of a
-- record, the later one has the other's lineage at the start of its own.
local function extend_lineage(record, token)
  redis.call('HSET', record, 'lineage', (redis.call('HGET', record, 'lineage') or '') .. token)
end

-- Whether a record that has a name by the database has not freed it since. An older release
-- frees a name without a word to the record, but is gone once the guards name the database.
local function still_has_name(record, name)
  if redis.call('EXISTS', record) == 0 then return true end
  return redis.call('HGET', record, 'name') == name and redis.call('HEXISTS', guards_key, 'database') == 1
end
