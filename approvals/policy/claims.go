package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
)

// claimsEnvironment is for expressions over an OIDC token. They are as strict as a rule's condition.
var claimsEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(append(strictFunctions(),
		cel.Variable("claims", cel.MapType(cel.StringType, cel.DynType)),
		ext.Strings(),
		cel.EnableMacroCallTracking(),
		cel.EnableErrorOnBadPresenceTest(true),
		cel.ASTValidators(cel.ValidateRegexLiterals()),
	)...)
})

// CompileClaimsCondition is Compile for a condition over a token's claims.
func CompileClaimsCondition(expression string) (*Condition, error) {
	return compile(claimsEnvironment, expression)
}

// CompileClaimsText compiles an expression that makes text of a token's claims.
func CompileClaimsText(expression string) (*Condition, error) {
	c, err := compileAny(claimsEnvironment, expression)
	if err == nil && c.gives.Kind() != types.StringKind && c.gives.Kind() != types.DynKind {
		return nil, errors.New("it does not give text")
	}
	return c, err
}

// HoldsFor evaluates what CompileClaimsCondition returned. Its error quotes no claim.
func (c *Condition) HoldsFor(claims json.RawMessage) (bool, error) {
	return c.holds(map[string]any{"claims": decodeObject(claims)})
}

// TextFor evaluates what CompileClaimsText returned.
func (c *Condition) TextFor(claims json.RawMessage) (string, error) {
	result, err := c.evaluate(map[string]any{"claims": decodeObject(claims)})
	text, ok := result.(types.String)
	if err == nil && !ok {
		err = fmt.Errorf("%s is %s, not text", c.text, kindOf(result))
	}
	return string(text), err
}
