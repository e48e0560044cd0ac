package llm

import (
	"errors"
	"net/http"
	"testing"
)

func TestARateLimitOnImagesIsNoRefusalOfThem(t *testing.T) {
	for status, want := range map[int]bool{http.StatusNotFound: true, http.StatusInternalServerError: true, http.StatusTooManyRequests: false} {
		err := newRefusal(status, []byte(`{"error":{"message":"no more images"}}`), Endpoint{}, nil)
		if got := errors.Is(err, ErrUnfit); got != want {
			t.Errorf("HTTP %d is taken for a refusal of images: %t", status, got)
		}
	}
}
