package destinationtest

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
)

// Secret is the credential to put in a subject's keys. No outcome or error may show it.
const Secret = "c2VjcmV0LXRoYXQtbXVzdC1ub3QtbGVhaw00"

// Behaviour is how a target treats a call.
type Behaviour int

// The behaviours that any target can have.
const (
	Accepts Behaviour = iota
	// Echoes fails with a message that repeats the credentials it was given.
	Echoes
	Hangs
	Unreachable
)

// Run is the part of the contract that every stream and trigger sits. keys sets
// up a target that behaves in some way, and returns the config that calls it.
func Run(t *testing.T, kind destinations.Type, keys func(*testing.T, Behaviour) string) {
	t.Helper()
	t.Run("sets the target of its kind", func(t *testing.T) {
		subject := New(t, kind, keys(t, Accepts))
		assert.Equal(t, kind.Defaults.Kind == config.Stream, subject.Stream != nil)
		assert.Equal(t, kind.Defaults.Kind == config.Trigger, subject.Trigger != nil)
		assert.Nil(t, subject.Index)
	})
	t.Run("refuses a bad config without showing secrets", func(t *testing.T) {
		_, err := Parse(t, kind, "")
		assert.ErrorContains(t, err, "is required")
		_, err = Parse(t, kind, keys(t, Accepts)+"\nsecert: "+Secret)
		require.ErrorContains(t, err, "secert: unknown key")
		assert.NotContains(t, err.Error(), Secret)
	})
	t.Run("success", func(t *testing.T) {
		outcome := New(t, kind, keys(t, Accepts)).Call(t.Context())
		assert.Equal(t, destinations.Done, outcome.Status, outcome.Detail)
		if kind.Defaults.Kind == config.Trigger {
			assert.Contains(t, outcome.Detail, "requested")
		}
	})
	t.Run("an unreachable target is a certain failure", func(t *testing.T) {
		assertFailure(t, destinations.Failed, New(t, kind, keys(t, Unreachable)).Call(t.Context()))
	})
	t.Run("a hanging target is doubtful at the deadline", func(t *testing.T) {
		subject := New(t, kind, keys(t, Hangs))
		outcome := subject.Call(briefly(t))
		assertFailure(t, destinations.Doubtful, outcome)
		assert.Contains(t, outcome.Detail, "timeout")
	})
	t.Run("an ended context makes no call succeed", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		assert.NotEqual(t, destinations.Done, New(t, kind, keys(t, Accepts)).Call(ctx).Status)
	})
	t.Run("echoed secrets are known to the redactor", func(t *testing.T) {
		subject := New(t, kind, keys(t, Echoes))
		detail := subject.Config.Section.Redact(subject.Call(t.Context()).Detail)
		assert.Contains(t, detail, config.Secret(Secret).String())
		assert.NotContains(t, detail, Secret)
	})
}

func assertFailure(t *testing.T, want destinations.Status, outcome destinations.Outcome) {
	t.Helper()
	assert.Equal(t, want, outcome.Status, outcome.Detail)
	assert.NotEmpty(t, outcome.Detail)
	assert.NotContains(t, outcome.Detail, Secret)
}

