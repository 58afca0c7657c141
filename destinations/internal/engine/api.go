package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/httpcall"
)

// maxReply has room for a listing, and for an answer that echoes each document.
const maxReply = 128 << 20

// API calls one engine's server.
type API struct {
	client *httpcall.Client
	base   *url.URL
	header http.Header
	absent *regexp.Regexp
}

// NewAPI returns the API at an address. The header carries api_key. Absent
// matches the engine's own 404 for a missing index or document, so that the 404
// of a proxy or a wrong path does not pass for a finished removal.
func NewAPI(destination config.Destination, base *url.URL, header http.Header, absent *regexp.Regexp) (*API, error) {
	for name := range header {
		if !httpguts.ValidHeaderFieldValue(header.Get(name)) {
			return nil, destination.Section.Errorf("api_key", "has a line break or control character; remove it")
		}
	}
	base.Path = cmp.Or(base.Path, "/")
	return &API{client: httpcall.New(destination.Concurrency), base: base, header: header, absent: absent}, nil
}

// Answer is a reply from the engine.
type Answer struct {
	httpcall.Reply
	// Absent is true when the engine says that it has no such index or document.
	Absent bool
}

// Send makes one call to an escaped path, which may end in a query.
func (a *API) Send(ctx context.Context, method, path, contentType string, body []byte) Answer {
	path, query, _ := strings.Cut(path, "?")
	address := a.base.JoinPath(path)
	address.RawQuery = strings.Trim(address.RawQuery+"&"+query, "&")
	header := a.header.Clone()
	if body != nil {
		header.Set("Content-Type", contentType)
	}
	reply := a.client.Do(ctx, httpcall.Request{Method: method, URL: address, Header: header, Body: body, MaxReply: maxReply})
	return Answer{Reply: reply, Absent: reply.Status == http.StatusNotFound && a.absent.Match(reply.Body)}
}

// Get makes a GET call.
func (a *API) Get(ctx context.Context, path string) Answer {
	return a.Send(ctx, http.MethodGet, path, "", nil)
}

// SendJSON makes a call whose body is a value's JSON.
func (a *API) SendJSON(ctx context.Context, method, path string, value any) Answer {
	var body strings.Builder
	encoder := json.NewEncoder(&body)
	// Escaping would grow a document that was trimmed to fit.
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return Answer{Reply: httpcall.Reply{Err: err}}
	}
	return a.Send(ctx, method, path, httpcall.JSON, []byte(body.String()))
}

// Check returns an error unless the answer is a whole 2xx.
func (a Answer) Check() error {
	switch {
	case !a.OK():
		return StatusError(a.Reply)
	case a.Err != nil:
		return unreadable(a.Err)
	default:
		return nil
	}
}

// Decode is Check, and reads the answer's JSON.
func (a Answer) Decode(value any) error {
	if err := a.Check(); err != nil {
		return err
	}
	if err := json.Unmarshal(a.Body, value); err != nil {
		return unreadable(err)
	}
	return nil
}

// Found returns the answer's JSON, or nil if what was asked for is absent.
func (a Answer) Found() (found json.RawMessage, err error) {
	if !a.Absent {
		err = a.Decode(&found)
	}
	return found, err
}

// unreadable is Doubtful, because the call that was answered may have been a write.
func unreadable(err error) error {
	return failure{destinations.Outcome{Status: destinations.Doubtful, Detail: fmt.Sprintf("the answer is not the search engine's, or is cut short: %v", err)}}
}

const (
	longestPause   = 500 * time.Millisecond
	maxFailedPolls = 3
)

// Await polls until an accepted write has finished. Each pause is an eighth of
// the time waited, and at least shortest, so a quick write is noticed quickly
// and a slow one is not hurried. Its errors are Unconfirmed.
func Await(ctx context.Context, shortest time.Duration, finished func() (bool, error)) error {
	began, failures := time.Now(), 0
	for {
		select {
		case <-ctx.Done():
			return Unconfirmed(fmt.Errorf("the engine's task did not finish within the timeout: %w", ctx.Err()))
		case <-time.After(max(shortest, min(time.Since(began)/8, longestPause))):
		}
		switch done, err := finished(); {
		case err != nil:
			if failures++; failures == maxFailedPolls || OutcomeOf(err).RetryAfter > 0 {
				return Unconfirmed(err)
			}
		case done:
			return nil
		default:
			failures = 0
		}
	}
}
