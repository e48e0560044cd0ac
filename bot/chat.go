package bot

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/segmentio/encoding/json"
	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/blocks"
)

const maxChatAnswer = 1 << 20

// chatCall holds the arguments of a chat method that say where a message goes.
type chatCall struct {
	Channel  string `json:"channel"`
	TS       string `json:"ts,omitempty"`
	ThreadTS string `json:"thread_ts,omitempty"`
	User     string `json:"user,omitempty"`
}

// chat sends a message so that Slack neither parses nor fetches anything in it.
// It posts JSON itself: slack-go would encode the blocks again, and then once more
// as a form, and would decode their echo. Its errors are still slack-go's.
func (s *Slack) chat(ctx context.Context, method string, call chatCall, message blocks.Message) (at approvals.Message, err error) {
	content, err := message.BlocksJSON()
	if err != nil {
		return at, err
	}
	body, err := json.Append(make([]byte, 0, len(content)+len(message.Text)+256), struct {
		chatCall
		Text        string          `json:"text"`
		Blocks      json.RawMessage `json:"blocks"`
		Parse       string          `json:"parse"`
		UnfurlLinks bool            `json:"unfurl_links"`
		UnfurlMedia bool            `json:"unfurl_media"`
	}{chatCall: call, Text: message.Text, Blocks: content, Parse: "none"}, json.TrustRawMessage)
	if err != nil {
		return at, err
	}
	if body, err = s.postJSON(ctx, method, body); err != nil {
		return at, err
	}
	var answer struct {
		slack.SlackResponse
		approvals.Message
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return at, errNoAnswer // the decoder's own error would quote the message
	}
	if !answer.Ok {
		return at, cmp.Or(answer.Err(), errNoAnswer)
	}
	return answer.Message, nil
}

func (s *Slack) postJSON(ctx context.Context, method string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.credentials.APIURL+method, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+s.credentials.BotToken)
	request.Header.Set("Content-Type", "application/json; charset=utf-8")
	response, err := s.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return io.ReadAll(io.LimitReader(response.Body, maxChatAnswer))
	}
	if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil && response.StatusCode == http.StatusTooManyRequests {
		return nil, &slack.RateLimitedError{RetryAfter: time.Duration(seconds) * time.Second}
	}
	return nil, slack.StatusCodeError{Code: response.StatusCode, Status: response.Status}
}
