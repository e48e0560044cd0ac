package sdkcheck

import (
	"encoding/json"
	"errors"
	"net/http"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/openai/openai-go/v3/shared"

	"github.com/gatepost-bot/gatepost/agent/llm"
)

func TestOpenAIResponses(t *testing.T) {
	theirs := newTap(t)
	service := responses.NewResponseService(option.WithBaseURL(theirs.url+"/v1"), option.WithUnsafeAllowHTTP(),
		option.WithAPIKey(key), option.WithMaxRetries(0))
	tool := responses.ToolParamOfFunction("refund", map[string]any{"type": "object", "properties": json.RawMessage(properties)}, false)
	tool.OfFunction.Description = openai.String(description)
	input := responses.ResponseInputParam{responses.ResponseInputItemParamOfMessage(question, responses.EasyInputMessageRoleUser)}
	params := responses.ResponseNewParams{
		Model: model, Instructions: openai.String(instructions), MaxOutputTokens: openai.Int(maxTokens), Tools: []responses.ToolUnionParam{tool},
		Reasoning: shared.ReasoningParam{Effort: effort}, Input: responses.ResponseNewParamsInputUnion{OfInputItemList: input},
		Store: openai.Bool(false), Include: []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent},
	}
	turn, err := service.New(t.Context(), params)
	check(t, err)
	equal(t, turn.Status, responses.ResponseStatusCompleted)
	equal(t, turn.Output[2].AsFunctionCall().Arguments, args)
	equal(t, int(turn.Usage.InputTokens), theirs.Requests()[0].Tokens)

	input = append(input,
		responses.ResponseInputItemUnionParam{OfReasoning: new(turn.Output[0].AsReasoning().ToParam())},
		responses.ResponseInputItemUnionParam{OfOutputMessage: new(turn.Output[1].AsMessage().ToParam())})
	for _, call := range turn.Output[2:] {
		input = append(input, responses.ResponseInputItemUnionParam{OfFunctionCall: new(call.AsFunctionCall().ToParam())})
	}
	for _, call := range turn.Output[2:] {
		output := responses.ResponseInputItemParamOfFunctionCallOutput(result)
		output.OfFunctionCallOutput.CallID = openai.String(call.AsFunctionCall().CallID)
		input = append(input, output)
	}
	picture := responses.ResponseInputContentParamOfInputImage(responses.ResponseInputImageDetailAuto)
	picture.OfInputImage.ImageURL = openai.String(imageURL)
	params.Input.OfInputItemList = append(input, responses.ResponseInputItemParamOfMessage(
		responses.ResponseInputMessageContentListParam{responses.ResponseInputContentParamOfInputText(remark), picture}, responses.EasyInputMessageRoleUser))
	turn, err = service.New(t.Context(), params)
	check(t, err)
	equal(t, turn.OutputText(), answer)

	matchGatepost(t, theirs, "openai-responses", "/v1", llm.Tuning{MaxTokens: maxTokens})

	theirs.Fail(http.StatusTooManyRequests)
	_, err = service.New(t.Context(), params)
	if failure, ok := errors.AsType[*openai.Error](err); !ok || failure.Code != "scripted_failure" {
		t.Errorf("a rate limit reads as %v", err)
	}
}
