package policy

import (
	"errors"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// groupsVariable holds a call's groups, which makeStrict hands to member.
const groupsVariable = "@groups"

// declareFunctions declares sum and member.
func declareFunctions() []cel.EnvOption {
	return []cel.EnvOption{
		cel.Function("sum", cel.Overload("sum_list", []*cel.Type{cel.ListType(cel.DynType)}, cel.DynType, cel.UnaryBinding(sum))),
		cel.Variable(groupsVariable, cel.DynType),
		cel.Function(strictName("member"), cel.Overload("member_string_string", []*cel.Type{cel.StringType, cel.StringType, cel.DynType}, cel.BoolType,
			cel.FunctionBinding(func(v ...ref.Val) ref.Val { return v[2].(groups).has(string(v[1].(types.String)), v[0]) }))),
	}
}

func sum(list ref.Val) ref.Val {
	var total ref.Val = types.IntZero
	for items := list.(traits.Lister).Iterator(); items.HasNext() == types.True && !types.IsError(total); {
		item := items.Next()
		if types.IsError(item) {
			return item
		}
		total = calculate(operators.Add, total, item)
	}
	return total
}

// bindMember gives a call of member the groups, and both names of the requester.
func bindMember(e ast.Expr, factory ast.ExprFactory, newID func() int64) error {
	operands := e.AsCall().Args()
	if groupOf(e) == "" {
		return errors.New(`member takes a person and a group's name in quotes, like member(requester, "finance")`)
	}
	if who := operands[0]; who.AsIdent() == "requester" {
		who.SetKindCase(factory.NewIdent(who.ID(), personVariable))
	}
	e.SetKindCase(factory.NewCall(e.ID(), strictName("member"), operands[0], operands[1], factory.NewIdent(newID(), groupsVariable)))
	return nil
}

// groupOf returns the group that e names, if it is a call of member.
func groupOf(e ast.Expr) string {
	if call := e.AsCall(); call.FunctionName() == "member" && len(call.Args()) == 2 {
		name, _ := call.Args()[1].AsLiteral().(types.String)
		return string(name)
	}
	return ""
}

// Groups lists the groups that the condition names.
func (c *Condition) Groups() []string {
	if c == nil {
		return nil
	}
	return c.groups
}

// UserGroups lists the Slack user groups on whose members the call's gate may depend.
func (p *Policy) UserGroups(call Call) (needed []Member) {
	for _, rule := range p.rules {
		for _, name := range rule.When.Groups() {
			for _, member := range p.options.Groups[name] {
				if member.IsUserGroup() && rule.selects(call) && !slices.Contains(needed, member) {
					needed = append(needed, member)
				}
			}
		}
	}
	return needed
}

// groups answers member for one call.
type groups struct {
	types.Null // it travels through CEL as a value
	named      map[string][]Member
	call       Call
}

// has is true if any entry of the group is the person, and in doubt if one might be.
func (g groups) has(group string, who ref.Val) ref.Val {
	p, ok := who.(person)
	if !ok {
		p = person{String: who.(types.String), alias: g.call.Aliases[string(who.(types.String))]}
	}
	if strings.TrimSpace(string(p.String)) == "" {
		return types.False
	}
	var result ref.Val = types.False
	for _, member := range g.named[group] {
		names := []string{string(member)}
		if member.IsUserGroup() {
			if names, ok = g.call.UserGroups[member]; !ok {
				result = both(result, fail("needs the members of a user group, which could not be looked up in Slack"))
			}
		}
		for _, name := range names {
			same := p.is(types.String(name))
			if same == types.True {
				return same
			}
			result = both(result, same)
		}
	}
	return result
}
