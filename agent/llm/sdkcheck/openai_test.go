package sdkcheck

import (
	"encoding/json"
	"errors"
	"net/http"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/gatepost-bot/gatepost/agent/llm"
)

func TestOpenAI(t *testing.T) {
	theirs := newTap(t)
	// Unlike a whole client, a service takes nothing from the environment.
	chat := openai.NewChatCompletionService(option.WithBaseURL(theirs.url+"/v1"), option.WithUnsafeAllowHTTP(),
		option.WithAPIKey(key), option.WithMaxRetries(0))
	params := openai.ChatCompletionNewParams{
		Model: model, MaxCompletionTokens: openai.Int(maxTokens), MaxTokens: openai.Int(maxTokens), ReasoningEffort: effort,
		Messages: []openai.ChatCompletionMessageParamUnion{openai.SystemMessage(instructions), openai.UserMessage(question)},
		Tools: []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
			Name: "refund", Description: openai.String(description),
			Parameters: openai.FunctionParameters{"type": "object", "properties": json.RawMessage(properties)},
		})},
	}
	completion, err := chat.New(t.Context(), params)
	check(t, err)
	turn := completion.Choices[0]
	equal(t, turn.FinishReason, "tool_calls")
	equal(t, turn.Message.ToolCalls[0].Function.Arguments, args)

	params.Messages = append(params.Messages, turn.Message.ToParam())
	for _, call := range turn.Message.ToolCalls {
		params.Messages = append(params.Messages, openai.ToolMessage(result, call.ID))
	}
	params.Messages = append(params.Messages, openai.UserMessage([]openai.ChatCompletionContentPartUnionParam{
		openai.TextContentPart(remark), openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{URL: imageURL}),
	}))
	completion, err = chat.New(t.Context(), params)
	check(t, err)
	equal(t, completion.Choices[0].Message.Content, answer)

	matchGatepost(t, theirs, "openai", "/v1", llm.Tuning{MaxTokens: maxTokens})

	theirs.Fail(http.StatusTooManyRequests)
	_, err = chat.New(t.Context(), params)
	if failure, ok := errors.AsType[*openai.Error](err); !ok || failure.Code != "scripted_failure" {
		t.Errorf("a rate limit reads as %v", err)
	}
}
