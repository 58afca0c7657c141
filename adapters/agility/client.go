package agility

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/cmsgate/cmsgate/adapters/internal/fetch"
	"github.com/cmsgate/cmsgate/config"
)

const (
	maxAnswer      = 64 << 20
	requestTimeout = time.Minute
	throttledTries = 5
	maxRetryAfter  = 5 * time.Minute
)

// documentedRate is Agility's limit on requests that its CDN cannot answer.
var documentedRate = config.Rate{Count: 10, Per: time.Second}

// regionHosts maps a GUID's suffix to what follows "api" or "mgmt" in its hosts.
var regionHosts = map[string]string{"u": "", "us2": "-usa2", "c": "-ca", "e": "-eu", "a": "-aus", "d": "-dev"}

var errNoRegion = errors.New("must end with its region (-u, -us2, -c, -e, -a or -d), as shown under Settings > API Keys")

// baseURL returns override if it is set, or else a service's address in the GUID's region.
func baseURL(override config.URL, service, guid string) (*url.URL, error) {
	base := override.Reveal()
	if override.IsZero() {
		_, region := splitGUID(guid)
		suffix, known := regionHosts[region]
		if !known {
			return nil, errNoRegion
		}
		base = &url.URL{Scheme: "https", Host: service + suffix + ".aglty.io"}
	}
	if base.Path == "" {
		base.Path = "/"
	}
	return base, nil
}

// answerError is a failure of one request, after which others may still work.
type answerError struct {
	status int
	detail string
}

func (e *answerError) Error() string { return "Agility's API " + e.detail }

func isNotFound(err error) bool {
	failure, ok := errors.AsType[*answerError](err)
	return ok && failure.status == http.StatusNotFound
}

// isUnreachable tells an API that cannot be called at all from one request that broke off.
func isUnreachable(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	failure, ok := errors.AsType[*net.OpError](err)
	return untrusted || (ok && (failure.Op == "dial" || failure.Op == "proxyconnect"))
}

var errUnexpected = &answerError{detail: "did not answer with the JSON that it documents"}

// httpClient follows no redirect, which would take the key along.
var httpClient = &http.Client{
	Timeout:       requestTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// client calls one of Agility's APIs within a rate.
type client struct {
	base   *url.URL
	header http.Header
	// credential names what to check after a 401.
	credential string

	// A request holds a slot until one window after its answer. Unlike a token
	// bucket, that keeps the rate in every window that the server could measure.
	slots  chan struct{}
	window time.Duration
	// throttledUntil, in Unix nanoseconds, makes one 429 pause every caller.
	throttledUntil atomic.Int64
}

func newClient(base *url.URL, header http.Header, credential string, rate config.Rate) *client {
	return &client{base: base, header: header, credential: credential, slots: make(chan struct{}, rate.Count), window: rate.Per}
}

// get returns the JSON at a path whose segments are not yet escaped.
func (c *client) get(ctx context.Context, query url.Values, path ...string) (gjson.Result, error) {
	address := c.base
	for _, segment := range path {
		address = address.JoinPath(url.PathEscape(segment))
	}
	address.RawQuery = query.Encode()
	for range throttledTries {
		answer, err := c.send(ctx, address)
		switch {
		case err != nil && ctx.Err() == nil && !isUnreachable(err):
			return gjson.Result{}, &answerError{detail: "failed: " + err.Error()}
		case err != nil:
			return gjson.Result{}, fmt.Errorf("calling Agility's API: %w", err)
		case answer.Status != http.StatusTooManyRequests:
			return c.decode(answer)
		}
		seconds, _ := strconv.ParseUint(answer.Header.Get("Retry-After"), 10, 31)
		wait := min(max(time.Duration(seconds)*time.Second, c.window), maxRetryAfter)
		c.throttledUntil.Store(time.Now().Add(wait).UnixNano())
	}
	return gjson.Result{}, errors.New("calling Agility's API: it keeps answering HTTP 429; if something else shares its limit, lower api.rate_limit")
}

func (c *client) send(ctx context.Context, address *url.URL) (fetch.Answer, error) {
	select {
	case c.slots <- struct{}{}:
		defer func() { time.AfterFunc(c.window, func() { <-c.slots }) }()
	case <-ctx.Done():
		return fetch.Answer{}, ctx.Err()
	}
	if err := sleep(ctx, time.Until(time.Unix(0, c.throttledUntil.Load()))); err != nil {
		return fetch.Answer{}, err
	}
	return fetch.Get(ctx, httpClient, address, c.header, maxAnswer)
}

func (c *client) decode(answer fetch.Answer) (gjson.Result, error) {
	switch {
	case answer.Status == http.StatusUnauthorized || answer.Status == http.StatusForbidden:
		return gjson.Result{}, fmt.Errorf("calling Agility's API: HTTP %d; check %s, and the region at the end of the GUID", answer.Status, c.credential)
	case answer.Status != http.StatusOK:
		return gjson.Result{}, &answerError{status: answer.Status, detail: fmt.Sprintf("answered HTTP %d", answer.Status)}
	case !json.Valid(answer.Body):
		return gjson.Result{}, errUnexpected
	}
	return gjson.ParseBytes(answer.Body), nil
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
