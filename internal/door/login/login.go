// Package login gets a personal key, and gives it up: `gatepost login` and `gatepost logout`.
package login

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/base/pause"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/door/httpapi"
)

const (
	pollEvery   = time.Second
	attemptTime = 15 * time.Second
)

// Options say where to log in or out.
type Options struct {
	// URL is the service. Without one, it is GATEPOST_URL, or else that of the latest login.
	URL string
	// Agent may be empty where only one has users. Machine names this computer in Slack.
	Agent, Machine string
	// Lookup reads the real environment. An agent can write .env, so that never chooses the service.
	Lookup func(string) (string, bool)
	Out    io.Writer
}

// open reads the key file, and finds the service.
func (o Options) open() (file environ.KeyFile, service string, err error) {
	if file, err = environ.ReadKeyFile(o.Lookup); err != nil && !errors.Is(err, environ.ErrKeyFileExposed) {
		return file, "", err
	}
	if file.Path == "" {
		return file, "", errors.New("there is no home directory for a personal key; set HOME")
	}
	variable, _ := o.Lookup("GATEPOST_URL")
	latest, _ := file.Find("")
	if service = environ.ServiceURL(cmp.Or(o.URL, variable, latest.URL)); !environ.IsServiceURL(service) {
		return file, "", errors.New("the service's address is not a web address; give one like https://gatepost.example.com, with no password or query")
	}
	return file, service, nil
}

// Login prints a code, waits until a person has confirmed it in Slack, and stores the key.
func Login(ctx context.Context, o Options) error {
	_, service, err := o.open()
	if err != nil {
		return err
	}
	var login httpapi.LoginView
	anonymous := environ.PersonalKey{URL: service}
	if err := send(ctx, anonymous, http.MethodPost, "/v1/login", map[string]string{"agent": o.Agent, "machine": o.Machine}, &login); err != nil {
		return err
	}
	if login.Code == "" || login.Secret == "" {
		return notGatepost(service)
	}
	fmt.Fprintf(o.Out, "To let the agent %s act for you on %s, type this in Slack within %.0f minutes:\n\n    /gatepost login %s\n\nWaiting for you to confirm it there.\n",
		mask.Line(login.Agent), o.Machine, request.LoginTime.Minutes(), mask.Line(login.Code))

	key := environ.PersonalKey{URL: service, Secret: login.Secret}
	confirmed, err := awaitConfirmation(ctx, key)
	var file environ.KeyFile
	if err == nil {
		file, _, err = o.open() // another login may have ended meanwhile
	}
	if err == nil {
		err = file.Put(key)
	}
	if err != nil {
		_ = revoke(context.WithoutCancel(ctx), key) // nobody has the secret now, so it is harmless if this fails
		return err
	}
	fmt.Fprintf(o.Out, "Logged in as %s. The key is in %s, where exec, mcp and the hooks find it.\n", mask.Line(cmp.Or(confirmed.Name, confirmed.Requester)), file.Path)
	if old, had := file.Find(service); had && revoke(ctx, old) != nil {
		fmt.Fprintln(o.Out, "Your earlier key could not be revoked. Revoke it with /gatepost keys in Slack.")
	}
	o.warnOfOverrides(service)
	return nil
}

// warnOfOverrides names the settings that would keep the new key from being used.
func (o Options) warnOfOverrides(service string) {
	if address, _ := o.Lookup("GATEPOST_URL"); address != "" && environ.ServiceURL(address) != service {
		fmt.Fprintln(o.Out, "GATEPOST_URL names another service. Unset it to use this key.")
	}
	withDotenv, err := environ.Environment()
	if err != nil {
		withDotenv = o.Lookup
	}
	for _, name := range []string{"GATEPOST_API_KEY", "GATEPOST_API_KEY_FILE"} {
		if setting, _ := withDotenv(name); setting != "" {
			fmt.Fprintf(o.Out, "%s is set, here or in .env, and is used first. Unset it to use this key.\n", name)
		}
	}
}

// awaitConfirmation outlasts an outage, for as long as the code does.
func awaitConfirmation(ctx context.Context, key environ.PersonalKey) (confirmed httpapi.KeyView, err error) {
	waiting, cancel := context.WithTimeout(ctx, request.LoginTime+attemptTime)
	defer cancel()
	for pause.For(waiting, pollEvery) {
		switch err = send(waiting, key, http.MethodGet, "/v1/login", nil, &confirmed); {
		case err == nil:
			return confirmed, nil
		case request.CodeOf(err) == request.Unauthorized:
			return confirmed, errors.New("the code has expired, or the login was declined in Slack; run `gatepost login` again")
		}
	}
	if ctx.Err() != nil {
		return confirmed, errors.New("the login was interrupted, and its code no longer works")
	}
	return confirmed, errors.Join(errors.New("the login was not confirmed in time; run `gatepost login` again"), err)
}

// Logout revokes the key, and only then removes it.
func Logout(ctx context.Context, o Options) error {
	file, service, err := o.open()
	if err != nil {
		return err
	}
	key, found := file.Find(service)
	if !found && len(file.Keys) > 0 {
		return fmt.Errorf("you are not logged in to %s; for your latest key, run: gatepost logout %s", service, file.Keys[0].URL)
	} else if !found {
		fmt.Fprintln(o.Out, "You are not logged in.")
		return nil
	}
	if err := revoke(ctx, key); err != nil {
		return fmt.Errorf("%w\nThe key may still work, so it stays in %s. Try again, or revoke it with /gatepost keys in Slack", err, file.Path)
	}
	if err := file.Remove(service); err != nil {
		return err
	}
	fmt.Fprintf(o.Out, "Logged out of %s. The key is revoked.\n", service)
	return nil
}

// revoke succeeds for a key that the service does not know, too.
func revoke(ctx context.Context, key environ.PersonalKey) error {
	var answer struct{ Status string }
	switch err := send(ctx, key, http.MethodPost, "/v1/logout", struct{}{}, &answer); {
	case request.CodeOf(err) == request.Unauthorized:
		return nil
	case err == nil && answer.Status != "revoked":
		return notGatepost(key.URL)
	default:
		return err
	}
}

// send makes one attempt. It follows no redirect, which could carry the key to another host.
func send(ctx context.Context, key environ.PersonalKey, method, path string, body, into any) error {
	ctx, cancel := context.WithTimeout(ctx, attemptTime)
	defer cancel()
	var encoded []byte
	if body != nil {
		encoded, _ = json.Marshal(body) // it holds only text
	}
	r, err := http.NewRequestWithContext(ctx, method, key.URL+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	if r.Header.Set("Content-Type", "application/json"); key.Secret != "" {
		r.Header.Set("Authorization", "Bearer "+key.Secret)
	}
	response, err := http.DefaultTransport.RoundTrip(r)
	if err != nil {
		return fmt.Errorf("cannot reach %s: %w; check that the service runs, or name it, as in: gatepost login https://gatepost.example.com", key.URL, err)
	}
	defer response.Body.Close()
	answer := json.NewDecoder(io.LimitReader(response.Body, 1<<20))
	var problem struct{ Code, Detail string }
	switch ok := response.StatusCode/100 == 2; {
	case ok && answer.Decode(into) == nil:
		return nil
	case !ok && answer.Decode(&problem) == nil && problem.Code != "":
		return &request.Error{Code: request.Code(problem.Code), Message: mask.Line(problem.Detail)}
	default:
		return notGatepost(key.URL)
	}
}

func notGatepost(service string) error {
	return fmt.Errorf("the answer from %s is not Gatepost's; check the address, and that no proxy redirects it", service)
}
