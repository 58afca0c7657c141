package subscriptions_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/adapters/agility"
	"github.com/cmsgate/cmsgate/adapters/willo"
	"github.com/cmsgate/cmsgate/app"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/store"
	"github.com/cmsgate/cmsgate/subscriptions"
)

const (
	secret = "secret: a-secret-for-sealing-0123456789"
	// onLoopback lets subscriptions reach the test's own receivers.
	onLoopback = secret + ", allow: 127.0.0.1, retry: {first: 5ms, max: 20ms}"
)

// fixture is a real gateway with the sources "blog" and "site".
type fixture struct {
	*app.App
	t   *testing.T
	dir string
}

func load(t *testing.T, dir, keys string) (*app.Plan, error) {
	t.Helper()
	text := fmt.Sprintf("sources:\n  blog: {type: willo, secrets: %s}\n  site: {type: agility, secrets: %s}\n", harness.WilloSecret, harness.AgilitySecret)
	if keys != "" {
		text += "subscriptions: {" + keys + "}\n"
	}
	path := filepath.Join(dir, "cmsgate.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return app.Registry{Sources: []adapters.Type{willo.Type, agility.Type}}.Load(path)
}

// start takes the keys of `subscriptions`; none leaves it out.
func start(t *testing.T, keys string) fixture {
	t.Helper()
	f := fixture{t: t, dir: t.TempDir()}
	plan, err := load(t, f.dir, keys)
	require.NoError(t, err)
	f.App, err = app.Open(t.Context(), plan, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	var working sync.WaitGroup
	working.Go(func() { assert.NoError(t, f.Work(t.Context())) })
	t.Cleanup(func() {
		working.Wait()
		assert.NoError(t, f.Close())
	})
	return f
}

func (f fixture) reload(keys string) {
	f.t.Helper()
	plan, err := load(f.t, f.dir, keys)
	require.NoError(f.t, err)
	require.NoError(f.t, f.Apply(f.t.Context(), plan))
}

// receive takes in a publish, and returns its event's id.
func (f fixture) receive(name string, item event.Item) string {
	f.t.Helper()
	source, _ := f.Ingest.Source(name)
	body, err := source.Adapter.Sample(adapters.Sample{Type: event.Published, Item: item})
	require.NoError(f.t, err)
	entry, err := f.Ingest.Receive(f.t.Context(), source, adapters.Request{Body: body, Time: time.Now()})
	require.NoError(f.t, err)
	return entry.Event.ID
}

func (f fixture) publish(source string, id int) string {
	f.t.Helper()
	return f.receive(source, event.Item{ID: fmt.Sprint(id)})
}

func (f fixture) eventually(what string, condition func() bool) {
	f.t.Helper()
	require.Eventually(f.t, condition, time.Minute, 5*time.Millisecond, what)
}

func (f fixture) awaitNothingLeft() {
	f.t.Helper()
	f.eventually("every row to be cleared away", func() bool {
		rows, _, err := store.One(f.DB.Reader(context.Background()), store.Value[int], `SELECT
			(SELECT count(*) FROM subscriptions) + (SELECT count(*) FROM destinations) + (SELECT count(*) FROM lanes) + (SELECT count(*) FROM jobs)`)
		return err == nil && rows == 0
	})
}

// client calls the public API with a key.
type client struct {
	fixture
	token string
}

func (f fixture) newKey(name string, sources ...string) client {
	f.t.Helper()
	key, err := f.Subscriptions.CreateKey(f.t.Context(), name, sources)
	require.NoError(f.t, err)
	return client{f, key.Token}
}

func (c client) call(method, path, body string) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(c.t.Context(), method, "/subscriptions"+path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+c.token)
	answer := httptest.NewRecorder()
	c.Gateway.Echo.ServeHTTP(answer, request)
	return answer
}

func decode[T any](t *testing.T, status int, answer *httptest.ResponseRecorder) (value T) {
	t.Helper()
	require.Equal(t, status, answer.Code, answer.Body.String())
	require.NoError(t, json.Unmarshal(answer.Body.Bytes(), &value))
	return value
}

func get[T any](c client, path string) T {
	c.t.Helper()
	return decode[T](c.t, http.StatusOK, c.call(http.MethodGet, path, ""))
}

func request(url, match string) string {
	return fmt.Sprintf(`{"target_url": %q, "match": {%s}}`, url, match)
}

func (c client) subscribe(url, match string) subscriptions.Subscription {
	c.t.Helper()
	return decode[subscriptions.Subscription](c.t, http.StatusCreated, c.call(http.MethodPost, "", request(url, match)))
}

func (c client) list() []subscriptions.Subscription { return get[[]subscriptions.Subscription](c, "") }

func (c client) deliveries(id, query string) []subscriptions.Delivery {
	return get[[]subscriptions.Delivery](c, "/"+id+"/deliveries?"+query)
}

// awaitFailure returns the error that a subscription comes to show.
func (c client) awaitFailure(id string) (lastError string) {
	c.t.Helper()
	c.eventually("a failure", func() bool {
		lastError = get[subscriptions.Subscription](c, "/"+id).LastError
		return lastError != ""
	})
	return lastError
}

func answering(t *testing.T, status int) *harness.Receiver {
	t.Helper()
	receiver := harness.NewReceiver(t)
	receiver.Answer(func(harness.Call, *http.Request) int { return status })
	return receiver
}

func eventIDs(calls []harness.Call) (ids []string) {
	for _, call := range calls {
		ids = append(ids, call.Event.ID)
	}
	return ids
}
