package environ

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"github.com/gatepost-bot/gatepost/internal/config/check"
)

// defaultURL is where a client finds the service if it is given no address.
const defaultURL = "http://127.0.0.1:8080"

// DefaultAudience is the audience of an OIDC token, unless both sides name another.
const DefaultAudience = "gatepost"

// Client is the environment of a command that calls the service as an agent.
type Client struct {
	URL string
	// APIKey is the agent's key or a personal one. With Actions, it is only a secret by which to fingerprint things.
	APIKey    string
	Requester string
	// Actions is set in a job of GitHub Actions that has no key.
	Actions *Actions
}

// Actions is how a job of GitHub Actions gets an OIDC token.
type Actions struct{ URL, Secret, Audience string }

// LoadClientWithDotenv is LoadClient over the real environment and .env. An agent
// may be able to write that file, so it gives the address and the requester only
// for a key that is written in it. What is ignored is explained on stderr.
func LoadClientWithDotenv(stderr io.Writer) (Client, error) {
	file, problems := readDotenv()
	if problems != nil {
		return Client{}, problems
	}
	if file.supplies("GATEPOST_API_KEY") {
		return LoadClient(file.beneath(os.Getenv))
	}
	const ignored = "in .env is ignored, as the key in use is not written in that file; set it in the real environment"
	if file.supplies("GATEPOST_REQUESTER") {
		fmt.Fprintln(stderr, "gatepost: GATEPOST_REQUESTER", ignored)
	}
	namesOtherService := file["GATEPOST_URL"] != "" && file["GATEPOST_URL"] != defaultURL
	client, err := LoadClient(dotenv{"GATEPOST_API_KEY_FILE": file["GATEPOST_API_KEY_FILE"]}.beneath(os.Getenv))
	if err == nil && client.URL == "" && namesOtherService {
		// The key may be for another service, so it does not go to the default address either.
		return Client{}, check.Problems{{Message: "GATEPOST_URL " + ignored}}
	}
	return client, err
}

// LoadClient reads a client's settings. It takes the first credential that there is:
// GATEPOST_API_KEY, the token of a job in GitHub Actions, or the user's personal key.
func LoadClient(lookup func(string) (string, bool)) (Client, error) {
	r := envReader{lookup: lookup}
	client := Client{URL: r.plain("GATEPOST_URL", ""), APIKey: r.secret("GATEPOST_API_KEY"), Requester: r.plain("GATEPOST_REQUESTER", "")}
	if strings.ContainsFunc(client.APIKey, unicode.IsControl) {
		r.fail("GATEPOST_API_KEY", "has a control character; give one secret, on one line")
	}
	if client.URL != "" && !IsServiceURL(client.URL) {
		r.fail("GATEPOST_URL", "is not a web address; give one like https://gatepost.example.com, with no password or query")
	}
	if client.APIKey == "" && r.problems == nil {
		if client.Actions = r.actions(); client.Actions != nil {
			client.APIKey = fmt.Sprintf("%x", sha256.Sum256([]byte(client.Actions.Secret)))
		} else {
			r.personalKey(&client)
		}
	}
	if r.problems != nil {
		return Client{}, r.problems
	}
	return client, nil
}

// IsServiceURL reports whether an address could be a service's.
func IsServiceURL(address string) bool {
	return check.IsHTTP(address) && !strings.ContainsAny(address, "?#@")
}

// actions returns nil outside GitHub Actions, and in a job that may not ask for a token.
func (r *envReader) actions() *Actions {
	address, _ := r.lookup("ACTIONS_ID_TOKEN_REQUEST_URL")
	secret, _ := r.lookup("ACTIONS_ID_TOKEN_REQUEST_TOKEN")
	if address == "" || secret == "" {
		return nil
	}
	return &Actions{URL: address, Secret: secret, Audience: r.plain("GATEPOST_AUDIENCE", DefaultAudience)}
}

// personalKey gives the client the key that its service issued, or the latest key and its service.
func (r *envReader) personalKey(client *Client) {
	file, err := ReadKeyFile(r.lookup)
	key, found := file.Find(client.URL)
	inActions, _ := r.lookup("GITHUB_ACTIONS")
	switch {
	case err != nil:
		r.problems = append(r.problems, check.Problem{Message: err.Error()})
	case found:
		client.URL, client.APIKey = cmp.Or(client.URL, key.URL), key.Secret
	case len(file.Keys) > 0:
		r.fail("GATEPOST_URL", fmt.Sprintf("names another service than %s, which issued your personal key; unset it, or run `gatepost login`", file.Keys[0].URL))
	case inActions != "":
		r.fail("GATEPOST_API_KEY", "is not set, and this job may not ask for a token; set it, or give the job the permission `id-token: write`")
	default:
		r.fail("GATEPOST_API_KEY", "is not set; give the agent's secret, from the service's GATEPOST_API_KEYS, or run `gatepost login`")
	}
}
