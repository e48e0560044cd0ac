package store

import (
	"time"
)

// writes are Redis commands for a script to run once its own checks have passed.
type writes struct {
	store     *Store
	partition Partition
	keys      []string
	args      []any
}

// runWritesSource runs them. Their keys start at KEYS[key], and at ARGV[arg] each has its
// command, the number of its arguments, and those. The command SCHEDULE takes three keys.
const runWritesSource = `
local function run_writes(key, arg)
  while key <= #KEYS do
    local count = tonumber(ARGV[arg + 1])
    if ARGV[arg] == 'SCHEDULE' then
      schedule(key, ARGV[arg + 2], ARGV[arg + 3], true)
      key = key + 2
    else
      redis.call(ARGV[arg], KEYS[key], unpack(ARGV, arg + 2, arg + 1 + count))
    end
    key, arg = key + 1, arg + 2 + count
  end
end
`

func newWritesScript(source string) script {
	return newJournalScript(scheduleSource + runWritesSource + source)
}

// newWrites starts with the script's own keys and arguments.
func (s *Store) newWrites(p Partition, keys []string, args ...any) *writes {
	return &writes{store: s, partition: p, keys: keys, args: args}
}

func (w *writes) add(command, key string, values ...any) {
	w.keys, w.args = append(w.keys, key), append(append(w.args, command, len(values)), values...)
}

func (w *writes) index(id string, indexes map[string]time.Time) {
	for name, score := range indexes {
		w.add("ZADD", w.store.indexKey(w.partition, name), milliseconds(score), id)
	}
}

func (w *writes) unindex(id string, indexes ...string) {
	for _, name := range indexes {
		w.add("ZREM", w.store.indexKey(w.partition, name), id)
	}
}

// put writes a whole record with its name, into a key that is empty.
func (w *writes) put(id string, f fields) {
	for name, value := range f {
		w.add("HSET", w.store.recordKey(w.partition, id), name, value)
	}
	if name := f[nameField]; name != "" {
		w.add("SET", w.store.nameKey(w.partition, name), id)
	}
}

func (w *writes) log(entries []string) {
	for _, entry := range entries {
		w.add("RPUSH", w.store.logKey(w.partition), entry)
	}
}

// schedule keeps a job that is already due sooner.
func (w *writes) schedule(job Job) {
	w.add("SCHEDULE", w.store.jobsKey(w.partition, job.Kind), job.Subject, job.due())
	w.keys = append(w.keys, w.store.leaseKey(w.partition, job.Kind), w.store.scheduledKey(w.partition))
}
