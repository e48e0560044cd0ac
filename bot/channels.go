package bot

import (
	"context"
	"errors"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
)

// byName runs post with a channel's "#name" or, if Slack does not take that, with its id. Slack
// documents names only for public channels, which so need neither a look-up nor its scopes.
func (s *Slack) byName(ctx context.Context, name string, post func(channel string) error) error {
	if id, known := s.channelIDs.Load(name); known {
		err := post(id.(string))
		if slackerr.ChannelGone(err) {
			s.channelIDs.Delete(name) // the name may pass to another channel
		}
		return err
	}
	err := post(name)
	if slackerr.Code(err) != "channel_not_found" {
		return err
	}
	joined, failure := lookUp(ctx, s.joined, "")
	switch {
	case failure != nil && slackerr.Code(failure) != "missing_scope":
		return failure
	case joined[name] == "":
		return errors.Join(err, failure)
	}
	s.channelIDs.Store(name, joined[name])
	return post(joined[name])
}

// fetchJoined maps the "#name" of each private channel that the app is in to its id.
func (s *Slack) fetchJoined(ctx context.Context, _ string) (map[string]string, error) {
	ids := map[string]string{}
	query := &slack.GetConversationsForUserParameters{Types: []string{"private_channel"}, Limit: 200}
	for {
		channels, cursor, err := s.api.GetConversationsForUserContext(ctx, query)
		for _, channel := range channels {
			ids["#"+strings.ToLower(channel.Name)] = channel.ID
		}
		if query.Cursor = cursor; err != nil || cursor == "" {
			return ids, err
		}
	}
}
