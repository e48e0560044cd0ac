// Package citoken lets a CI job present its platform's OIDC token in place of
// an API key. A job sends one through [Transport], and package verifier checks it.
package citoken

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"
)

const fetchTimeout = 10 * time.Second

// Claims are those that are read before a token is verified, or without.
type Claims struct {
	Issuer   string  `json:"iss"`
	IssuedAt float64 `json:"iat"`
	Expiry   float64 `json:"exp"`
}

// Peek reads a token without verifying it.
func Peek(token string) (c Claims, ok bool) {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return c, false
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	return c, err == nil && json.Unmarshal(payload, &c) == nil
}

// IsToken reports whether a secret has the form of one.
func IsToken(secret string) bool {
	_, ok := Peek(secret)
	return ok
}
