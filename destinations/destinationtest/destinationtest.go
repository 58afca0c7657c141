// Package destinationtest is the contract suite of streams and triggers, with
// the helpers that their own tests share.
package destinationtest

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/event"
)

// Subject is a configured destination.
type Subject struct {
	destinations.Target
	Config config.Destination
}

// Parse configures a destination from its keys, written as unindented YAML.
func Parse(tb testing.TB, kind destinations.Type, keys string) (Subject, error) {
	tb.Helper()
	text := "destinations:\n  subject:\n    type: " + kind.Name + strings.ReplaceAll("\n"+keys, "\n", "\n    ")
	cfg, err := config.Parse(text, filepath.Join(tb.TempDir(), "cmsgate.yaml"), config.Catalog{
		Destinations: map[string]config.Policy{kind.Name: kind.Defaults},
	})
	if err != nil {
		return Subject{}, err
	}
	target, err := kind.New(cfg.Destinations[0])
	return Subject{Target: target, Config: cfg.Destinations[0]}, err
}

// New is Parse for keys that must be valid.
func New(tb testing.TB, kind destinations.Type, keys string) Subject {
	tb.Helper()
	subject, err := Parse(tb, kind, keys)
	require.NoError(tb, err)
	return subject
}

// Call makes one attempt with Event or Summary.
func (s Subject) Call(ctx context.Context) destinations.Outcome {
	if s.Config.Kind == config.Trigger {
		return s.Trigger.Fire(ctx, Summary())
	}
	return s.Stream.Send(ctx, Event())
}

// Event returns a publish with every field set.
func Event() *event.Event {
	at := time.Date(2026, 11, 10, 14, 3, 22, 418e6, time.UTC)
	e := &event.Event{
		ID: event.DigestOf("sample").ID(), Type: event.Published, Source: "blog", Provider: "willo", Site: "b7e2",
		Sequence: 1 << 40, Origin: event.FromWebhook, OccurredAt: at, ReceivedAt: at.Add(time.Second), FirstPublish: true,
		Item: &event.Item{
			Kind: event.KindContent, ID: "412", Locale: "en-us", Collection: "posts", Version: 3,
			Slug: "spring", Title: "Spring opening hours", URL: "https://www.example.com/posts/spring/",
		},
		Actor: &event.Actor{Kind: "user", ID: "7"},
		Raw:   json.RawMessage(`{"id":"1"}`),
	}
	e.Complete()
	return e
}

// Summary returns the summary of Event.
func Summary() destinations.Summary {
	e := Event()
	return destinations.Summary{ID: "call_1", Destination: "subject", Events: 1, Changes: []destinations.SummaryChange{
		{Type: e.Type, Action: e.Action, Source: e.Source, Key: e.Item.Key, URL: e.Item.URL},
	}}
}

// Request is a call as a Receiver saw it.
type Request struct {
	Method, URI string
	Header      http.Header
	Body        []byte
}

// Receiver is a server on loopback that records its calls.
type Receiver struct {
	*httptest.Server

	mu       sync.Mutex
	requests []Request
}

// Answer replies to a call that has been read and recorded.
type Answer func(w http.ResponseWriter, r *http.Request, call Request)

// Status answers with a status alone.
func Status(status int) Answer {
	return func(w http.ResponseWriter, _ *http.Request, _ Request) { w.WriteHeader(status) }
}

// NewReceiver starts a receiver that ends with the test.
func NewReceiver(tb testing.TB, answer Answer) *Receiver {
	tb.Helper()
	receiver := &Receiver{}
	receiver.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		call := Request{Method: r.Method, URI: r.RequestURI, Header: r.Header, Body: body}
		receiver.mu.Lock()
		receiver.requests = append(receiver.requests, call)
		receiver.mu.Unlock()
		answer(w, r, call)
	}))
	tb.Cleanup(receiver.Close)
	return receiver
}

// Requests returns the calls so far.
func (r *Receiver) Requests() []Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// Only returns the one call that must have been made.
func (r *Receiver) Only(tb testing.TB) Request {
	tb.Helper()
	requests := r.Requests()
	require.Len(tb, requests, 1)
	return requests[0]
}
