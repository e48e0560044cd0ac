package tools

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/config"
)

// shortestSecret spares values such as "1" and "-y", whose removal would only garble a message.
const shortestSecret = 5

// webAddress matches a URL, and captures the scheme and the host: the parts that hold no credential.
var webAddress = regexp.MustCompile(`(\w+://)(?:[^\s"/]*@)?([^\s"/?#]*)[^\s"]*`)

// scrub makes what was said about a server fit for a log: one short line,
// without any value of its config that could be a secret.
func scrub(text string, server config.Server) string {
	values := slices.AppendSeq(slices.Collect(maps.Values(server.Env)), maps.Values(server.Headers))
	if len(server.Command) > 0 {
		values = append(values, server.Command[1:]...)
	}
	text = hide(webAddress.ReplaceAllString(text, "$1$2"), append(values, server.URL))
	return fmt.Sprintf("%.600s", strings.Join(strings.Fields(text), " "))
}

// hide takes settings, and the parts of them that could be secrets, out of a text.
func hide(text string, values []string) string {
	var secrets []string
	for _, value := range values {
		// A server may quote only the token of "Bearer TOKEN" or "--key=TOKEN".
		secrets = append(secrets, strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(" \n=&", r) })...)
		if address, err := url.Parse(value); err == nil {
			password, _ := address.User.Password()
			secrets = append(secrets, password)
			if address.Host != "" { // some services put the key in the path
				secrets = append(append(secrets, strings.Split(address.Path, "/")...), strings.Split(address.EscapedPath(), "/")...)
			}
		}
	}
	secrets = append(secrets, values...)
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			text = strings.ReplaceAll(text, secret, "[hidden]")
		}
	}
	return text
}
