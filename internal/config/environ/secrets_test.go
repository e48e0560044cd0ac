package environ

import (
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestSecretsThatCouldBeGuessed(t *testing.T) {
	for _, secret := range []string{
		"x", "hunter2", "k7Qm2xW9fz4hB8v", strings.Repeat("a", 64), strings.Repeat("ab", 20), strings.Repeat("k7Qm2xW9", 4),
		"12345678901234567890123456789012", "0123456789abcdef0123456789abcdef", "abcdefghijklmnopqrstuvwxyz", "qwertyuiopasdfghjkl",
		"00000000-0000-0000-0000-000000000000", "passwordpassword", "Password1234567890", "changeme-changeme", "CHANGE_ME_IN_PRODUCTION",
		"your-secret-key-here", "your_api_key_goes_here", "replace-with-a-long-random-secret", "my-super-secret-api-key",
		"billing-test-secret", "gatepost-billing-key", "this-is-not-a-secure-password", "sk-xxxxxxxxxxxxxxxxxxxxxxxx",
		"<paste-what-vault-gave-you>", "${VAULT_PAYMENTS_QUORUM}", "$VAULT_PAYMENTS_QUORUM", "{{.Values.quorumJwk}}",
	} {
		if !guessable(secret, "billing") {
			t.Errorf("%q is accepted", secret)
		}
	}
}

func TestRandomSecretsAreAccepted(t *testing.T) {
	source, samples := rand.NewChaCha8([32]byte{}), 5000
	if testing.Short() {
		samples = 100
	}
	for name, form := range map[string]func([]byte) string{
		"hex 8":      func(b []byte) string { return hex.EncodeToString(b[:8]) },
		"hex 16":     func(b []byte) string { return hex.EncodeToString(b[:16]) },
		"hex 32":     hex.EncodeToString,
		"base64 12":  func(b []byte) string { return base64.StdEncoding.EncodeToString(b[:12]) },
		"base64 32":  base64.StdEncoding.EncodeToString,
		"base64url":  func(b []byte) string { return base64.RawURLEncoding.EncodeToString(b[:16]) },
		"base32":     func(b []byte) string { return base32.StdEncoding.EncodeToString(b)[:26] },
		"UUID":       func(b []byte) string { return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:16]) },
		"with words": func(b []byte) string { return fmt.Sprintf("gatepost-billing-secret-%x", b[:16]) },
	} {
		for range samples {
			random := make([]byte, 32)
			_, _ = source.Read(random)
			if secret := form(random); guessable(secret, "billing") {
				t.Errorf("%s: %q is refused", name, secret)
			}
			if guessableKey(random) {
				t.Errorf("the key %x is refused", random)
			}
		}
	}
}

func TestTheKeyOfTheStoredFixturesStillServes(t *testing.T) {
	if guessableKey([]byte("a public key for the test dumps.")) {
		t.Error("it is refused")
	}
}
