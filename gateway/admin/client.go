package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/operate"
)

// Client calls the admin API. What the API refuses comes back as an *Error.
type Client struct {
	// Address is a host and a port.
	Address string
	Token   config.Secret
}

// direct keeps the token away from any proxy that the environment names.
var direct = &http.Transport{DisableKeepAlives: true}

// Read calls a route that Get added.
func Read[Out any](ctx context.Context, c Client, path string, query url.Values) (out Out, err error) {
	reply, err := c.call(ctx, http.MethodGet, path+"?"+query.Encode(), jsonType, nil)
	if err != nil {
		return out, err
	}
	defer reply.Close()
	err = json.NewDecoder(reply).Decode(&out)
	return out, err
}

// Act calls a route that Post or Task added.
func Act[Out, In any](ctx context.Context, c Client, path string, in In, progress operate.Progress) (out Out, err error) {
	request, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	reply, err := c.call(ctx, http.MethodPost, path, linesType, request)
	if err != nil {
		return out, err
	}
	defer reply.Close()
	for lines := json.NewDecoder(reply); ; {
		var l line[Out]
		switch err := lines.Decode(&l); {
		case err != nil:
			return out, fmt.Errorf("the task was cut short, and what it had done stays done: %w", err)
		case l.Error != "":
			return out, errors.New(l.Error)
		case l.Result != nil:
			return *l.Result, nil
		}
		progress(l.Progress)
	}
}

func (c Client) call(ctx context.Context, method, path, accept string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+c.Address+Prefix+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + c.Token.Reveal()}, "Accept": {accept}, "Content-Type": {jsonType}}
	reply, err := direct.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("the gateway's admin listener does not answer: %w", err)
	}
	if reply.StatusCode == http.StatusOK {
		return reply.Body, nil
	}
	defer reply.Body.Close()
	refusal := &Error{Status: reply.StatusCode, Message: reply.Status}
	_ = json.NewDecoder(reply.Body).Decode(refusal) // Without a body, the status is the message.
	if refusal.Status == http.StatusUnauthorized {
		refusal.Message = "the running gateway has another admin token than this config; reload it, or use its config and environment"
	}
	return nil, refusal
}
