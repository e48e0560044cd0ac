package config

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
)

// defaultURL is where a client finds the service if it is given no address.
const defaultURL = "http://127.0.0.1:8080"

// Client is the environment of a command that calls the service as an agent.
type Client struct {
	URL       string
	APIKey    string
	Requester string
}

// LoadClientWithDotenv is LoadClient over the real environment and .env. An agent
// may be able to write that file, so it gives the address and the requester only
// for a key that is written in it. What is ignored is explained on stderr.
func LoadClientWithDotenv(stderr io.Writer) (Client, error) {
	file, problems := readDotenv()
	if problems != nil {
		return Client{}, problems
	}
	lookup := file.beneath(os.Getenv)
	if file.supplies("GATEPOST_API_KEY") {
		return LoadClient(lookup)
	}
	const ignored = "in .env is ignored, as the key in use is not written in that file; set it in the real environment"
	if file.supplies("GATEPOST_REQUESTER") {
		fmt.Fprintln(stderr, "gatepost: GATEPOST_REQUESTER", ignored)
	}
	meantElsewhere := file["GATEPOST_URL"] != "" && file["GATEPOST_URL"] != defaultURL
	delete(file, "GATEPOST_URL")
	delete(file, "GATEPOST_REQUESTER")
	client, err := LoadClient(lookup)
	if err == nil && client.URL == "" && meantElsewhere {
		// The key may be for another service, so it does not go to the default address either.
		return Client{}, Problems{{Message: "GATEPOST_URL " + ignored}}
	}
	return client, err
}

// LoadClient reads a client's settings. Only the API key is required.
func LoadClient(lookup func(string) (string, bool)) (Client, error) {
	r := envReader{lookup: lookup}
	client := Client{URL: r.plain("GATEPOST_URL", ""), APIKey: r.secret("GATEPOST_API_KEY"), Requester: r.plain("GATEPOST_REQUESTER", "")}
	if client.APIKey == "" {
		r.fail("GATEPOST_API_KEY", "is not set; give the agent's secret, from the service's GATEPOST_API_KEYS")
	}
	if strings.ContainsFunc(client.APIKey, unicode.IsControl) {
		r.fail("GATEPOST_API_KEY", "has a control character; give one secret, on one line")
	}
	if client.URL != "" && (!isHTTP(client.URL) || strings.ContainsAny(client.URL, "?#@")) {
		r.fail("GATEPOST_URL", "is not a web address; give one like https://gatepost.example.com, with no password or query")
	}
	if r.problems != nil {
		return Client{}, r.problems
	}
	return client, nil
}
