package chaos

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/event"
)

// call is one request to a target.
type call struct {
	writer  http.ResponseWriter
	request *http.Request
	body    []byte
	handler http.Handler
}

// take makes the call take effect. A server goes on with its work when the caller hangs up.
func (c call) take() {
	request := c.request.WithContext(context.WithoutCancel(c.request.Context()))
	request.Body = io.NopCloser(bytes.NewReader(c.body))
	c.handler.ServeHTTP(c.writer, request)
}

func (c call) takeSilently() {
	c.writer = httptest.NewRecorder()
	c.take()
}

func (c call) hangUp() {
	if conn, _, err := http.NewResponseController(c.writer).Hijack(); err == nil {
		conn.Close()
	}
}

// misbehaviour answers a call badly.
type misbehaviour func(call)

// target is a destination's server, which can be made to misbehave.
type target struct {
	url  string
	mood atomic.Pointer[misbehaviour]
	// open counts the calls that may still take effect.
	open atomic.Int64
}

func startTarget(t *testing.T, handler http.Handler) *target {
	t.Helper()
	d := &target{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		d.open.Add(1)
		defer d.open.Add(-1)
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		c := call{writer: w, request: r, body: body, handler: handler}
		if misbehave := d.mood.Load(); misbehave != nil && r.Method == http.MethodPost {
			(*misbehave)(c)
		} else {
			c.take()
		}
	}))
	t.Cleanup(server.Close)
	d.url = server.URL
	return d
}

func hang(c call) {
	<-c.request.Context().Done()
	panic(http.ErrAbortHandler)
}

func reset(call) { panic(http.ErrAbortHandler) }

func takeAndReset(c call) {
	c.takeSilently()
	panic(http.ErrAbortHandler)
}

func landLate(c call) {
	c.hangUp()
	time.Sleep(lateness)
	c.takeSilently()
}

// answerForEver returns a 200 whose body never ends.
func answerForEver(piece int, pause time.Duration) misbehaviour {
	return func(c call) {
		c.takeSilently()
		for spaces := bytes.Repeat([]byte(" "), piece); ; time.Sleep(pause) {
			if _, err := c.writer.Write(spaces); err != nil || http.NewResponseController(c.writer).Flush() != nil {
				return
			}
		}
	}
}

// arrival is an event that the stream's receiver took.
type arrival struct {
	ID       string
	Sequence int64
	Type     event.Type
	Item     struct {
		ID int `json:",string"`
	}
	// deployedAt is the load's at that moment.
	deployedAt int64
}

// build is a call that the trigger's receiver took.
type build struct {
	Events int
	at     time.Time
}

// journal keeps the JSON bodies of the calls that it takes, in order.
type journal[T any] struct {
	t     *testing.T
	stamp func(*T)

	mu      sync.Mutex
	entries []T
}

func (j *journal[T]) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	var entry T
	assert.NoError(j.t, json.NewDecoder(r.Body).Decode(&entry))
	j.stamp(&entry)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, entry)
}

func (j *journal[T]) read() []T {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.entries
}

// indexPause makes batches larger, which leaves the engine less of the CPU.
const indexPause = 200 * time.Millisecond

func proxyTo(t *testing.T, engine string) http.Handler {
	t.Helper()
	address, err := url.Parse(engine)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		proxy.ServeHTTP(w, r)
		if r.Method == http.MethodPost {
			time.Sleep(indexPause)
		}
	})
}
