package upstream

import (
	"bytes"
	"io"
	"iter"
	"strconv"
	"time"

	"github.com/gatepost-bot/gatepost/internal/tools"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// events is a stream of server-sent events, which may span several connections.
type events struct {
	lastID string
	retry  time.Duration
}

// in yields the data of each whole event in one connection's body.
func (e *events) in(body io.Reader) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var data []byte
		id := e.lastID
		for lines := rpc.Lines(body, tools.MaxMessage); lines.Scan() && len(data) <= tools.MaxMessage; {
			field, value, _ := bytes.Cut(lines.Bytes(), []byte(":"))
			value = bytes.TrimPrefix(value, []byte(" "))
			switch string(field) {
			case "data":
				data = append(append(data, value...), '\n')
			case "id":
				id = string(value)
			case "retry":
				if milliseconds, err := strconv.ParseUint(string(value), 10, 32); err == nil {
					e.retry = min(time.Duration(milliseconds)*time.Millisecond, maxRetry)
				}
			}
			if len(lines.Bytes()) > 0 {
				continue
			}
			if e.lastID = id; len(data) > 0 && !yield(data) {
				return
			}
			data = nil
		}
	}
}
