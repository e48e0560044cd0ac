package load

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
)

// Refund is the arguments of every call: 1 KiB as JSON.
type Refund struct {
	Order  string `json:"order"`
	Amount int    `json:"amount"`
	Note   string `json:"note"`
}

// Receipt is the result of every call.
type Receipt struct {
	Paid string `json:"paid"`
}

const argumentBytes = 1024

// note is made of random words, so that no store gains much by compressing it.
var note = func() string {
	random := rand.New(rand.NewPCG(1, 1))
	text := make([]byte, argumentBytes-len(Refund{Order: order(0), Amount: 45}.JSON()))
	for i := range text {
		if text[i] = 'a' + byte(random.IntN(26)); i%7 == 6 {
			text[i] = ' '
		}
	}
	return string(text)
}()

func order(n int) string { return fmt.Sprintf("A-%09d", n) }

// NewRefund returns the nth refund.
func NewRefund(n int) Refund { return Refund{Order: order(n), Amount: 45, Note: note} }

// JSON is the refund as it is sent.
func (r Refund) JSON() []byte {
	data, _ := json.Marshal(r) // strings and numbers always encode
	return data
}

// Pay is the tool. Its receipt names the order only if the arguments arrived whole.
func (r Refund) Pay() Receipt {
	if r.Note != note {
		return Receipt{}
	}
	return Receipt{Paid: r.Order}
}

// Check returns an error unless the receipt is this refund's.
func (r Refund) Check(receipt Receipt) error {
	if receipt.Paid != r.Order {
		return fmt.Errorf("order %s got a receipt for %q", r.Order, receipt.Paid)
	}
	return nil
}
