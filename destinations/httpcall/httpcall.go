// Package httpcall makes one HTTP call for a destination and reads its answer
// as an outcome. It never retries and never follows a redirect.
package httpcall

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/cmsgate/cmsgate/destinations"
)

const (
	// defaultMaxReply is enough for an error message, and bounds an endless answer.
	defaultMaxReply = 16 << 10
	maxReplyHeaders = 64 << 10
)

// Client calls one destination.
type Client struct {
	// Transport may be adjusted before the first call.
	Transport *http.Transport
}

// New returns a client that keeps a connection for each concurrent call.
func New(concurrency int) *Client {
	return &Client{Transport: &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		ForceAttemptHTTP2:      true,
		MaxIdleConnsPerHost:    concurrency,
		IdleConnTimeout:        30 * time.Second,
		TLSHandshakeTimeout:    10 * time.Second,
		MaxResponseHeaderBytes: maxReplyHeaders,
		DisableCompression:     true,
	}}
}

// Request is one call. A user and password in URL are sent as basic authentication.
type Request struct {
	Method string
	URL    *url.URL
	// Header is changed by the call; it may be nil.
	Header http.Header
	Body   []byte
	// MaxReply bounds how much of the answer is read; 0 means 16 KiB.
	MaxReply int64
}

// Reply is an answer, or the lack of one.
type Reply struct {
	// Status is 0 when nothing answered.
	Status int
	Header http.Header
	Body   []byte
	// Err is why nothing answered, or why Body is incomplete. It holds no URL.
	Err error
}

// Do makes the call.
func (c *Client) Do(ctx context.Context, call Request) Reply {
	request, err := http.NewRequestWithContext(ctx, call.Method, "", bytes.NewReader(call.Body))
	if err != nil {
		return Reply{Err: err}
	}
	request.URL = call.URL
	if call.Header != nil {
		request.Header = call.Header
	}
	if _, set := request.Header["User-Agent"]; !set {
		request.Header["User-Agent"] = []string{"cmsgate"}
	}
	if user := call.URL.User; user != nil && request.Header.Get("Authorization") == "" {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	response, err := c.Transport.RoundTrip(request)
	if err != nil {
		return Reply{Err: err}
	}
	defer response.Body.Close()
	reply := Reply{Status: response.StatusCode, Header: response.Header}
	if response.ContentLength != 0 {
		if call.MaxReply == 0 {
			call.MaxReply = defaultMaxReply
		}
		reply.Body, reply.Err = io.ReadAll(http.MaxBytesReader(nil, response.Body, call.MaxReply))
	}
	return reply
}

// OK reports whether the status is 2xx.
func (r Reply) OK() bool { return r.Status >= 200 && r.Status <= 299 }

// Outcome reads the reply as most receivers mean it: 400, 413 and 422 refuse
// the event, 410 ends the destination, and all else but 2xx is worth retrying.
func (r Reply) Outcome() destinations.Outcome {
	if r.OK() {
		return destinations.Outcome{Status: destinations.Done}
	}
	outcome := destinations.Outcome{Status: destinations.Failed, Detail: r.Describe(), RetryAfter: r.retryAfter()}
	switch r.Status {
	case 0:
		if !neverConnected(r.Err) {
			outcome.Status = destinations.Doubtful
		}
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		outcome.Status = destinations.Refused
	case http.StatusGone:
		outcome.Status = destinations.Gone
	case http.StatusInternalServerError, http.StatusBadGateway, http.StatusGatewayTimeout:
		// A proxy gave up, or the server broke half way: the work may still be done.
		outcome.Status = destinations.Doubtful
	}
	return outcome
}

// neverConnected reports whether a call failed before any of it could be sent.
func neverConnected(err error) bool {
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return failure.Op == "dial" || failure.Op == "proxyconnect"
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted
}

// Describe words the reply for people. The worker masks and shortens it.
func (r Reply) Describe() string {
	switch {
	case r.Status == 0 && errors.Is(r.Err, context.DeadlineExceeded):
		return "no answer within the timeout"
	case r.Status == 0:
		return r.Err.Error()
	case r.Status >= 300 && r.Status <= 399:
		return fmt.Sprintf("HTTP %d: redirects are not followed; configure the final URL", r.Status)
	default:
		return strings.TrimSuffix(fmt.Sprintf("HTTP %d: %s", r.Status, bytes.TrimSpace(r.Body)), ": ")
	}
}

func (r Reply) retryAfter() time.Duration {
	value := r.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(0, time.Until(at))
	}
	return 0
}