// briefly is for calls that only their deadline can end.
func briefly(t *testing.T) context.Context {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

var answers = map[Behaviour]Answer{
	Accepts: Status(http.StatusOK),
	Hangs:   func(_ http.ResponseWriter, r *http.Request, _ Request) { <-r.Context().Done() },
	Echoes: func(w http.ResponseWriter, _ *http.Request, call Request) {
		http.Error(w, fmt.Sprint(call.URI, call.Header), http.StatusUnauthorized)
	},
}

// RunHTTP is the whole contract of a destination that calls over HTTP. keys
// returns the config for a server's origin, with Secret as its credential.
func RunHTTP(t *testing.T, kind destinations.Type, keys func(origin string) string) {
	t.Helper()
	Run(t, kind, func(t *testing.T, behaviour Behaviour) string {
		t.Helper()
		receiver := NewReceiver(t, answers[behaviour])
		if behaviour == Unreachable {
			receiver.Close()
		}
		return keys(receiver.URL)
	})
	suite := httpSuite{kind, keys}
	t.Run("statuses", suite.statuses)
	t.Run("redirects are never followed", suite.redirects)
	t.Run("Retry-After", suite.retryAfter)
	t.Run("broken answers", suite.brokenAnswers)
}

type httpSuite struct {
	kind destinations.Type
	keys func(origin string) string
}

// call makes one attempt, which must be exactly one POST.
func (s httpSuite) call(ctx context.Context, t *testing.T, answer Answer) destinations.Outcome {
	t.Helper()
	receiver := NewReceiver(t, answer)
	outcome := New(t, s.kind, s.keys(receiver.URL)).Call(ctx)
	assert.Equal(t, http.MethodPost, receiver.Only(t).Method)
	return outcome
}

func (s httpSuite) statuses(t *testing.T) {
	meanings := map[destinations.Status][]int{
		destinations.Done:     {200, 201, 202, 204},
		destinations.Refused:  {400, 413, 422},
		destinations.Failed:   {401, 403, 404, 408, 409, 429, 503},
		destinations.Doubtful: {500, 502, 504},
		destinations.Gone:     {410},
	}
	for want, statuses := range meanings {
		if want == destinations.Refused && s.kind.Defaults.Kind == config.Trigger {
			want = destinations.Failed // A pending build is never dropped.
		}
		for _, status := range statuses {
			outcome := s.call(t.Context(), t, Status(status))
			assert.Equal(t, want, outcome.Status, "HTTP %d", status)
			if want != destinations.Done {
				assert.Contains(t, outcome.Detail, strconv.Itoa(status))
			}
		}
	}
}

func (s httpSuite) redirects(t *testing.T) {
	elsewhere := NewReceiver(t, Status(http.StatusOK))
	for _, status := range []int{301, 302, 303, 307, 308} {
		assertFailure(t, destinations.Failed, s.call(t.Context(), t, func(w http.ResponseWriter, r *http.Request, _ Request) {
			http.Redirect(w, r, elsewhere.URL+"/"+Secret, status)
		}))
	}
	assert.Empty(t, elsewhere.Requests())
}

func (s httpSuite) retryAfter(t *testing.T) {
	for _, value := range []string{"7200", time.Now().Add(2 * time.Hour).UTC().Format(http.TimeFormat)} {
		outcome := s.call(t.Context(), t, func(w http.ResponseWriter, _ *http.Request, _ Request) {
			w.Header().Set("Retry-After", value)
			w.WriteHeader(http.StatusTooManyRequests)
		})
		assert.InDelta(t, 120, outcome.RetryAfter.Minutes(), 1, value)
	}
}

// withoutEnd answers with a body that never ends.
func withoutEnd(status int, chunk string, pause time.Duration) Answer {
	return func(w http.ResponseWriter, r *http.Request, _ Request) {
		w.WriteHeader(status)
		for r.Context().Err() == nil {
			fmt.Fprint(w, chunk)
			_ = http.NewResponseController(w).Flush() // The context tells when the caller has left.
			time.Sleep(pause)
		}
	}
}

func (s httpSuite) brokenAnswers(t *testing.T) {
	flood := strings.Repeat("x", 4096)
	t.Run("reset", func(t *testing.T) {
		assertFailure(t, destinations.Doubtful, s.call(t.Context(), t, func(http.ResponseWriter, *http.Request, Request) {
			panic(http.ErrAbortHandler)
		}))
	})
	t.Run("dripping", func(t *testing.T) {
		// The deadline may fall before or after the status arrives; it must end the call either way.
		subject := New(t, s.kind, s.keys(NewReceiver(t, withoutEnd(http.StatusBadGateway, "x", 10*time.Millisecond)).URL))
		assertFailure(t, destinations.Doubtful, subject.Call(briefly(t)))
	})
	t.Run("endless success", func(t *testing.T) {
		assert.Equal(t, destinations.Done, s.call(t.Context(), t, withoutEnd(http.StatusOK, flood, 0)).Status)
	})
	t.Run("endless failure", func(t *testing.T) {
		outcome := s.call(t.Context(), t, withoutEnd(http.StatusServiceUnavailable, flood, 0))
		assertFailure(t, destinations.Failed, outcome)
		assert.Less(t, len(outcome.Detail), 32<<10)
	})
	t.Run("huge headers", func(t *testing.T) {
		assertFailure(t, destinations.Doubtful, s.call(t.Context(), t, func(w http.ResponseWriter, _ *http.Request, _ Request) {
			w.Header().Set("X-Padding", strings.Repeat(flood, 32))
		}))
	})
}
