// Command floor is the least that a gate on HTTP and Redis could do: four
// routes, each one Lua script. It has no keys, policy, encryption, audit or Slack.
//
//	floor LISTEN REDIS
package main

import (
	"io"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/redis/go-redis/v9"
)

// Each script has the keys of the request and of the deadlines, and the
// arguments id, body and deadline. It returns nil from the wrong status.
var scripts = map[string]string{
	"create": `
if redis.call('EXISTS', KEYS[1]) == 1 then return end
redis.call('HSET', KEYS[1], 'status', 'pending', 'args', ARGV[2])
redis.call('ZADD', KEYS[2], ARGV[3], ARGV[1])
return ''`,
	"decide": `
if redis.call('HGET', KEYS[1], 'status') ~= 'pending' then return end
redis.call('HSET', KEYS[1], 'status', 'approved', 'by', ARGV[2])
redis.call('ZREM', KEYS[2], ARGV[1])
return ''`,
	"claim": `
if redis.call('HGET', KEYS[1], 'status') ~= 'approved' then return end
redis.call('HSET', KEYS[1], 'status', 'running')
return redis.call('HGET', KEYS[1], 'args')`,
	"result": `
if redis.call('HGET', KEYS[1], 'status') ~= 'running' then return end
redis.call('HSET', KEYS[1], 'status', 'succeeded', 'output', ARGV[2])
return ''`,
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: floor LISTEN REDIS")
	}
	store := redis.NewClient(&redis.Options{Addr: os.Args[2]})
	for step, source := range scripts {
		script := redis.NewScript(source)
		http.HandleFunc("POST /"+step+"/{id}", func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			if err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
				return
			}
			id, deadline := r.PathValue("id"), time.Now().Add(time.Hour).UnixMilli()
			answer, err := script.Run(r.Context(), store, []string{"request:" + id, "deadlines"}, id, body, deadline).Text()
			if err != nil {
				http.Error(w, err.Error(), http.StatusConflict)
				return
			}
			_, _ = io.WriteString(w, answer)
		})
	}
	log.Fatal(http.ListenAndServe(os.Args[1], nil))
}
