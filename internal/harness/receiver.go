package harness

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cmsgate/cmsgate/event"
)

// patience is how long a test waits for something that should take a moment.
const patience = 90 * time.Second

// Call is one request to a Receiver.
type Call struct {
	At     time.Time
	Path   string
	Header http.Header
	Body   []byte
	// Event is Body, if that is an event.
	Event event.Event
	// Status is the answer; 0 while there is none.
	Status int
}

// Receiver is a real HTTP server that records its calls.
type Receiver struct {
	URL string

	tb      testing.TB
	mu      sync.Mutex
	calls   []Call
	answer  func(Call, *http.Request) int
	changed chan struct{}
}

// NewReceiver starts a receiver that answers 200.
func NewReceiver(tb testing.TB) *Receiver {
	tb.Helper()
	r := &Receiver{tb: tb, changed: make(chan struct{})}
	server := httptest.NewServer(http.HandlerFunc(r.serve))
	tb.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	r.URL = server.URL
	return r
}

// Answer sets what chooses each call's status; nil is 200. To hang, it can
// wait for the request's context.
func (r *Receiver) Answer(answer func(Call, *http.Request) int) {
	r.update(func() { r.answer = answer })
}

func (r *Receiver) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	close(r.changed)
	r.changed = make(chan struct{})
}

func (r *Receiver) serve(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return
	}
	call := Call{At: time.Now(), Path: request.URL.Path, Header: request.Header, Body: body}
	_ = json.Unmarshal(body, &call.Event) // Not every body is an event.
	var place int
	var answer func(Call, *http.Request) int
	r.update(func() { place, answer, r.calls = len(r.calls), r.answer, append(r.calls, call) })
	status := http.StatusOK
	if answer != nil {
		status = answer(call, request)
	}
	r.update(func() { r.calls[place].Status = status })
	w.WriteHeader(status)
}

// Calls returns the calls so far, in order of arrival.
func (r *Receiver) Calls() []Call {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.calls)
}

// Await waits until the calls satisfy a condition, and returns them.
func (r *Receiver) Await(what string, satisfied func([]Call) bool) []Call {
	r.tb.Helper()
	giveUp := time.After(patience)
	for {
		r.mu.Lock()
		calls, changed := slices.Clone(r.calls), r.changed
		r.mu.Unlock()
		if satisfied(calls) {
			return calls
		}
		select {
		case <-changed:
		case <-giveUp:
			r.tb.Fatalf("gave up waiting for %s, after %d calls", what, len(calls))
		}
	}
}

// AwaitTaken waits until count calls were answered with 200, and returns those.
func (r *Receiver) AwaitTaken(count int) []Call {
	r.tb.Helper()
	return Taken(r.Await("calls to be taken", func(calls []Call) bool { return len(Taken(calls)) >= count }))
}

// Taken returns the calls that were answered with 200.
func Taken(calls []Call) []Call {
	return slices.DeleteFunc(slices.Clone(calls), func(call Call) bool { return call.Status != http.StatusOK })
}
