// Package slackerr reads the errors of Slack's Web API.
package slackerr

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/slack-go/slack"
)

// Code is Slack's own code for a failure, or "" if it gave none.
func Code(err error) string {
	refusal, _ := errors.AsType[slack.SlackErrorResponse](err)
	return refusal.Err
}

// RetryAfter is how long Slack has asked us to wait, or 0.
func RetryAfter(err error) time.Duration {
	if limited, ok := errors.AsType[*slack.RateLimitedError](err); ok {
		return max(limited.RetryAfter, time.Second)
	}
	status, _ := errors.AsType[slack.StatusCodeError](err)
	if code := Code(err); status.Code == http.StatusTooManyRequests || code == "ratelimited" || code == "rate_limited" {
		return 5 * time.Second
	}
	return 0
}

// Advice says what is wrong, and what to do, when a call to Slack about a channel fails.
func Advice(err error, channel string) string {
	switch code := Code(err); code {
	case "channel_not_found":
		if strings.HasPrefix(channel, "#") && lacksScope(err) {
			return fmt.Sprintf("Slack knows no public channel %s (%s), and the app lacks the scope groups:read, with which it finds a private one. "+
				"Add the scope and reinstall the app, or give the channel's id in the config.", channel, code)
		}
		return fmt.Sprintf("Slack knows no channel %s that the app can see (%s). Correct the channel in the config, or invite the app to it.", channel, code)
	case "not_in_channel":
		return fmt.Sprintf("The app is not in %s (%s). Type /invite @Gatepost there.", channel, code)
	case "is_archived":
		return fmt.Sprintf("The channel %s is archived (%s). Unarchive it, or name another in the config.", channel, code)
	case "restricted_action", "restricted_action_read_only_channel", "restricted_action_thread_only_channel":
		return fmt.Sprintf("The app may not post in %s (%s). Allow it in the channel's posting permissions, or name another channel in the config.", channel, code)
	case "invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive":
		return fmt.Sprintf("Slack refuses the bot token (%s). Reinstall the app, and set GATEPOST_SLACK_BOT_TOKEN to its new token.", code)
	case "missing_scope":
		return "The app lacks a scope (missing_scope). `gatepost doctor` names it."
	case "":
		return "Slack cannot be reached, or gave no clear answer."
	default:
		return fmt.Sprintf("Slack refused (%s).", code)
	}
}

// lacksScope reports whether any of the refusals that err joins is for a scope.
func lacksScope(err error) bool {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return slices.ContainsFunc(joined.Unwrap(), lacksScope)
	}
	return Code(err) == "missing_scope"
}

// BadContent reports whether Slack refused a message for what it holds.
func BadContent(err error) bool {
	return slices.Contains([]string{"invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long", "block_mismatch"}, Code(err))
}

// Gone reports whether a message or its addressee is gone for good.
func Gone(err error) bool {
	return slices.Contains([]string{
		"message_not_found", "cant_update_message", "edit_window_closed", "channel_not_found", "is_archived", "is_inactive",
		"user_not_found", "user_disabled", "cannot_dm_bot", "messages_tab_disabled", "cannot_reply_to_message", "thread_not_found",
	}, Code(err))
}

// ChannelGone reports whether a channel has been archived, deleted or hidden from the app.
func ChannelGone(err error) bool {
	return Code(err) == "is_archived" || Code(err) == "channel_not_found"
}

// Restricted reports whether an admin has forbidden the message, as by locking its thread.
func Restricted(err error) bool {
	code := Code(err)
	return strings.HasPrefix(code, "restricted_action") || code == "ekm_access_denied" || code == "app_access_restricted"
}

// Lasting reports whether Slack will refuse messages to this place until a person acts, if not for good.
func Lasting(err error) bool { return Gone(err) || Restricted(err) || Code(err) == "not_in_channel" }
