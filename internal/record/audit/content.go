package audit

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// Content holds the fields of a request's row that could give away a secret: its
// digest, message and changes. It is a part of its own, and the row has only a
// salted commitment to each field. So a field can be withheld or destroyed with
// its salt, and the row still verifies and confirms no guess at it.
type Content struct {
	Fields map[string]json.RawMessage `json:"content,omitempty"`
	Salts  map[string]string          `json:"salts,omitempty"`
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
	fields, err := jsonarg.Marshal(struct {
		Digest  string   `json:"digest,omitempty"`
		Message string   `json:"message,omitempty"`
		Changes []Change `json:"changes,omitempty"`
	}{r.Digest, r.Message, r.Changes})
	if err != nil || string(fields) == "{}" {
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
