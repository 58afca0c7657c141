// Package fakeserver holds what the stand-ins for both CMSs share.
package fakeserver

import (
	"net/http"
	"strings"
	"sync"
	"time"
)

// Traffic counts a server's requests and injects faults into them. Wherever a
// method takes a part, it concerns the requests whose URI contains that text.
type Traffic struct {
	mu       sync.Mutex
	requests []request
	faults   map[string]*fault
	after    func(*http.Request)
}

type request struct {
	uri string
	at  time.Time
}

type fault struct{ status, left int }

// Wrap puts the traffic in front of a handler.
func (t *Traffic) Wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, after := t.admit(r.RequestURI)
		if status != 0 {
			w.WriteHeader(status)
			return
		}
		next.ServeHTTP(w, r)
		if after != nil {
			after(r)
		}
	})
}

func (t *Traffic) admit(uri string) (status int, after func(*http.Request)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.requests = append(t.requests, request{uri, time.Now()})
	for part, fault := range t.faults {
		if fault.left > 0 && strings.Contains(uri, part) {
			fault.left--
			return fault.status, nil
		}
	}
	return 0, t.after
}

// Fail answers the next requests with a status. Zero times ends the fault.
func (t *Traffic) Fail(part string, status, times int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.faults == nil {
		t.faults = map[string]*fault{}
	}
	t.faults[part] = &fault{status, times}
}

// BeforeAnswer runs a function once each answer is made, and before it is complete.
func (t *Traffic) BeforeAnswer(run func(*http.Request)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.after = run
}

// Requests counts the requests so far, failed ones included.
func (t *Traffic) Requests(part string) (count int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, request := range t.requests {
		if strings.Contains(request.uri, part) {
			count++
		}
	}
	return count
}

// Peak returns the most requests that arrived within any one window.
func (t *Traffic) Peak(window time.Duration) (peak int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	first := 0
	for last, request := range t.requests {
		for request.at.Sub(t.requests[first].at) >= window {
			first++
		}
		peak = max(peak, last-first+1)
	}
	return peak
}
