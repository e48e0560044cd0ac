-- A kind of job has two keys in each partition. The sorted set `jobs` scores
-- each subject by when it is due or, while leased, by when its lease ends. The
-- hash `leases` has "TOKEN FAILURES AGAIN" for a subject that is leased (else
-- TOKEN is "-") or has failed. AGAIN is "-", or the time for which the job was
-- scheduled anew during the lease: finishing then keeps it, so no wake-up is
-- lost and no two handlers work on one subject.
--
-- The partition's key `scheduled` changes whenever a job of any kind gets a new
-- time, so that a sweep can skip a partition in which none has.
--
-- Times stay strings where they are stored, because Lua rounds what it prints.

local function lease_of(leases, subject)
  local lease = redis.call('HGET', leases, subject)
  if not lease then return '-', '0', '-' end
  return string.match(lease, '(%S+) (%S+) (%S+)')
end

local function earlier(a, b)
  if a == '-' or (b ~= '-' and tonumber(b) < tonumber(a)) then return b end
  return a
end

local scheduled_changed = false

-- Those three keys start at KEYS[key]. due is ms, "0" for now or "-" for never. Returns
-- whether the job needs a wake-up, because the next sweep might come too late for it.
local function schedule(key, subject, due, keep_earlier)
  local jobs, leases, scheduled = KEYS[key], KEYS[key + 1], KEYS[key + 2]
  if due == '0' then due = string.format('%.0f', now) end
  local token, failures, again = lease_of(leases, subject)
  if token ~= '-' then
    if keep_earlier then due = earlier(due, again) end
    redis.call('HSET', leases, subject, token .. ' ' .. failures .. ' ' .. due)
    return false
  end
  if due == '-' then
    redis.call('ZREM', jobs, subject)
    if failures ~= '0' then redis.call('HDEL', leases, subject) end
    return false
  end
  local moved = true
  if keep_earlier then
    moved = redis.call('ZADD', jobs, 'LT', 'CH', due, subject) == 1
  else
    redis.call('ZADD', jobs, due, subject)
  end
  if moved and not scheduled_changed then
    redis.call('SET', scheduled, time[1] .. '.' .. time[2])
    scheduled_changed = true
  end
  return tonumber(due) <= now + 500
end

