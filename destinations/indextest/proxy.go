package indextest

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// fault handles a request in the proxy's place; pass hands it to the engine.
type fault func(w http.ResponseWriter, r *http.Request, pass http.Handler)

type proxy struct {
	*httptest.Server
	fault atomic.Pointer[fault]
}

func startProxy(t *testing.T, engineURL string) *proxy {
	t.Helper()
	target, err := url.Parse(engineURL)
	require.NoError(t, err)
	pass := httputil.NewSingleHostReverseProxy(target)
	pass.ErrorLog = log.New(io.Discard, "", 0)
	p := &proxy{}
	p.heal()
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		(*p.fault.Load())(w, r, pass)
	}))
	t.Cleanup(p.Close)
	return p
}

// on applies a fault to the requests that match, in place of any earlier fault.
func (p *proxy) on(matches func(*http.Request) bool, f fault) {
	p.fault.Store(new(fault(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if matches(r) {
			f(w, r, pass)
		} else {
			pass.ServeHTTP(w, r)
		}
	})))
}

func (p *proxy) heal() { p.on(func(*http.Request) bool { return false }, nil) }

func always(*http.Request) bool { return true }

func answer(status int, body string) fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		if status == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "7")
		}
		http.Error(w, body, status)
	}
}

// loseAnswer lets the engine take the request, and then drops the connection.
func loseAnswer(_ http.ResponseWriter, r *http.Request, pass http.Handler) {
	pass.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// counted counts the requests that a fault sees.
func counted(count *atomic.Int32, f fault) fault {
	return func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		count.Add(1)
		f(w, r, pass)
	}
}

func passOn(w http.ResponseWriter, r *http.Request, pass http.Handler) { pass.ServeHTTP(w, r) }
