// Package audit is the tamper-evident record: rows chained by hash for each
// subject, and signed checkpoints that chain the hashes of each partition.
package audit

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Actor is who did something: a person, an agent, or a part of Gatepost.
type Actor struct {
	// ID is a Slack user id, "agent:NAME", "policy", "scheduler" or "operator".
	ID    string `json:"actor"`
	Name  string `json:"actor_name,omitempty"`
	Email string `json:"actor_email,omitempty"`
	// For is the user id of the absent person for whom a deputy acted.
	For      string `json:"deputy_for,omitempty"`
	ForName  string `json:"deputy_for_name,omitempty"`
	ForEmail string `json:"deputy_for_email,omitempty"`
}

// Change is one argument before and after an edit. A missing side means that
// the argument was added or removed.
type Change struct {
	Name   string          `json:"name"`
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
}

// Row is one event. Its hash is that of its stored bytes, which a later
// release can check without knowing its fields.
type Row struct {
	Subject string    `json:"subject"`
	Seq     int       `json:"seq"`
	Type    string    `json:"type"`
	At      time.Time `json:"at"`
	Actor

	Rule       string `json:"rule,omitempty"`
	PolicyHash string `json:"policy_hash,omitempty"`
	// Status is the request's status after the event.
	Status   string `json:"status,omitempty"`
	Revision int    `json:"revision,omitempty"`
	// Digest is the hash of the part that the event concerns: the call, a
	// revision's arguments, its evidence or an output. It ties that part into the chain.
	Digest   string   `json:"digest,omitempty"`
	Decision string   `json:"decision,omitempty"`
	By       []Actor  `json:"by,omitempty"`
	Message  string   `json:"message,omitempty"`
	Changes  []Change `json:"changes,omitempty"`
	// Approvers are who was asked, or who was added.
	Approvers []string `json:"approvers,omitempty"`
	// RequesterUnknown is set where the rule forbids self-approval but nobody was named.
	RequesterUnknown bool   `json:"requester_unknown,omitempty"`
	Grant            string `json:"grant,omitempty"`
	Claimant         string `json:"claimant,omitempty"`
	// Model and InstructionsHash are those of the hosted run that asked.
	Model            string `json:"model,omitempty"`
	InstructionsHash string `json:"instructions_hash,omitempty"`
	// Linked is the other request of a reviewed call and its undo.
	Linked string `json:"linked,omitempty"`

	// Commitments stand for the fields that are stored apart from the row, by name. See Content.
	Commitments map[string]string `json:"commitments,omitempty"`
	// Salt keeps the hash, which is not sealed, from confirming a guess at the row.
	Salt string `json:"salt"`
	Prev string `json:"prev,omitempty"`
	// ErasedHash is set in what an erasure has left of a row that held its content itself. It is that row's hash.
	ErasedHash string `json:"erased_hash,omitempty"`
}

// Chain is where a subject's rows have got to. It lives in the subject's head.
type Chain struct {
	Rows int    `json:"rows"`
	Tip  string `json:"tip"`
}

