package subject

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
)

// client keeps every connection, so that no subject pays for dialling.
var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1 << 16, DisableCompression: true, WriteBufferSize: 8 << 10}}

// send makes a call that must succeed. headers are names and values in turn.
func send(ctx context.Context, method, url string, body []byte, headers ...string) ([]byte, http.Header, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %s", method, request.URL.Path, response.Status, answer)
	}
	return answer, response.Header, err
}
