// Package indextest is the contract suite that every search destination sits.
package indextest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/destinationtest"
	"github.com/cmsgate/cmsgate/event"
)

// Engine is a running server, real or fake, and what the suite must know of it.
type Engine struct {
	Type destinations.Type
	URL  string
	// Keys and WrongKeys are config keys, as in "api_key: x". WrongKeys is empty
	// for a server with no authentication.
	Keys, WrongKeys string
	// IsWrite recognises a request that carries documents.
	IsWrite func(*http.Request) bool
	// IsPoll recognises a request for a task's state. It is nil if writes are synchronous.
	IsPoll func(*http.Request) bool
	// The engine refuses a document whose field BadField holds BadValue, and its
	// reason contains BadReason. It takes GoodValue. The values are JSON.
	BadField, GoodValue, BadValue, BadReason string
	Admin                                    Admin
}

// Admin works on the server directly, as its owner would.
type Admin interface {
	// CreateByHand makes an index with settings of its own, nothing filterable,
	// and a document with the id "foreign".
	CreateByHand(t *testing.T, index string)
	// Settings returns those that CreateByHand chose, as they are now.
	Settings(t *testing.T, index string) string
	// Filter returns the ids whose field has a value. It fails if the field is not filterable.
	Filter(t *testing.T, index, field, value string) []string
	Drop(t *testing.T, index string)
}

// Open configures an index from keys such as "url: x, index: y".
func Open(t *testing.T, typ destinations.Type, keys string) (destinations.Index, error) {
	t.Helper()
	opened, err := destinationtest.Parse(t, typ, "<<: {"+keys+"}")
	return opened.Index, err
}

// Upsert returns the publish of an item of the source "blog".
func Upsert(id int, text string) destinations.Change {
	change := Removal(id)
	change.Event.Type, change.Event.Action = event.Published, event.Upsert
	change.Content = &event.Content{Title: "Post " + strconv.Itoa(id), URL: "https://example.com/" + strconv.Itoa(id), Text: text}
	return change
}

// Removal returns the removal of an item of the source "blog".
func Removal(id int) destinations.Change {
	e := &event.Event{
		Type: event.Removed, Source: "blog", Site: "s", OccurredAt: time.Unix(1_800_000_000, 0),
		Item: &event.Item{Kind: event.KindContent, ID: strconv.Itoa(id), Locale: "en-US", Collection: "Posts"},
	}
	e.Complete()
	return destinations.Change{Event: e}
}

// Key returns the key of the item that Upsert and Removal give an id.
func Key(id int) string { return Removal(id).Event.Item.Key }

// Statuses lists the status of each outcome.
func Statuses(outcomes []destinations.Outcome) []destinations.Status {
	statuses := make([]destinations.Status, len(outcomes))
	for n, outcome := range outcomes {
		statuses[n] = outcome.Status
	}
	return statuses
}

// Call makes a JSON request that must succeed, for an Admin, and reads the answer into reply.
func Call(t *testing.T, method, url, authorization, body string, reply any) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	require.NoError(t, err)
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {authorization}}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Less(t, response.StatusCode, 300, "%s %s: %s", method, url, answer)
	require.NoError(t, json.Unmarshal(answer, reply))
}

// subject is one test's own index, reached through a proxy that can misbehave.
type subject struct {
	*testing.T
	Engine
	name  string
	proxy *proxy
	index destinations.Index
}

func (s *subject) configure(keys ...string) {
	s.Helper()
	var err error
	s.index, err = Open(s.T, s.Type, strings.Join(append(keys, fmt.Sprintf("url: %q, index: %s", s.proxy.URL, s.name)), ", "))
	require.NoError(s, err)
}

// apply requires an outcome for each change, and that want are their statuses.
func (s *subject) apply(want []destinations.Status, changes ...destinations.Change) []destinations.Outcome {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), s.Type.Defaults.Timeout)
	defer cancel()
	outcomes := s.index.Apply(ctx, changes)
	require.Equal(s, want, Statuses(outcomes), "%.2000s", fmt.Sprint(outcomes))
	return outcomes
}

func (s *subject) applyAll(changes ...destinations.Change) {
	s.Helper()
	s.apply(all(destinations.Done, len(changes)), changes...)
}

func (s *subject) lookup(key string) string {
	s.Helper()
	found, err := s.index.Lookup(s.Context(), key)
	require.NoError(s, err)
	return string(found)
}

// holds asserts which items of the source "blog" the index has.
func (s *subject) holds(ids ...int) {
	s.Helper()
	var want []string
	for _, id := range ids {
		want = append(want, Key(id))
	}
	keys, err := s.index.Keys(s.Context(), "blog")
	require.NoError(s, err)
	assert.ElementsMatch(s, want, keys)
}
