package hook

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

// tool says how the policy sees one of an agent's tools. So that one policy fits
// all agents, it sees them as Claude Code's. The zero value changes nothing.
type tool struct {
	name string
	kind toolKind
	// renamed gives the policy's name for each member that the agent calls something else.
	renamed map[string]string
	// kept are members that are no arguments, and return to the input as they were.
	// A description is the call's reason: it does not run, and a model words it anew each time.
	kept []string
	// schema limits what an edit may do.
	schema object
}

type toolKind int

const (
	plainTool toolKind = iota
	// shellTool has a command. Its directory becomes an argument, so that approvers see it and an approval cannot be used in another.
	shellTool
	// patchTool has a patch. Its directory and its files become arguments.
	patchTool
)

type object = map[string]any

var (
	shellCommand = tool{name: "Bash", kind: shellTool, kept: []string{"description"}}
	// viewer reads the file that it calls path.
	viewer = tool{name: "Read", renamed: map[string]string{"path": "file_path"}}
)

// call is the event as a request. A retry in the same session makes the same one.
func (e event) call() (gatepost.Call, json.RawMessage, error) {
	call := gatepost.Call{Tool: e.tool.name, RunID: e.Session, Context: map[string]string{
		"cwd": e.Dir, "project": e.project, "permission_mode": e.PermissionMode,
	}}
	input, err := jsonarg.Clean(e.Input)
	if err != nil {
		return call, nil, fmt.Errorf("the tool's input %w", err)
	}
	args := rpc.Members(input)
	if slices.Contains(e.tool.kept, "description") {
		call.Reason = args.Text("description")
	}
	for own, common := range e.tool.renamed {
		if args.Get(common) != nil { // the policy would judge it, and the tool ignore it
			return call, nil, fmt.Errorf("the tool's input has %s, which this tool calls %s", common, own)
		}
	}
	args = args.Without(e.tool.kept...)
	for i, member := range args {
		if common, ok := e.tool.renamed[member.Name]; ok {
			args[i].Name = common
		}
	}

	// If the input has a cwd or files of its own, this repeats the key, and the service refuses the call.
	dir := jsonarg.Field{Name: "cwd", Value: jsonarg.String(e.Dir)}
	text, here := object{"type": "string"}, object{"const": e.Dir}
	switch e.tool.kind {
	case shellTool:
		args = append(args, dir)
		call.Schema = object{"type": "object", "required": []string{"command", "cwd"}, "properties": object{"command": text, "cwd": here}}
	case patchTool:
		files := patchFiles(args.Text("patch"))
		list, _ := jsonarg.Marshal(files) // strings always encode
		args = slices.Concat(rpc.Object{{Name: "files", Value: list}}, args, rpc.Object{dir})
		call.Schema = object{
			"type": "object", "required": []string{"files", "patch", "cwd"},
			"properties": object{"files": object{"const": files}, "patch": text, "cwd": here},
		}
	case plainTool:
		if e.tool.schema != nil {
			call.Schema = e.tool.schema
		}
	}
	return call, args.JSON(), nil
}

// input turns approved arguments back into the tool's input.
func (e event) input(approved json.RawMessage) (json.RawMessage, error) {
	input := rpc.Members(approved)
	if e.tool.kind != plainTool {
		if dir := input.Get("cwd"); dir == nil || !jsonarg.Equal(dir, jsonarg.String(e.Dir)) {
			return nil, errors.New("it was approved for another directory, which a hook cannot change")
		}
		input = input.Without("cwd")
	}
	if e.tool.kind == patchTool {
		var judged []string
		_ = json.Unmarshal(input.Get("files"), &judged) // with none, any file is refused
		for _, file := range patchFiles(input.Text("patch")) {
			if !slices.Contains(judged, file) {
				return nil, fmt.Errorf("an edit added %q to the patch, and no rule has judged that file; send the patch again", file)
			}
		}
		input = input.Without("files")
	}
	for own, common := range e.tool.renamed {
		if value := input.Get(common); value != nil {
			input = input.Without(common).With(own, value)
		}
	}
	for _, name := range e.tool.kept {
		input = input.With(name, rpc.Members(e.Input).Get(name))
	}
	return input.JSON(), nil
}

// identity is equal for arguments that make the same call. A patch's files are
// left out, since the list stays as it was when an edit drops one from the patch.
func (e event) identity(args json.RawMessage) string {
	if e.tool.kind == patchTool {
		args = rpc.Members(args).Without("files").JSON()
	}
	return string(jsonarg.Canonical(args))
}

// patchFiles lists the files that a patch adds, changes, deletes or moves to. It
// takes whatever looks like a file's heading for one, as an agent's parser might.
func patchFiles(patch string) []string {
	files, seen := []string{}, map[string]bool{}
	for line := range strings.Lines(patch) {
		heading, marked := strings.CutPrefix(strings.TrimSpace(line), "***")
		verb, file, _ := strings.Cut(heading, ":")
		verb, file = strings.ToLower(strings.TrimSpace(verb)), strings.TrimSpace(file)
		if marked && (strings.HasSuffix(verb, "file") && verb != "end of file" || verb == "move to") && !seen[file] {
			files, seen[file] = append(files, file), true
		}
	}
	return files
}
