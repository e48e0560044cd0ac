package environ

import "testing"

func TestAClientTakesItsCredentialsInOrder(t *testing.T) {
	env := map[string]string{"HOME": t.TempDir()}
	lookup := func(name string) (string, bool) { return env[name], env[name] != "" }
	for _, key := range []PersonalKey{{"https://old.example.com", "old"}, {"https://new.example.com", "new"}} {
		file, err := ReadKeyFile(lookup)
		if err == nil {
			err = file.Put(key)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	load := func(name, value string) Client {
		env[name] = value
		client, err := LoadClient(lookup)
		if err != nil {
			t.Fatal(err)
		}
		return client
	}
	if got := load("GATEPOST_URL", ""); got != (Client{URL: "https://new.example.com", APIKey: "new"}) {
		t.Errorf("with no address: %+v", got)
	}
	if got := load("GATEPOST_URL", "https://old.example.com/"); got.APIKey != "old" {
		t.Errorf("with an address: %+v", got)
	}
	env["ACTIONS_ID_TOKEN_REQUEST_URL"] = "https://actions.example.com"
	if got := load("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "job"); got.Actions == nil || got.APIKey == "old" || got.APIKey == "job" {
		t.Errorf("in GitHub Actions: %+v", got)
	}
	if got := load("GATEPOST_API_KEY", "shared"); got.Actions != nil || got.APIKey != "shared" {
		t.Errorf("with a key: %+v", got)
	}
}
