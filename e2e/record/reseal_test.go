package record

import (
	"fmt"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

const (
	keysVariable = "GATEPOST_ENCRYPTION_KEYS="
	retiredKey   = "9j5bbZL/UNyUoGKX64Gq7Ojad7a8LLu2z1PV/yleMRE="
	freshKey     = "r1Yk0v7mJ3uQx8TgW5cZpE2aHn6LsB9dFo4iKw+XeUM="
)

func TestAfterAResealTheDatabaseNeedsOnlyTheNewKey(t *testing.T) {
	t.Parallel()
	testenv.EachDatabase(t, func(t *testing.T, url string) {
		i := prepare(t, url, config)
		host := i.serveOn(i.newHost(keysVariable + retiredKey))
		open := i.ask("open", "refund").ID
		i.Click(i.Ana, open, "Approve")
		i.Await(open, "approved")
		ran := map[string]string{}
		for n := range 40 { // more than one page
			key := fmt.Sprint("key ", n)
			ran[key] = i.ask(key, "note").ID
			i.finish(ran[key])
		}
		ran["last"] = i.ranAndLeft("last")

		i.serveOn(host, keysVariable+freshKey+","+retiredKey)
		i.Contains(i.runOn(host, 0, "keys", "reseal"), "the others can leave")
		i.Contains(i.runOn(host, 0, "keys", "reseal"), "Resealed 0 of")

		i.serveOn(host, keysVariable+freshKey)
		i.runOn(host, 0, "audit", "verify")
		host.Stop()
		i.flush() // so that the root and the copies, too, must come from the database
		i.serveOn(host)
		for key, id := range ran {
			i.stillNames(key, id)
		}
		i.finish(open)
		i.runOn(host, 0, "audit", "verify")
	})
}

func TestAnUnnamedFileFollowsAResealThatRanOnAnotherHost(t *testing.T) {
	t.Parallel()
	i := prepare(t, "", config)
	host := i.serveOn(i.newHost(keysVariable + retiredKey))
	id := i.ask("key", "note").ID
	i.finish(id)
	both := keysVariable + freshKey + "," + retiredKey
	i.serveOn(host, both)
	i.runOn(i.newHost(both), 0, "keys", "reseal")

	i.serveOn(host, keysVariable+freshKey)
	i.awaitFilled("sqlite:"+fileOf(host), "file")
	host.Stop()
	i.flush()
	i.serveOn(host)
	i.stillNames("key", id)
}
