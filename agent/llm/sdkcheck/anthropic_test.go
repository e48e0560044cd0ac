package sdkcheck

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/gatepost-bot/gatepost/agent/llm"
	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
)

func TestAnthropic(t *testing.T) {
	for tuning, thinking := range map[llm.Tuning]anthropic.ThinkingConfigParamUnion{
		{}:                     {},
		{Thinking: "adaptive"}: {OfAdaptive: &anthropic.ThinkingConfigAdaptiveParam{}},
		{Thinking: "disabled"}: {OfDisabled: new(anthropic.NewThinkingConfigDisabledParam())},
		{Thinking: "enabled", ThinkingBudget: 2048}: anthropic.ThinkingConfigParamOfEnabled(2048),
	} {
		theirs := newTap(t)
		client := anthropic.NewClient(option.WithoutEnvironmentDefaults(), option.WithoutOpenTelemetry(),
			option.WithBaseURL(theirs.url), option.WithAPIKey(key), option.WithMaxRetries(0))
		params := anthropic.MessageNewParams{
			Model: model, MaxTokens: maxTokens, Thinking: thinking, System: []anthropic.TextBlockParam{{Text: instructions}},
			CacheControl: anthropic.NewCacheControlEphemeralParam(), OutputConfig: anthropic.OutputConfigParam{Effort: effort},
			Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(question))},
			Tools: []anthropic.ToolUnionParam{{OfTool: &anthropic.ToolParam{
				Name: "refund", Description: anthropic.String(description),
				InputSchema: anthropic.ToolInputSchemaParam{Properties: json.RawMessage(properties)},
			}}},
		}
		turn, err := client.Messages.New(t.Context(), params)
		check(t, err)
		equal(t, turn.StopReason, anthropic.StopReasonToolUse)
		equal(t, string(turn.Content[3].Input), args)

		var reply []anthropic.ContentBlockParamUnion
		for _, call := range turn.Content[3:] {
			reply = append(reply, anthropic.NewToolResultBlock(call.ID, result, false))
		}
		reply = append(reply, anthropic.NewTextBlock(remark), anthropic.NewImageBlockBase64("image/png", "cG5n"))
		params.Messages = append(params.Messages, turn.ToParam(), anthropic.NewUserMessage(reply...))
		turn, err = client.Messages.New(t.Context(), params)
		check(t, err)
		equal(t, turn.StopReason, anthropic.StopReasonEndTurn)
		equal(t, turn.Content[2].Text, answer)

		tuning.MaxTokens = maxTokens
		matchGatepost(t, theirs, "anthropic", "", tuning)

		theirs.Fail(modelsim.StatusOverloaded)
		_, err = client.Messages.New(t.Context(), params)
		if failure, ok := errors.AsType[*anthropic.Error](err); !ok || failure.Type() != anthropic.ErrorTypeOverloadedError {
			t.Errorf("an overload reads as %v", err)
		}
	}
}
