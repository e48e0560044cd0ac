package bot

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/bot/internal/inbound"
	"github.com/gatepost-bot/gatepost/internal/base/lazy"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
)

const (
	nameLifetime = 15 * time.Minute
	// nameWait is how long a message waits for one name. The model then has the id alone.
	nameWait = 3 * time.Second
	maxNames = 30
)

// names holds what a model is told of people, channels and groups. It is apart from the
// directory, so that a long thread cannot use up the look-ups on which clicks depend.
type names struct {
	speakers, others *cache[*slack.User]
	channels         *cache[*slack.Channel]
	groups           *cache[[]slack.UserGroup]
}

func newNames(api *slack.Client) names {
	account := func(ctx context.Context, id string) (*slack.User, error) { return api.GetUserInfoContext(ctx, id) }
	return names{
		speakers: newCache(nameLifetime, account),
		others:   newCache(nameLifetime, rateLimited(maxNames, account)),
		channels: newCache(nameLifetime, rateLimited(maxNames, func(ctx context.Context, id string) (*slack.Channel, error) {
			return api.GetConversationInfoContext(ctx, &slack.GetConversationInfoInput{ChannelID: id})
		})),
		groups: newCache(nameLifetime, rateLimited(5, func(ctx context.Context, _ string) ([]slack.UserGroup, error) { return api.GetUserGroupsContext(ctx) })),
	}
}

// quotedName keeps a name that anyone may have chosen short, on one line, and apart from our words.
func quotedName(name string) string { return fmt.Sprintf("%.80q", name) }

func zoneOf(account *slack.User) *time.Location {
	zone, err := time.LoadLocation(account.TZ)
	if err != nil {
		return time.FixedZone(account.TZLabel, account.TZOffset)
	}
	return zone
}

func nameOf(account *slack.User) string {
	return quotedName(cmp.Or(account.RealName, account.Profile.RealName, account.Name))
}

// speaker says who wrote a message, where, and when by their own clock.
func (s *Slack) speaker(posted agent.Posted) (words string, zone *time.Location) {
	words, zone = "<@"+posted.From+">", time.UTC
	if account, err := s.names.speakers.Get(posted.From, nameWait); err == nil {
		words, zone = nameOf(account)+" "+words, zoneOf(account)
		if email := account.Profile.Email; email != "" {
			words += " (" + email + ")"
		}
	}
	if name, _ := s.channelName(posted.Thread.Channel, posted.Thread.Channel); name != "" {
		words += " in " + name
	}
	return fmt.Sprintf("%s, on %s (%s)", words, posted.At.In(zone).Format("Monday 2 January 2006 at 15:04 -07:00"), zone), zone
}

// author names whoever wrote an earlier message, and says if they are no full member of the workspace.
func (s *Slack) author(ctx context.Context, message inbound.Message) string {
	if message.BotID != "" || message.User == "" {
		return "The app or workflow " + quotedName(cmp.Or(message.BotProfile.Name, message.Username, message.BotID))
	}
	id := "<@" + message.User + ">"
	account, err := s.names.others.Get(message.User, waitForName(ctx))
	installed, failure := s.installation(ctx)
	switch {
	case err != nil || failure != nil:
		return id
	case account.IsStranger || !installed.includes(account.TeamID) && !installed.includes(account.Enterprise.EnterpriseID):
		id += " (from another organisation)"
	case account.IsRestricted || account.IsUltraRestricted:
		id += " (a guest)"
	}
	return nameOf(account) + " " + id
}

func waitForName(ctx context.Context) time.Duration {
	if ctx.Err() != nil {
		return 0
	}
	return nameWait
}

// channelName does not name a private channel to people who are elsewhere.
func (s *Slack) channelName(id, here string) (string, error) {
	if id == "" || id[0] == 'D' || id[0] == '#' {
		return "", nil
	}
	channel, err := s.names.channels.Get(id, nameWait)
	if err != nil || channel.Name == "" || channel.IsPrivate && id != here {
		return "", err
	}
	return quotedName("#" + channel.Name), nil
}

var mentionMarkup = lazy.Regexp(`<(@|#|!subteam\^)([A-Z0-9]{2,30})(?:\|[^<>]*)?>`)

// mentioned says what the mentions in a text stand for. The names are not written into
// the text, where one that somebody chose for themselves would read as the speaker's words.
func (s *Slack) mentioned(ctx context.Context, here, text string) (meanings []string) {
	mentions := lists.Distinct(lists.Map(mentionMarkup.FindAllStringSubmatch(text, -1), func(match []string) [2]string { return [2]string(match[1:]) }))
	for _, mention := range mentions[:min(len(mentions), maxNames)] {
		if ctx.Err() != nil {
			break
		}
		name, err := s.nameBehind(ctx, mention[0], mention[1], here)
		if slackerr.Code(err) == "missing_scope" {
			name = "not known, since the app lacks a scope that gatepost doctor names"
		}
		if name != "" {
			meanings = append(meanings, "<"+mention[0]+mention[1]+"> is "+name)
		}
	}
	return meanings
}

func (s *Slack) nameBehind(ctx context.Context, sigil, id, here string) (string, error) {
	switch sigil {
	case "#":
		return s.channelName(id, here)
	case "@":
		if installed, err := s.installation(ctx); err == nil && id == installed.botUser {
			return "you", nil
		}
		account, err := s.names.others.Get(id, nameWait)
		if err != nil {
			return "", err
		}
		return nameOf(account), nil
	default:
		groups, err := s.names.groups.Get("", nameWait)
		for _, group := range groups {
			if group.ID == id {
				return "the user group " + quotedName("@"+group.Handle), nil
			}
		}
		return "", err
	}
}
