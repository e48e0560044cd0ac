package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/gatepost-bot/gatepost/agent/llm"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/tokens"
)

// model makes the model calls of one step of a run, and counts their tokens.
type model struct {
	host     *Host
	run      *record
	agent    config.Agent
	provider llm.Provider
	spent    tokens.Count
}

// noTurn is why the model gave no turn, in a sentence for the thread. Any other error of a step is the store's, and is retried.
type noTurn struct {
	why   string
	cause error
}

func (e noTurn) Error() string { return e.why }
func (e noTurn) Unwrap() error { return e.cause }

var errCeiling = errors.New("it has used its tokens for today")

// next asks for a turn, unless the agent has reached its max_tokens_per_day.
func (m *model) next(ctx context.Context, prompt llm.Prompt) (llm.Turn, error) {
	if err := m.checkCeiling(ctx); err != nil {
		return llm.Turn{}, err
	}
	at := llm.Endpoint{BaseURL: m.agent.Model.BaseURL, APIKey: m.agent.Model.APIKey, Headers: m.agent.Model.Headers}
	turn, err := m.provider.Next(ctx, at, prompt)
	used := tokens.Count(turn.Usage)
	if err == nil && used.Total() <= 0 { // a server that reports nothing must still meet the ceiling
		used = estimate(m.provider, prompt, turn.Message)
	}
	if turn.Usage = llm.Usage(used); used.Total() > 0 {
		m.count(ctx, used)
	}
	if err != nil {
		return turn, noTurn{fmt.Sprintf("The model gave no answer: %v.", err), err}
	}
	return turn, nil
}

func (m *model) checkCeiling(ctx context.Context) error {
	limit, now := m.agent.MaxTokensPerDay, m.host.store.Now()
	if limit == 0 {
		return nil
	}
	today, err := tokens.Between(ctx, m.host.store, now, now)
	if used := today[m.run.Agent].Total(); err == nil && used >= limit {
		return noTurn{fmt.Sprintf("The agent stopped at its limit of %s a day (max_tokens_per_day), having used %s. "+
			"It can go on after midnight UTC, or once the limit is raised.", figures.Count(limit, "token"), figures.Number(used)), errCeiling}
	}
	return err
}

func (m *model) count(ctx context.Context, used tokens.Count) {
	m.spent = m.spent.Plus(used)
	if m.host.OnTokens != nil {
		m.host.OnTokens(m.run.Agent, used)
	}
	// The turn has been paid for, so it is not thrown away for this.
	if err := tokens.Add(ctx, m.host.store, m.run.id, m.run.Agent, used); err != nil {
		m.host.log.Warn("cannot record a turn's tokens in the day's count", "run", m.run.id, "tokens", used.Total(), "error", err)
	}
}

// estimate counts an image as one amount, since what it costs does not follow from its bytes.
func estimate(provider llm.Provider, prompt llm.Prompt, answer json.RawMessage) tokens.Count {
	const bytesPerToken, tokensPerImage = 4, 1500
	read, images := len(prompt.Instructions)+len(mustJSON(prompt.Tools)), 0
	for _, message := range prompt.Transcript {
		if entries := provider.Read(message); slices.ContainsFunc(entries, hasImages) {
			read, images = read+len(entries[0].Text), images+entries[0].Images
		} else {
			read += len(message)
		}
	}
	return tokens.Count{Input: read/bytesPerToken + images*tokensPerImage, Output: len(answer) / bytesPerToken}
}
