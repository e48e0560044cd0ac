-- A partition's journal lists what the database is to have, in order. It is a hash. Each
-- entry is "TOKEN KIND SUBJECT [NAME]" under its number, "last" is the newest number, and
-- "mark" is one that the database is known to have reached. "closed" is set during a rebuild.
--
-- A script that begins with this file takes the journal as its last key, and the
-- caller's latest mark as its last two arguments: a number, which is "" where there is no
-- database, and that entry. If the journal lacks the mark, Redis has lost writes.

local journal = table.remove(KEYS)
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
local function journal_mark()
  if known == '' then return 0 end
  local state = redis.call('HMGET', journal, 'closed', 'mark', known)
  local closed, mark, entry = state[1], tonumber(state[2] or 0), state[3]
  if closed then return step and mark end
  if known == '0' or entry == known_entry or (not entry and tonumber(known) < mark) then return mark end
  return nil
end

-- Appends an entry, and returns its number as text.
local function append(entry)
  local number = string.format('%.0f', redis.call('HINCRBY', journal, 'last', 1))
  redis.call('HSET', journal, number, entry)
  return number
end

-- A record's "lineage" has the token of each of its entries. Of two states of a
-- record, the later one has the other's lineage at the start of its own.
local function extend_lineage(record, token)
  redis.call('HSET', record, 'lineage', (redis.call('HGET', record, 'lineage') or '') .. token)
end

