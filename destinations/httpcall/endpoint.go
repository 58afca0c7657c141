package httpcall

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/cmsgate/cmsgate/config"
)

// JSON is the content type of most calls.
const JSON = "application/json"

// EndpointKeys are the config keys of a destination that posts to any URL.
type EndpointKeys struct {
	URL     config.URL               `yaml:"url" required:"true"`
	Headers map[string]config.Secret `yaml:"headers"`
	Secret  config.Secret            `yaml:"secret"`
	Secrets []config.Secret          `yaml:"secrets"`
	Signing string                   `yaml:"signing" oneof:"standard willo"`
}

// Endpoint posts messages to one URL.
type Endpoint struct {
	Client *Client
	URL    *url.URL
	// Header is sent with every message.
	Header http.Header
	// Sign is nil for unsigned messages.
	Sign Signer
}

// Endpoint checks the keys of a destination whose messages have a content type.
func (k EndpointKeys) Endpoint(destination config.Destination, contentType string) (*Endpoint, error) {
	header, err := k.header(destination.Section)
	if err != nil {
		return nil, err
	}
	if header.Get("Content-Type") == "" {
		header.Set("Content-Type", contentType)
	}
	sign, err := k.signer(destination.Section)
	if err != nil {
		return nil, err
	}
	return &Endpoint{Client: New(destination.Concurrency), URL: k.URL.Reveal(), Header: header, Sign: sign}, nil
}

// ownHeaders are set by the call itself, which would ignore or overwrite a configured value.
var ownHeaders = []string{
	"Connection", "Content-Length", "Host", "Trailer", "Transfer-Encoding", "Upgrade",
	idHeader, timestampHeader, signatureHeader,
}

func (k EndpointKeys) header(section *config.Section) (http.Header, error) {
	header := http.Header{}
	for _, name := range slices.Sorted(maps.Keys(k.Headers)) {
		value := k.Headers[name].Reveal()
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			// Not quoted: "Authorization Bearer …" without its colon is a name too.
			return nil, section.Errorf("headers", "a name has a space or another character that headers cannot have; write Name: value")
		case slices.Contains(ownHeaders, http.CanonicalHeaderKey(name)):
			return nil, section.Errorf("headers."+name, "is set by cmsgate; remove it")
		case !httpguts.ValidHeaderFieldValue(value):
			return nil, section.Errorf("headers."+name, "has a line break or control character; remove it")
		case strings.TrimSpace(value) != "":
			header.Set(name, value)
		}
	}
	return header, nil
}

// Post sends a message. Its id is the same on every attempt, signed or not, so
// that the receiver can ignore a repeat.
func (e *Endpoint) Post(ctx context.Context, id string, body []byte) Reply {
	header := make(http.Header, len(e.Header)+4)
	maps.Copy(header, e.Header)
	header[idHeader] = []string{id}
	if e.Sign != nil {
		e.Sign(header, id, time.Now(), body)
	}
	return e.Client.Do(ctx, Request{Method: http.MethodPost, URL: e.URL, Header: header, Body: body})
}
