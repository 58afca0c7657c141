package reconcile_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/adapters/agility"
	"github.com/cmsgate/cmsgate/adapters/agility/agilitytest"
	"github.com/cmsgate/cmsgate/adapters/willo"
	"github.com/cmsgate/cmsgate/app"
	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/meilisearch"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/gateway"
	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/reconcile"
	"github.com/cmsgate/cmsgate/store"
)

const (
	patience = time.Minute
	tick     = 5 * time.Millisecond
	// source names the one source of every test.
	source = "site"
)

// memory is a destination of any kind that keeps what it is sent.
type memory struct {
	mu     sync.Mutex
	docs   map[string]event.Content
	writes []destinations.Change
	events []event.Event
	fired  int
	// delay, if it returns a duration, makes a write doubtful and land that much later.
	delay func() time.Duration
}

func (m *memory) Apply(_ context.Context, changes []destinations.Change) []destinations.Outcome {
	m.mu.Lock()
	defer m.mu.Unlock()
	outcomes := make([]destinations.Outcome, len(changes))
	for n, change := range changes {
		if delay := m.delay(); delay > 0 {
			outcomes[n].Status = destinations.Doubtful
			time.AfterFunc(delay, func() { m.with(func() { m.write(change) }) })
		} else {
			outcomes[n].Status = destinations.Done
			m.write(change)
		}
	}
	return outcomes
}

func (m *memory) write(change destinations.Change) {
	m.writes = append(m.writes, change)
	if delete(m.docs, change.Event.Item.Key); change.Content != nil {
		m.docs[change.Event.Item.Key] = *change.Content
	}
}

func (m *memory) with(use func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	use()
}

func (*memory) Document(change destinations.Change) (json.RawMessage, error) {
	return json.Marshal(change.Content)
}

func (m *memory) Lookup(_ context.Context, key string) (json.RawMessage, error) {
	if doc, held := m.documents()[key]; held {
		return json.Marshal(doc)
	}
	return nil, nil
}

func (m *memory) Keys(_ context.Context, source string) ([]string, error) {
	keys := slices.Sorted(maps.Keys(m.documents()))
	return slices.DeleteFunc(keys, func(key string) bool { return !strings.HasPrefix(key, event.KeyPrefix(source)) }), nil
}

func (m *memory) Send(_ context.Context, e *event.Event) destinations.Outcome {
	m.with(func() { m.events = append(m.events, *e) })
	return destinations.Outcome{Status: destinations.Done}
}

func (m *memory) Fire(context.Context, destinations.Summary) destinations.Outcome {
	m.with(func() { m.fired++ })
	return destinations.Outcome{Status: destinations.Done}
}

func (m *memory) documents() (docs map[string]event.Content) {
	m.with(func() { docs = maps.Clone(m.docs) })
	return docs
}

func (m *memory) heard() (events []event.Event) {
	m.with(func() { events = slices.Clone(m.events) })
	return events
}

func (m *memory) calls() (fired int) {
	m.with(func() { fired = m.fired })
	return fired
}

// texts describes each document as "URL: text", so that duplicates show.
func (m *memory) texts() (texts []string) {
	for _, doc := range m.documents() {
		texts = append(texts, doc.URL+": "+doc.Text)
	}
	slices.Sort(texts)
	return texts
}

// everWritten reports whether any document ever held some text.
func (m *memory) everWritten(text string) (written bool) {
	m.with(func() {
		written = slices.ContainsFunc(m.writes, func(c destinations.Change) bool { return c.Content != nil && strings.Contains(c.Content.Text, text) })
	})
	return written
}

// rig is the real gateway, with destinations of the types index, stream and trigger kept in memory.
type rig struct {
	*app.App
	t        *testing.T
	path     string
	memories map[string]*memory
	stop     func()
}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{t: t, path: filepath.Join(t.TempDir(), "cmsgate.yaml"), memories: map[string]*memory{}, stop: func() {}}
	t.Cleanup(func() { r.stop() })
	return r
}

func (r *rig) memory(name string) *memory {
	if r.memories[name] == nil {
		r.memories[name] = &memory{docs: map[string]event.Content{}, delay: func() time.Duration { return 0 }}
	}
	return r.memories[name]
}

// load takes a source's keys and the entries of `destinations`.
func (r *rig) load(sourceKeys string, entries ...string) (*app.Plan, error) {
	registry := app.Registry{Sources: []adapters.Type{willo.Type, agility.Type}, Destinations: []destinations.Type{meilisearch.Type}}
	for _, kind := range []config.Kind{config.Index, config.Stream, config.Trigger} {
		registry.Destinations = append(registry.Destinations, destinations.Type{
			Name: string(kind), Defaults: config.DefaultPolicy(kind),
			New: func(d config.Destination) (destinations.Target, error) {
				m := r.memory(d.Name)
				return map[config.Kind]destinations.Target{config.Index: {Index: m}, config.Stream: {Stream: m}, config.Trigger: {Trigger: m}}[kind], nil
			},
		})
	}
	yaml := fmt.Sprintf("sources: {%s: {%s}}\ndestinations: {%s}\n", source, sourceKeys, strings.Join(entries, ", "))
	require.NoError(r.t, os.WriteFile(r.path, []byte(yaml), 0o600))
	return registry.Load(r.path)
}

