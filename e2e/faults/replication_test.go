//go:build linux

package faults

import (
	"encoding/json"
	"net/http"
	"slices"
	"syscall"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestOnlyWhatRedisReplicatedIsAcknowledged(t *testing.T) {
	t.Parallel()
	for _, setup := range replicatedSetups {
		t.Run(setup.name, func(t *testing.T) {
			t.Parallel()
			db := setup.redis(t)
			s := stack.Start(t, stack.Options{Config: "defaults: {channel: C0APPROVALS, approvers: [U0ANA], lease: 1h}", Env: db.env()})
			rejectedID, keptID, lostID := askForThree(s)
			master, replica := db.holderOf(t, keptID)
			card := s.Message("#approvals")
			for _, id := range []string{keptID, lostID} {
				button, _ := buttonFor(&call{ids: []string{id}}, card, "Approve")
				s.Eventually("the approval", func() bool { return s.Ana.Press(card, button) == nil && statusOf(s, id) == approved })
			}
			var form slacksim.View
			s.Eventually("the form", func() (ok bool) {
				form, ok = open(s.Context(), s.Ana, card, &call{ids: []string{rejectedID}}, "Reject")
				return ok
			})
			form.Values[form.Inputs()[0].BlockID] = []string{"Not this one."}

			// The second try finds its own write on the master, and must wait all the same.
			unacknowledged := func(id, claimant string) {
				t.Helper()
				for try := range 2 {
					if reply := s.Claim(id, claimant); reply.Status != http.StatusServiceUnavailable {
						t.Fatalf("try %d at a claim that is not replicated got %d %s", try+1, reply.Status, reply.Body)
					}
				}
			}
			claimed := func(id, claimant string) func() bool {
				return func() bool { return s.Claim(id, claimant).Status == http.StatusOK }
			}
			replica.signal(syscall.SIGSTOP)
			unacknowledged(keptID, "first")
			replica.signal(syscall.SIGCONT)
			s.Eventually("the claim, once the replica is back", claimed(keptID, "first"))

			_, err := db.masters()
			must(t, err)
			master.proxy.cut.Store(true)
			unacknowledged(lostID, "first")
			for try := range 2 {
				if objections, err := s.Ana.SubmitChecked(form); err == nil && len(objections) == 0 {
					t.Fatalf("try %d at a rejection that is not replicated closed its form", try+1)
				}
			}
			must(t, db.promote(master, replica))

			s.Eventually("the unacknowledged claim to be free again", claimed(lostID, "second"))
			s.Eventually("the acknowledged claim to stand", claimed(keptID, "first"))
			s.Eventually("a second claimant to be refused", func() bool { return s.Claim(keptID, "second").Status == http.StatusConflict })
			s.Eventually("the unacknowledged rejection to be gone", func() bool { return statusOf(s, rejectedID) == pending })
			s.Lacks(s.Sim.Latest(card).Text(), "Rejected")
		})
	}
}

// askForThree makes a batch, so that the requests share a master.
func askForThree(s *stack.Stack) (first, second, third string) {
	const call = `{"tool": "refund", "args": {}}`
	var batch struct{ Requests []view }
	s.Eventually("the batch", func() bool {
		reply := s.Send(http.MethodPost, "/v1/batches", `{"calls": [`+call+","+call+","+call+`]}`, "Idempotency-Key", "three")
		return json.Unmarshal([]byte(reply.Body), &batch) == nil && len(batch.Requests) == 3
	})
	return batch.Requests[0].ID, batch.Requests[1].ID, batch.Requests[2].ID
}

// statusOf is empty while the service is unavailable.
func statusOf(s *stack.Stack, id string) string {
	var seen view
	_ = json.Unmarshal([]byte(s.Send(http.MethodGet, "/v1/requests/"+id, "").Body), &seen)
	return seen.Status
}

func (db *topology) holderOf(t *testing.T, id string) (master, replica *server) {
	at := slices.IndexFunc(db.shards, func(shard []*server) bool { return len(shard[0].client.Keys(background, "*:r:"+id).Val()) > 0 })
	master, replica, err := db.roles(db.shards[at])
	must(t, err)
	return master, replica
}