// Hash is the digest that rows and checkpoints use: SHA-256 in unpadded URL-safe base64.
func Hash(data []byte) string {
	sum := sha256.Sum256(data)
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// Index holds every record that has audit rows, by creation.
const Index = store.AuditedIndex

// RequestKind is the kind of a request's id. The rows of other subjects hold only Gatepost's own words.
const RequestKind = "req"

const rowPrefix = "row:"

// RowPart names the part that holds a row.
func RowPart(seq int) string { return rowPrefix + strconv.Itoa(seq) }

// IsRowPart reports whether a part is a row.
func IsRowPart(name string) bool { return strings.HasPrefix(name, rowPrefix) }

// Attachment names the part that the row brought into the record, and whose
// hash is its Digest. Most rows have none.
func (r Row) Attachment() string {
	switch {
	case r.Digest == "" && r.Commitments["digest"] == "":
		return ""
	case r.Type == "requested":
		return "call"
	case r.Type == "edited":
		return "args:" + strconv.Itoa(r.Revision)
	case r.Type == "finished" || r.Type == "late_result":
		return "output:" + strconv.Itoa(r.Seq)
	case r.BringsEvidence():
		return "evidence:" + strconv.Itoa(r.Seq)
	default:
		return ""
	}
}

// BringsEvidence reports whether the row's attachment is a revision's previews, or what had changed of its evidence.
func (r Row) BringsEvidence() bool { return r.Type == "previewed" || r.Type == "evidence_changed" }

// ChainOf reads the chain out of the head of any kind of subject.
func ChainOf(record store.Record) (Chain, error) {
	var head struct {
		Ledger Chain `json:"ledger"`
		Chain  Chain `json:"chain"`
	}
	err := record.Decode(&head)
	return cmp.Or(head.Ledger, head.Chain), err
}

// Append links rows to the chain and adds them to the commit, whose head must
// then store the chain.
func (c *Chain) Append(commit *store.Commit, now time.Time, rows ...Row) error {
	if len(rows) == 0 {
		return nil
	}
	p, err := store.PartitionOf(commit.ID)
	if err != nil {
		return err
	}
	if commit.Parts == nil {
		commit.Parts = map[string][]byte{}
	}
	for _, row := range rows {
		row.Subject, row.Seq, row.At, row.Salt, row.Prev = commit.ID, c.Rows+1, now, rand.Text(), c.Tip
		if store.IsKind(commit.ID, RequestKind) {
			content, err := row.detach()
			if err != nil {
				return err
			}
			if content != nil {
				commit.Parts[ContentPart(row.Seq)] = content
			}
		}
		stored, err := jsonarg.Marshal(row)
		if err != nil {
			return err
		}
		c.Rows, c.Tip = row.Seq, Hash(stored)
		commit.Parts[RowPart(row.Seq)] = stored
		commit.Log = append(commit.Log, rowEntry(commit.ID, row.Seq, c.Tip))
	}
	commit.Jobs = append(commit.Jobs, foldJob(p, now))
	return nil
}

// Parts names the parts that hold the chain's rows, and those that may hold their contents.
func (c *Chain) Parts() (names []string) {
	for seq := 1; seq <= c.Rows; seq++ {
		names = append(names, RowPart(seq), ContentPart(seq))
	}
	return names
}

// Load is Read for the subject with this id.
func (c *Chain) Load(ctx context.Context, s *store.Store, id string) ([]Row, error) {
	record, err := s.Load(ctx, id, c.Parts()...)
	if err != nil {
		return nil, err
	}
	return c.Read(record)
}

// Read returns the rows of a record that was loaded with Parts, with their
// contents, and fails if they do not form the chain.
func (c *Chain) Read(record store.Record) ([]Row, error) {
	rows, tip := make([]Row, c.Rows), ""
	for i := range rows {
		row, name, content := &rows[i], RowPart(i+1), Content{}
		err := record.DecodePart(name, row)
		if err == nil && row.Commitments != nil {
			err = record.DecodePart(ContentPart(i+1), &content)
		}
		if err != nil {
			return nil, err
		}
		if row.Prev != tip || !row.Attach(content) {
			return nil, broken(record.ID, i+1)
		}
		tip = hashOf(record.Parts[name], row)
	}
	if tip != c.Tip {
		return nil, broken(record.ID, c.Rows)
	}
	return rows, nil
}

func broken(id string, seq int) error {
	return fmt.Errorf("%s %w: its audit chain breaks at row %d", id, store.ErrUnreadable, seq)
}

// Content holds the fields of a request's row that could give away a secret: its
// digest, message and changes. It is a part of its own, and the row has only a
// salted commitment to each field. So a field can be withheld or destroyed with
// its salt, and the row still verifies and confirms no guess at it.
type Content struct {
	Fields map[string]json.RawMessage `json:"content,omitempty"`
	Salts  map[string]string          `json:"salts,omitempty"`
	// Erased means that the fields and their salts have been destroyed.
	Erased bool `json:"erased,omitempty"`
}

// ContentPart names the part that holds the Content of a row that has Commitments.
func ContentPart(seq int) string { return "content:" + strconv.Itoa(seq) }

func commitment(salt string, value []byte) string {
	mac := hmac.New(sha256.New, []byte(salt))
	mac.Write(value)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// detach replaces the row's content with commitments, and returns it as it is stored, or nil if there is none.
func (r *Row) detach() ([]byte, error) {
	if r.Digest == "" && r.Message == "" && len(r.Changes) == 0 {
		return nil, nil
	}
	fields, err := jsonarg.Marshal(struct {
		Digest  string   `json:"digest,omitempty"`
		Message string   `json:"message,omitempty"`
		Changes []Change `json:"changes,omitempty"`
	}{r.Digest, r.Message, r.Changes})
	if err != nil {
		return nil, err
	}
	c := Content{Fields: map[string]json.RawMessage{}, Salts: map[string]string{}}
	r.Digest, r.Message, r.Changes, r.Commitments = "", "", nil, map[string]string{}
	for _, field := range jsonarg.Fields(fields) {
		salt := rand.Text()
		c.Fields[field.Name], c.Salts[field.Name], r.Commitments[field.Name] = field.Value, salt, commitment(salt, field.Value)
	}
	return jsonarg.Marshal(c)
}

// Attach puts content back into its row, and reports whether it is what the row
// commits to. The fields named in withheld are not checked.
func (r *Row) Attach(c Content, withheld ...string) bool {
	if c.Erased {
		return len(c.Fields) == 0
	}
	intact := true
	for name, committed := range r.Commitments {
		intact = intact && (slices.Contains(withheld, name) || commitment(c.Salts[name], c.Fields[name]) == committed)
	}
	for name, value := range c.Fields {
		field := jsonarg.Object([]jsonarg.Field{{Name: name, Value: value}})
		if r.Commitments[name] == "" || json.Unmarshal(field, r) != nil {
			intact = false
		}
	}
	return intact
}
