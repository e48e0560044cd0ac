package inbound

import (
	"cmp"
	"encoding/json"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/blocks"
)

// These types hold only what Gatepost reads. slack-go's decode each block of
// the message too, and fail whole on an element that they do not know.

// Origin says which installation of the app a payload is for, and who caused it.
type Origin struct {
	// Installation holds the ids of the installing workspace and its organisation, where given.
	Installation []string
	UserID       string
	UserName     string
	// UserTeam is the actor's own workspace or organisation, where given.
	UserTeam string
}

type reference struct {
	ID string `json:"id"`
}

// Interaction is a click or a submitted modal.
type Interaction struct {
	Type        string          `json:"type"`
	TriggerID   string          `json:"trigger_id"`
	ResponseURL string          `json:"response_url"`
	User        slack.User      `json:"user"`
	Team        reference       `json:"team"`
	Enterprise  reference       `json:"enterprise"`
	Container   slack.Container `json:"container"`
	Message     struct {
		User string `json:"user"`
	} `json:"message"`
	Actions []struct {
		ActionID string `json:"action_id"`
		Value    string `json:"value"`
	} `json:"actions"`
	View struct {
		ID                 string           `json:"id"`
		Type               string           `json:"type"`
		CallbackID         string           `json:"callback_id"`
		PrivateMetadata    string           `json:"private_metadata"`
		AppInstalledTeamID string           `json:"app_installed_team_id"`
		State              *slack.ViewState `json:"state"`
		blocks.ModalState
	} `json:"view"`
}

// Origin prefers the view's app_installed_team_id, because in Slack Connect a submission's team can be the other side.
func (i Interaction) Origin() Origin {
	installation := []string{i.Team.ID, i.Enterprise.ID}
	if i.View.AppInstalledTeamID != "" {
		installation = []string{i.View.AppInstalledTeamID}
	}
	return Origin{Installation: installation, UserID: i.User.ID, UserName: i.User.Name, UserTeam: i.User.TeamID}
}

// Event is a delivery of the Events API.
type Event struct {
	Type           string `json:"type"`
	Challenge      string `json:"challenge"`
	TeamID         string `json:"team_id"`
	EnterpriseID   string `json:"enterprise_id"`
	Authorizations []struct {
		TeamID       string `json:"team_id"`
		EnterpriseID string `json:"enterprise_id"`
	} `json:"authorizations"`
	Event struct {
		Type        string          `json:"type"`
		Subtype     string          `json:"subtype"`
		User        looseID         `json:"user"`
		UserTeam    string          `json:"user_team"`
		BotID       string          `json:"bot_id"`
		Channel     looseID         `json:"channel"`
		ChannelType string          `json:"channel_type"`
		Text        string          `json:"text"`
		TS          string          `json:"ts"`
		ThreadTS    string          `json:"thread_ts"`
		Edited      json.RawMessage `json:"edited"`
		Tab         string          `json:"tab"`
		SubteamID   string          `json:"subteam_id"`
	} `json:"event"`
}

// Origin prefers the authorization, because in a shared channel the outer team can be either side.
func (e Event) Origin() Origin {
	installation := []string{e.TeamID, e.EnterpriseID}
	if len(e.Authorizations) > 0 {
		installation = []string{e.Authorizations[0].TeamID, e.Authorizations[0].EnterpriseID}
	}
	return Origin{Installation: installation, UserID: string(e.Event.User), UserTeam: e.Event.UserTeam}
}

// looseID is an id that some events give alone, and others within an object.
type looseID string

func (id *looseID) UnmarshalJSON(data []byte) error {
	var alone string
	var within reference
	if json.Unmarshal(data, &alone) != nil {
		if err := json.Unmarshal(data, &within); err != nil {
			return err
		}
	}
	*id = looseID(cmp.Or(alone, within.ID))
	return nil
}

// Command is a slash command.
type Command struct {
	Text         string `json:"text"`
	UserID       string `json:"user_id"`
	UserName     string `json:"user_name"`
	TeamID       string `json:"team_id"`
	EnterpriseID string `json:"enterprise_id"`
}

// Origin has no UserTeam, as only the installing workspace can run a command.
func (c Command) Origin() Origin {
	return Origin{Installation: []string{c.TeamID, c.EnterpriseID}, UserID: c.UserID, UserName: c.UserName}
}

// Decode reads a payload, or returns ErrMalformed.
func Decode[T Interaction | Event | Command](payload json.RawMessage) (T, error) {
	var decoded T
	if json.Unmarshal(payload, &decoded) != nil {
		return decoded, ErrMalformed
	}
	return decoded, nil
}
