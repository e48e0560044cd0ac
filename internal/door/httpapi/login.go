package httpapi

import (
	"io"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
)

// maxLoginBody is small, since anyone may send one.
const maxLoginBody = 4 << 10

type loginBody struct {
	Agent   string `json:"agent"`
	Machine string `json:"machine"`
}

// LoginView is a login as its machine is told of it.
type LoginView struct {
	Code      string    `json:"code"`
	Secret    string    `json:"secret"`
	Agent     string    `json:"agent"`
	ExpiresAt time.Time `json:"expires_at"`
}

// KeyView is a personal key that works.
type KeyView struct {
	ID        string `json:"id"`
	Agent     string `json:"agent"`
	Requester string `json:"requester"`
	Name      string `json:"name"`
}

func (a *api) beginLogin(x *exchange) (_ any, err error) {
	if x.body, err = io.ReadAll(io.LimitReader(x.Body, maxLoginBody+1)); err != nil {
		return nil, readProblem(err)
	}
	if len(x.body) > maxLoginBody {
		return nil, invalid("body", "The body is larger than %d KiB. Send only the agent and the machine's name.", maxLoginBody>>10)
	}
	var body loginBody
	if err := x.decode(&body); err != nil {
		return nil, err
	}
	login, err := a.Approvals.BeginLogin(x.ctx, body.Agent, body.Machine)
	if err != nil {
		return nil, err
	}
	x.markCreated(true, "")
	return LoginView{Code: login.Code, Secret: login.Secret, Agent: login.Agent, ExpiresAt: login.ConfirmBy().UTC()}, nil
}

func (a *api) showLogin(x *exchange) (any, error) {
	secret, err := x.personalSecret()
	if err != nil {
		return nil, err
	}
	key, _, err := a.Approvals.Authenticate(x.ctx, secret)
	return KeyView{ID: key.ID, Agent: key.Agent, Requester: key.Person.ID, Name: key.Person.Name}, err
}

// logout takes any key that the service knows, even one that it would refuse or cannot check with Slack.
func (a *api) logout(x *exchange) (any, error) {
	secret, err := x.personalSecret()
	if err != nil {
		return nil, err
	}
	return map[string]string{"status": "revoked"}, a.Approvals.Logout(x.ctx, secret)
}

func (x *exchange) personalSecret() (string, error) {
	secret, err := bearerOf(x.Header)
	if err == nil && !approvals.IsPersonalKey(secret) {
		err = request.Refuse(request.Unauthorized, "This route takes only a personal key. Get one with gatepost login.")
	}
	return secret, err
}
