package blockkit

import "encoding/json"

// An object is a JSON object read leniently: what is absent or of another type
// reads as empty.
type object map[string]any

func parseBlocks(blocks json.RawMessage) []object {
	var list []object
	_ = json.Unmarshal(blocks, &list)
	return list
}

func (o object) str(key string) string {
	s, _ := o[key].(string)
	return s
}

func (o object) number(key string) int {
	f, _ := o[key].(float64)
	return int(f)
}

func (o object) child(key string) object {
	child, _ := o[key].(map[string]any)
	return child
}

// children returns the objects under key, however deep in arrays they are.
func (o object) children(key string) []object { return flatten(o[key]) }

func flatten(value any) []object {
	var found []object
	switch value := value.(type) {
	case map[string]any:
		found = append(found, value)
	case []any:
		for _, item := range value {
			found = append(found, flatten(item)...)
		}
	}
	return found
}

// nestingKeys are the keys that may hold further objects, in reading order.
var nestingKeys = []string{
	"title", "label", "text", "fields", "elements", "rows", "element", "accessory",
	"options", "description", "hint", "confirm",
}

// walk visits every object, parents first.
func walk(objects []object, visit func(object)) {
	for _, o := range objects {
		visit(o)
		for _, key := range nestingKeys {
			walk(o.children(key), visit)
		}
	}
}