// start starts the gateway, or starts it again on the same data.
func (r *rig) start(sourceKeys string, entries ...string) *rig {
	r.t.Helper()
	r.stop()
	plan, err := r.load(sourceKeys, entries...)
	require.NoError(r.t, err)
	r.App, err = app.Open(r.t.Context(), plan, slog.New(slog.NewTextHandler(r.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})))
	require.NoError(r.t, err)
	ctx, cancel := context.WithCancel(r.t.Context())
	stopped := make(chan error)
	go func() { stopped <- r.Work(ctx) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(r.t, <-stopped)
		assert.NoError(r.t, r.Close())
	})
	return r
}

func (r *rig) reload(sourceKeys string, entries ...string) {
	r.t.Helper()
	plan, err := r.load(sourceKeys, entries...)
	require.NoError(r.t, err)
	require.NoError(r.t, r.Apply(r.t.Context(), plan))
}

// deliver posts a signed webhook and returns its verdict.
func (r *rig) deliver(body []byte) dedupe.Verdict {
	r.t.Helper()
	signed, err := r.Plan().Sources[0].Adapter.Sign(body, rand.Text(), time.Now())
	assert.NoError(r.t, err)
	request, recorder := httptest.NewRequest(http.MethodPost, "/hooks/"+source, bytes.NewReader(body)), httptest.NewRecorder()
	request.Header = signed.Header
	r.Gateway.Echo.ServeHTTP(recorder, request)
	var answer gateway.Answer
	assert.Equal(r.t, http.StatusOK, recorder.Code)
	assert.NoError(r.t, json.Unmarshal(recorder.Body.Bytes(), &answer))
	return answer.Status
}

func (r *rig) await(what string, condition func() bool) {
	r.t.Helper()
	require.Eventually(r.t, condition, patience, tick, what)
}

// awaitIndex waits until an index holds exactly these "URL: text".
func (r *rig) awaitIndex(name string, texts ...string) {
	r.t.Helper()
	m := r.memory(name)
	slices.Sort(texts)
	require.EventuallyWithT(r.t, func(t *assert.CollectT) { assert.Equal(t, texts, m.texts()) }, patience, tick)
}

func (r *rig) status() *reconcile.Status {
	status, err := r.Reconciler.Status(r.t.Context(), source)
	assert.NoError(r.t, err)
	return status
}

func (r *rig) awaitBackfill() *rig {
	r.t.Helper()
	r.await("the backfill", func() bool { return r.status().Backfilled })
	return r
}

// awaitQuiet waits for a sync that began after the call, and until nothing is owed to any item or destination.
func (r *rig) awaitQuiet() {
	r.t.Helper()
	for range 2 {
		since := time.Now()
		r.await("a sync", func() bool { return r.status().SyncedAt.After(since) })
	}
	r.awaitIdle()
}

func (r *rig) awaitIdle() {
	r.t.Helper()
	r.await("all work to end", func() bool {
		waiting := r.status().Waiting
		lanes, _, err := store.One(r.DB.Reader(r.t.Context()), store.Value[int], `SELECT count(*) FROM lanes`)
		return err == nil && lanes == 0 && waiting == 0 && r.status().Waiting == 0
	})
}

func (r *rig) awaitCondition(key string, condition reconcile.Condition) (state *reconcile.ReadState) {
	r.t.Helper()
	r.await(key+" to be "+string(condition), func() bool {
		state, _ = r.Reconciler.ReadState(r.t.Context(), source, key)
		return state.Condition == condition
	})
	return state
}

const (
	search = "search: {type: index}"
	hook   = "hook: {type: stream}"
	// quick makes looks and syncs happen within a test; patient keeps them out of it.
	quick   = "settle: 150ms, sync_every: 30ms"
	patient = "settle: 10m, sync_every: 1h"
)

func startCMS(t *testing.T) *agilitytest.CMS {
	t.Helper()
	cms := agilitytest.Start()
	t.Cleanup(cms.Close)
	return cms
}

func agilityKeys(cms *agilitytest.CMS, timing string, api ...string) string {
	return fmt.Sprintf("type: agility, secrets: [%q], api: %s, %s", harness.AgilitySecret, cms.API(append(api, "rate_limit: 100/5ms")...), timing)
}

func post(id int, text string) agilitytest.Item {
	return agilitytest.Item{ID: id, Path: fmt.Sprint("/posts/", id), Fields: map[string]any{"body": "<p>" + text + "</p>"}}
}

// component is in a container of its own, and has no URL.
func component(id int, text string) agilitytest.Item {
	return agilitytest.Item{ID: id, Collection: fmt.Sprint("banner", id), Fields: map[string]any{"text": text}}
}

func contentKey(id int) string {
	return (&event.Item{Kind: event.KindContent, ID: fmt.Sprint(id), Locale: agilitytest.Locale}).KeyIn(source, agilitytest.Site)
}
