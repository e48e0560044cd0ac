package config

import (
	"strconv"
	"strings"
	"testing"
)

func TestAPatternThatWouldMatchNothingIsRefused(t *testing.T) {
	for pattern, valid := range map[string]bool{
		"github.*": true, "*.*": true, "delete_*": true, "mcp__shop__*": true, "orders.cancel": true,
		"@scope/server": true, "a:b": true, "c++": true, "löschen": true, "删除": true,

		"drop_table，wipe": false, "drop、wipe": false, "drop；wipe": false, "drop،wipe": false, "delete_＊": false,
		"ｗｉｐｅ": false, "drop–table": false, "`wipe`": false, "delete_%": false,
		"delete_.*": false, "mcp__.*": false, ".*": false, ".*_delete": false, "delete.+": false, "wipe$": false,
		"/delete/": false, "!get_*": false,
	} {
		for _, key := range []string{"tools", "agents", "servers"} {
			_, err := Parse("g.yaml", []byte(minimal+"rules: [{action: deny, "+key+": ["+strconv.Quote(pattern)+"]}]"), nil)
			if (err == nil) != valid || err != nil && !strings.Contains(err.Error(), "the only wildcard is *") {
				t.Errorf("%s: %s got %v", key, pattern, err)
			}
		}
	}
}
